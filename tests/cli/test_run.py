"""Real runs, through the command line. Where the framework plays no part, NumPy stands in."""

import json
import math
import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path
from types import SimpleNamespace

import jsonschema
import psutil
import pytest

import benchsuite as api
from benchsuite_runner.schema.reading import read_bundle_file
from tests.support.commands import (
    BENCHSUITE,
    ROOT,
    as_json,
    benchsuite,
    has_ended,
    refusal,
    wait_for,
)
from tests.support.interpreters import interpreter, numpy_interpreter

LIGHT = ("--framework", "torch", "--device", "cpu", "--workload", "launch")
pytestmark = pytest.mark.usefixtures("built_registry", "idle_machine")


def unwrapped(done):
    return " ".join(done.stdout.split())


@pytest.fixture
def one_cpu():
    """Restricts this process and its children as `taskset` does. False where a system cannot."""
    if not hasattr(os, "sched_setaffinity"):
        yield False
        return
    usable = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(usable)])
    yield True
    os.sched_setaffinity(0, usable)


@pytest.mark.parametrize("rounds", [1, pytest.param(2, marks=pytest.mark.long)])
def test_a_run_in_both_frameworks_is_stored_and_is_compared_with_known_machines(
    tmp_path, one_cpu, rounds
):
    out = tmp_path / "run.json"
    done = benchsuite(
        *("run", "--workload", "mlp-mnist-train", "--device", "cpu", "--rounds", rounds),
        *("--label", "my laptop", "--out", out, "--details"),
    )
    for expected in ("Epoch", "Warm step", "First step", ">> this machine", "GTX 1650", "reported"):
        assert expected in done.stdout
    assert "left" in done.stderr
    assert re.match(r"This machine's CPU is number \d+ of \d+", unwrapped(done))
    assert max(map(len, done.stdout.splitlines())) <= 80
    assert not any(noise in done.stderr for noise in ("oneDNN", "cpu_feature_guard", "WARNING"))
    schema = json.loads((ROOT / "docs/bundle.schema.json").read_text())
    jsonschema.validate(json.loads(out.read_text()), schema)
    bundle = read_bundle_file(out).bundle
    for case in bundle.cases:
        assert all(one.cold and len(one.blocks) >= 3 for one in case.rounds)
        assert [one.turn_group for one in case.rounds] == [1, 2][:rounds]
    if one_cpu:
        assert bundle.fingerprint.limits.affinity_cpus == 1
        assert [(c.threads, c.settings["intra_op_threads"]) for c in bundle.cases] == [(1, 1)] * 2

    rows = as_json("sql", "SELECT * FROM results WHERE label = 'my laptop' ORDER BY framework")
    assert [(row["framework"], row["status"], row["flags"]) for row in rows] == [
        ("tensorflow", "ok", []),
        ("torch", "ok", []),
    ]
    for row in rows:
        assert row["epoch_seconds"] == pytest.approx(1875 * row["step_seconds"])
        software = bundle.fingerprint.software.frameworks[row["framework"]]
        assert (row["host_id"], row["framework_version"]) == (bundle.host_id, software.version)
    assert re.fullmatch("[0-9a-f]{16}", bundle.host_id)
    (row,) = as_json("compare", "My-Laptop@framework=torch", f"{out}@framework=tensorflow")["rows"]
    assert row["speedup"] == pytest.approx(rows[1]["step_seconds"] / rows[0]["step_seconds"])


def test_a_bundle_can_go_to_standard_output_and_stay_out_of_the_registry(tmp_path):
    options = ("--rounds", 1, "--out", "-", "--no-ingest")
    bundle = json.loads(benchsuite("run", *LIGHT, *options, env=numpy_interpreter(tmp_path)).stdout)
    assert [(case["workload"], len(case["rounds"])) for case in bundle["cases"]] == [("launch", 1)]
    assert as_json("sql", f"FROM runs WHERE run_id = '{bundle['run_id']}'") == []


