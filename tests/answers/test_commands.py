"""`doctor`, `explain` and `predict` for real. The long tests produce each cause, then mend it."""

import os
import subprocess
import sys
import timeit

import pytest

from tests.support.commands import ROOT, as_json, benchsuite, refusal
from tests.support.interpreters import interpreter

MODELS = ROOT / "tests/fixtures/models"
long = pytest.mark.long


def explain(factory, *options, file="torch", **settings):
    model = f"{MODELS}/{file}_models.py:{factory}"
    return as_json(
        "explain", "--model", model, "--device", "cpu", *options, process=True, **settings
    )


def codes(result):
    print(result["verdict"], *(finding["evidence"] for finding in result["findings"]))
    return [finding["code"] for finding in result["findings"]]


def doctor(**environment):
    return as_json(
        "doctor", "--framework", "torch", "--device", "cpu", process=True, env=environment
    )


@pytest.mark.long
def test_a_starved_model_is_input_bound_and_workers_are_measured_to_help():
    result = explain("starved")
    assert result["bound"] == "input" and "slow-loader" in codes(result)
    (remedy,) = result["remedies"]
    assert "num_workers=" in remedy["line"] and remedy["speedup"] > 1.3
    assert {probe["workload"] for probe in result["doctor"]["probes"]} >= {
        "matmul",
        "membw",
        "launch",
    }


@pytest.mark.parametrize(
    ("factory", "message"),
    [
        ("raises", "failed at line"),
        pytest.param("hangs", "no result in 5 s while loading", marks=long),
        pytest.param("returns_a_model_alone", "must return (model, example_batch)", marks=long),
        pytest.param("wrong_shape", "shapes cannot be multiplied", marks=long),
        pytest.param("absent", "no function absent", marks=long),
    ],
)
def test_a_broken_model_file_gets_one_message(factory, message):
    timeout = ["--timeout", 5] if factory == "hangs" else []
    said = refusal("explain", "--model", f"{MODELS}/torch_models.py:{factory}", *timeout)
    assert message in said and said.count("\n") == 1


@pytest.mark.long
def test_an_own_model_is_stored_without_its_path_and_predicted(tmp_path, data_dir):
    model, quick = (
        ("--model", f"{MODELS}/torch_models.py:wide", "--device", "cpu"),
        interpreter(tmp_path),
    )
    (result,) = as_json("run", *model, "--rounds", 1, env=quick)["results"]
    assert (result["workload"], result["batch_size"], result["flags"]) == (
        "custom/torch_models.wide",
        256,
        [],
    )
    assert str(MODELS) not in next((data_dir / "runs").iterdir()).read_text()

    options = (
        "--workload",
        "resnet18-infer",
        "--framework",
        "torch",
        "--device",
        "cpu",
        "--rounds",
        2,
    )
    found = as_json("predict", *options, "--price-per-hour", "p100=3600", env=quick)["predictions"]
    p100 = next(row for row in found if "P100" in row["machine"])
    assert p100["basis"] == "reported" and p100["epoch_cost"] == pytest.approx(
        p100["epoch_seconds"]
    )
    assert [row["basis"] for row in found].count("measured here") == 1


@long
def test_ten_runs_of_doctor_on_an_idle_machine_never_blame_the_setup():
    results = [as_json("doctor", process=True) for _ in range(10)]
    assert [codes(result) for result in results] == [[]] * 10


@long
@pytest.mark.parametrize(
    ("code", "environment"),
    [
        ("too-many-threads", {"MKL_DYNAMIC": "FALSE", "OMP_NUM_THREADS": str(8 * os.cpu_count())}),
        ("too-few-threads", {"OMP_NUM_THREADS": "1"}),
        ("vector-instructions-lost", {"ONEDNN_MAX_CPU_ISA": "SSE41"}),
        # No rule knows this one. With more frames, importing PyTorch takes minutes.
        ("slowed-by-environment", {"PYTHONTRACEMALLOC": "4"}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_doctor_names_a_bad_setting(code, environment):
    """Without the variable is the idle machine above."""
    assert codes(doctor(**environment)) == [code]


@long
def test_doctor_names_a_busy_neighbour():
    busy = [
        subprocess.Popen([sys.executable, "-c", "while True: pass"])
        for _ in range(os.cpu_count() // 2)
    ]
    try:
        assert codes(doctor()) == ["busy-machine"]
    finally:
        for process in busy:
            process.kill()
            process.wait()


@long
@pytest.mark.parametrize(
    ("workload", "framework", "bound"),
    [("dqn-cartpole", "torch", "overhead"), ("resnet18-train", "torch", "compute")],
)
def test_a_workloads_bound(workload, framework, bound):
    options = ("--workload", workload, "--framework", framework, "--device", "cpu", "--no-remedies")
    assert as_json("explain", *options)["bound"] == bound


@long
def test_report_000s_cold_call_is_told_from_the_warm_one():
    options = ("--workload", "facenet-infer", "--framework", "tensorflow", "--no-remedies")
    assert "cold-call" in codes(as_json("explain", *options))


@long
@pytest.mark.parametrize("file", ["torch", "keras"])
@pytest.mark.parametrize(
    ("factory", "bound"),
    [
        ("dqn", "overhead"),
        ("resnet18", "compute"),
        ("elementwise", "memory"),
        ("starved", "input"),
        ("narrow", "overhead"),
        ("wide", "compute"),
    ],
)
def test_a_models_bound_is_the_same_in_both_frameworks(file, factory, bound):
    result = explain(factory, "--no-remedies", file=file)
    print(result["devices"][0])
    assert result["bound"] == bound
    assert ("tiny-operations" in codes(result)) == (bound == "overhead")


@long
@pytest.mark.parametrize(
    ("code", "file", "factory"),
    [
        ("tiny-operations", "torch", "narrow"),
        ("memory-bandwidth-limit", "torch", "one_large_layer"),
        ("emulated-half-precision", "torch", "half"),
        ("recurrent-dropout", "keras", "recurrent"),
        ("cold-call", "keras", "cold"),
    ],
)
def test_a_cause_in_a_model_is_named_until_it_is_mended(code, file, factory):
    if factory == "half" and "fp16" in " ".join(as_json("fingerprint")["cpu"]["instruction_sets"]):
        pytest.skip("this CPU has 16-bit arithmetic")
    assert code in codes(explain(factory, "--no-remedies", file=file))
    assert code not in codes(explain(factory, "--no-remedies", file=file, env={"FIXED": "1"}))


@long
def test_denormal_weights_are_blamed_only_on_a_processor_that_they_slow():
    import torch

    def seconds(value):
        left, right = torch.full((256, 256), value), torch.ones(256, 256)
        return min(timeit.repeat(lambda: left @ right, number=5))

    penalty = seconds(1e-41) / seconds(1.0)
    print(f"denormal numbers take {penalty:.2f}× as long")
    if 1.2 < penalty < 3:
        pytest.skip("the penalty is too near the rule's threshold")
    assert ("denormal-weights" in codes(explain("denormal"))) == (penalty >= 3)


@long
def test_a_keras_file_is_explained_and_tf_function_is_tried(tmp_path):
    # Not in this process: the worker's tests set TensorFlow's threads, which its first use fixes.
    save = "import keras as k; k.Sequential([k.Input((8,)), k.layers.Dense(8)]).save('m.keras')"
    subprocess.run([sys.executable, "-c", save], cwd=tmp_path, check=True)
    text = benchsuite("explain", "--model", tmp_path / "m.keras", "--device", "cpu").stdout
    print(text)
    assert "bound by overhead" in text and "in place of model.predict" in text