def test_a_worker_that_is_killed_hangs_or_runs_out_of_memory_costs_one_case(tmp_path, monkeypatch):
    hanging, skipped = tmp_path / "hanging", [0]
    faults = f"""
        if workload == "matmul":
            os.kill(os.getpid(), signal.SIGKILL)
        if workload == "dqn-cartpole":
            Path({str(hanging)!r}).write_text(str(os.getpid()))
            time.sleep(1000)
        if workload == "membw":
            resource.setrlimit(resource.RLIMIT_AS, (2**20, 2**20))
    """

    def clock():
        """It races while a worker hangs."""
        pid = hanging.exists() and hanging.read_text()
        skipped[0] += 100 * bool(pid and psutil.pid_exists(int(pid)))
        return time.monotonic() + skipped[0]

    racing = SimpleNamespace(monotonic=clock)
    monkeypatch.setattr("benchsuite_runner.manager.worker_process.time", racing)
    workloads = "matmul,dqn-cartpole,membw"
    arguments = ("run", *LIGHT, "--workload", workloads, "--rounds", 2, "--timeout", 80)
    run = as_json(*arguments, env=numpy_interpreter(tmp_path, faults))
    results, log = run["results"], Path(run["log"])
    assert log.parent == Path(run["bundle"]).parent
    for expected in ("Measuring matmul", "signal 9", "no result in 80 s", "most recent call first"):
        assert expected in log.read_text()
    assert {r["workload"]: (r["status"], min(r["rounds"], 2)) for r in results} == {
        "launch": ("ok", 2),
        "matmul": ("error", 0),
        "dqn-cartpole": ("timeout", 0),
        "membw": ("oom", 0),
    }
    assert "killed" in next(r["reason"] for r in results if r["workload"] == "matmul")
    stored = as_json("sql", "SELECT status FROM results WHERE reason IS NOT NULL AND label IS NULL")
    assert sorted(row["status"] for row in stored) == ["error", "oom", "timeout"]


@pytest.mark.skipif(not shutil.which("taskset"), reason="needs taskset")
def test_a_busy_machine_is_announced_before_the_wait_and_marks_the_result(tmp_path):
    one_cpu = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]
    with subprocess.Popen([*one_cpu, "sh", "-c", "while :; do :; done"]) as neighbour:
        try:
            done = benchsuite(
                *("run", *LIGHT, "--rounds", 1, "--label", "loaded"),
                process=True,
                prefix=one_cpu,
                env=numpy_interpreter(tmp_path, 'case["timing"]["block_seconds"] = 0.07'),
            )
        finally:
            neighbour.kill()
    assert done.stderr.index("This machine is busy") < done.stderr.index("[1/1]")
    assert "busy" in done.stdout.splitlines()[0]
    assert as_json("sql", "SELECT busy FROM results WHERE label = 'loaded'") == [{"busy": True}]


def test_a_case_that_runs_out_of_memory_beside_others_is_tried_alone(tmp_path):
    fault = 'if not options["alone"]: raise MemoryError'
    arguments = ("run", *LIGHT, "--workload", "membw", "--rounds", 1)
    results = as_json(*arguments, env=numpy_interpreter(tmp_path, fault))["results"]
    assert [(result["status"], result["rounds"]) for result in results] == [("ok", 1)] * 2


def test_a_worker_that_cannot_start_fails_its_cases_and_the_run(tmp_path):
    crash = 'if "measure" in Path(sys.argv[2]).read_text(): sys.exit("no such library")'
    done = benchsuite("run", *LIGHT, env=numpy_interpreter(tmp_path, at_start=crash), status=1)
    assert "error: at start, the worker exited with status 1: no such library" in unwrapped(done)


def test_a_failed_workers_log_is_kept_and_named_and_verbose_shows_it(tmp_path):
    fault = 'print("loading kernels", flush=True); raise RuntimeError("bad " + "x" * 900 + " end")'
    out = tmp_path / "run.json"
    done = benchsuite(
        "run",
        *LIGHT,
        "--verbose",
        "--out",
        out,
        env=numpy_interpreter(tmp_path, fault),
        status=1,
        traceback=True,
    )
    log = tmp_path / "run.workers.log"
    assert f"Its log is {log}" in done.stderr and "worker: loading kernels" in done.stderr
    for expected in ("Traceback", "x end", "loading kernels", "benchsuite 0.", '"numpy"'):
        assert expected in log.read_text()


@pytest.mark.long
def test_a_users_model_keeps_the_frameworks_tf32_defaults_beside_the_suite(tmp_path):
    (tmp_path / "net.py").write_text(
        "import torch\ndef make(): return torch.nn.Linear(4, 4), torch.ones(2, 4)\n"
    )
    model = ("--model", f"{tmp_path / 'net.py'}:make")
    done = benchsuite("run", *LIGHT, *model, "--rounds", 1, "--out", "-", env=interpreter(tmp_path))
    settings = {case["workload"]: case["settings"] for case in json.loads(done.stdout)["cases"]}
    assert {name: (s["tf32"], s["tf32_matmul"]) for name, s in settings.items()} == {
        "launch": (False, False),
        "custom/net.make": (True, False),
    }
    assert "log" not in done.stderr


def test_resume_retries_a_case_that_failed_and_keeps_its_good_rounds(tmp_path):
    second_fails = f"""
        marks = Path({str(tmp_path)!r})
        if len(list(marks.glob("*.round"))) == 1 and not (marks / "failed").exists():
            (marks / "failed").touch()
            os._exit(3)
        (marks / f"{{os.getpid()}}.round").touch()
    """
    faulty = numpy_interpreter(tmp_path, second_fails)
    done = benchsuite("run", *LIGHT, "--rounds", 2, "--label", "flaky", env=faulty)
    assert (
        "Earlier rounds kept: 1" in unwrapped(done) and "--resume` tries the failed" in done.stderr
    )
    assert "not planned with rounds 3" in refusal("run", "--resume", "--rounds", 3)
    slow = {**faulty, "ONEDNN_MAX_CPU_ISA": "SSE41"}
    assert "ONEDNN_MAX_CPU_ISA changed" in refusal("run", "--resume", env=slow)
    benchsuite("run", "--resume", env=faulty)
    stored = as_json("sql", "SELECT status, rounds FROM results WHERE label = 'flaky'")
    assert stored == [{"status": "ok", "rounds": 2}]


def test_a_disturbed_round_is_kept_marked_and_run_again_and_the_others_give_the_figure(tmp_path):
    scripted = f"""
        marks = Path({str(tmp_path)!r})
        seconds = [1e-2, 1.1e-4, 1e-4, 1e-4 / 1.1][len(list(marks.glob("*.round")))]
        (marks / f"{{os.getpid()}}.round").touch()
        start, defaults = time.perf_counter() + 1, measure.BlockTimer.__init__.__kwdefaults__
        defaults["clock"] = lambda: start + backend.launches * seconds
    """
    out = tmp_path / "run.json"
    options = ("--rounds", 3, "--label", "scripted", "--out", out, "--details")
    done = benchsuite("run", *LIGHT, *options, env=numpy_interpreter(tmp_path, scripted))
    (case,) = read_bundle_file(out).bundle.cases
    assert [one.disturbed for one in case.rounds] == [True, False, False, False]
    assert [one.turn_group for one in case.rounds] == [1, 2, 3, 4]
    assert "1 disturbed round left out" in unwrapped(done)
    columns = "step_seconds_low, step_seconds, step_seconds_high"
    (row,) = as_json("sql", f"SELECT {columns} FROM results WHERE label = 'scripted'")
    # Student's t with two degrees of freedom, for logarithms that scatter by log(1.1).
    margin = 1.1 ** (4.303 / math.sqrt(3))
    assert list(row.values()) == pytest.approx([1e-4 / margin, 1e-4, 1e-4 * margin], rel=1e-3)


def stalled_run(tmp_path):
    """A run whose second round has begun and will never end."""
    stall = f"""
        marks = Path({str(tmp_path)!r})
        if (marks / "first").exists():
            (marks / "stalled").write_text(str(os.getpid()))
            time.sleep(1000)
        (marks / "first").touch()
    """
    process = subprocess.Popen(
        [*BENCHSUITE, "run", *LIGHT, "--rounds", "2", "--label", "stopped"],
        env={**os.environ, **numpy_interpreter(tmp_path, stall)},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    )
    mark = tmp_path / "stalled"
    return process, psutil.Process(int(wait_for(lambda: mark.exists() and mark.read_text())))


@pytest.mark.parametrize(
    "how", [signal.SIGINT, pytest.param(signal.SIGKILL, marks=pytest.mark.long)]
)
def test_a_stopped_run_keeps_what_was_measured_and_resumes(tmp_path, data_dir, how):
    process, worker = stalled_run(tmp_path)
    process.send_signal(how)
    message = process.communicate(timeout=60)[1]
    wait_for(lambda: has_ended(worker), 10)
    (file,) = (data_dir / "runs").glob("*.json")
    partial = read_bundle_file(file).bundle
    assert not partial.complete and len(partial.cases[0].rounds) == 1
    mended = numpy_interpreter(tmp_path)
    stored = "SELECT run_id, rounds FROM results WHERE label = 'stopped'"
    if how == signal.SIGINT:
        assert process.returncode == 1 and "--resume" in message
        assert as_json("sql", stored) == [{"run_id": partial.run_id, "rounds": 1}]
        if shutil.which("taskset") and len(os.sched_getaffinity(0)) > 1:
            one_cpu = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]
            said = refusal("run", "--resume", process=True, prefix=one_cpu, env=mended)
            assert "usable CPUs changed" in said

    benchsuite("run", "--resume", env=mended)
    whole = read_bundle_file(file).bundle
    assert whole.complete and whole.cases[0].rounds[0].blocks == partial.cases[0].rounds[0].blocks
    assert as_json("sql", stored) == [{"run_id": partial.run_id, "rounds": 2}]
    assert "no unfinished run" in refusal("run", "--resume")


def test_a_missing_framework_or_interpreter_or_device_gets_one_message(tmp_path):
    hidden = numpy_interpreter(tmp_path, at_start='sys.modules["tensorflow"] = None')
    assert refusal("run", "--framework", "tensorflow", env=hidden).count("\n") == 1
    done = benchsuite("run", "--workload", "launch", "--rounds", 1, env=hidden)
    assert done.stderr.count("TensorFlow is not installed") == 1 and "torch" in done.stdout
    absent = {"BENCHSUITE_TORCH_PYTHON": str(tmp_path / "nothing")}
    assert "BENCHSUITE_TORCH_PYTHON" in refusal("run", *LIGHT, env=absent)
    assert "no usable cuda:9 device" in refusal(
        "run", "--framework", "torch", "--device", "cuda:9", env=hidden
    )


def test_an_out_file_is_checked_first_and_an_earlier_one_is_kept(tmp_path, monkeypatch):
    out = tmp_path / "run.json"
    out.write_text("precious")
    assert "cannot write" in refusal("run", "--out", out / "below-a-file.json")
    for name, value in numpy_interpreter(tmp_path).items():
        monkeypatch.setenv(name, value)
    result = api.run(workloads=["launch"], frameworks=["torch"], rounds=1, out=out)
    assert (tmp_path / "run.json.1.bak").read_text() == "precious"
    assert api.Registry().ingest(out)[0]["action"] == "already_there"
    assert result["complete"] and result["results"][0]["status"] == "ok"


@pytest.mark.long
def test_the_whole_suite_runs_in_both_frameworks():
    results = as_json("run", "--rounds", 1, "--device", "cpu")["results"]
    assert len(results) == 30
    assert [r for r in results if r["status"] != "ok" or r["flags"]] == []


@pytest.mark.long
@pytest.mark.parametrize("workload", ["cnn-mnist-train", "resnet18-infer"])
def test_torch_compile_passes_the_checks(workload):
    arguments = ("--workload", workload, "--batch", 8, "--variant", "compiled")
    (result,) = as_json(
        "run", *arguments, "--framework", "torch", "--device", "cpu", "--rounds", 1
    )["results"]
    assert result["status"] == "ok"
