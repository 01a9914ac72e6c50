"""Real faults in real libraries. One process profiles several cases, to import them only once."""

import json
import os
import subprocess
import sys

import pytest

from tests.support.commands import ROOT

SCRIPTS = ROOT / "tests/fixtures/scripts"
long = pytest.mark.long


def profiled(tmp_path, script, cases):
    out = tmp_path / "results.json"
    command = [sys.executable, SCRIPTS / "profile_each.py", script, out, *cases]
    # One thread, since PyTorch's threads wait for each other on a busy machine.
    environment = {**os.environ, "OMP_NUM_THREADS": "1", "HF_HUB_OFFLINE": "1"}
    subprocess.run(command, check=True, env=environment)
    results = json.loads(out.read_text(encoding="utf-8"))
    for result in results.values():
        assert sum(phase["share"] for phase in result["phases"]) == pytest.approx(1)
        assert not [item for item in result["unseen"] if "could not" in item]
    return results


def faults(result):
    """Each fault's code, and the comment that marks its line."""
    found = [finding for finding in result["findings"] if finding["fault"]]
    return [(finding["code"], marker(finding)) for finding in found]


def marker(finding):
    lines = (SCRIPTS / finding["file"]).read_text(encoding="utf-8").splitlines()
    return lines[finding["line"] - 1].partition("  # ")[2]


def check(tmp_path, script, expected):
    """`expected` gives each case's first finding: its code, its line and a word of its fix."""
    results = profiled(tmp_path, script, expected)
    for case, (code, line, word) in expected.items():
        assert faults(results[case])[0] == (code, line), case
        assert word in results[case]["findings"][0]["fix"], case
        assert results[case]["verdict"] == "code"
    return results


def test_a_plain_loop_with_keyword_and_dict_batches(tmp_path):
    expected = {
        "inside": ("slow-line", "inside", "sleep"),
        "worker": ("slow-loader", "worker", "num_workers"),
    }
    result = check(tmp_path, "plain_loop", expected)["inside"]
    assert (result["script"]["steps"], len(result["script"]["boundary_seconds"])) == (30, 2)
    assert {"mm", "addmm"} & {operator["name"] for operator in result["operators"]}
    assert "hidden.2 (Linear)" in [module["name"] for module in result["modules"]]
    # Three matrices forward, and two gradients for each but the first, whose input needs none.
    weights = 256 * 768, 768 * 768, 768 * 10
    assert result["devices"][0]["flop"] == 2 * 64 * (3 * sum(weights) - weights[0])


@pytest.mark.long
def test_the_trainer_and_accelerate(tmp_path):
    expected = {
        "padding": ("padding", "padding", "DataCollatorWithPadding"),
        "evaluate": ("frequent-evaluation", "evaluate", "eval_steps"),
        "accelerate,sleep": ("slow-line", "sleep", "sleep"),
    }
    script = check(tmp_path, "hugging_face", expected)["accelerate,sleep"]["script"]
    assert (script["library"], script["steps"], script["backward_passes"]) == ("accelerate", 12, 36)


@long
def test_lightning_with_two_faults(tmp_path):
    (result,) = profiled(tmp_path, "lightning_fit", ["augment,log"]).values()
    assert set(faults(result)) == {("slow-loader", "augment"), ("slow-logging", "log")}
    assert len(result["script"]["boundary_seconds"]) == 3


def test_keras(tmp_path):
    expected = {
        "generator": ("slow-loader", "generator", "tf.data"),
        "samples": ("steps-per-epoch", "samples", "batch size"),
    }
    results = check(tmp_path, "keras_fit", expected)
    assert len(results["generator"]["script"]["boundary_seconds"]) == 2
    first, *_, note = results["samples"]["findings"]
    assert "64 times" in first["evidence"]
    assert (note["code"], marker(note)) == ("unvectorized-operators", "vectorized")


@long
def test_a_wait_for_a_stand_in_gpu_is_charged_to_the_gpu(tmp_path):
    results = profiled(tmp_path, "stand_in_gpu", ["none", "overlapped", "starved"])
    assert [faults(result) for result in results.values()] == [[], [], [("slow-line", "starved")]]
    device = next(phase for phase in results["none"]["phases"] if phase["name"] == "device")
    assert device["seconds"] == pytest.approx(29 * 0.05, rel=0.2)


@long
@pytest.mark.parametrize(
    ("script", "expected"),
    [
        (
            "plain_loop",
            {
                "sleep": ("slow-line", "sleep", "sleep"),
                "metric": ("slow-line", "metric", "whole-array"),
                "deepcopy": ("slow-line", "deepcopy", "Copy only"),
                "gc": ("slow-line", "gc", "gc.collect"),
                "write": ("slow-line", "write", "Write less often"),
                "save": ("frequent-checkpoints", "save", "less often"),
                "evaluate": ("frequent-evaluation", "evaluate", "less often"),
                "pandas": ("slow-loader", "pandas", "dictionary"),
                "collate": ("slow-loader", "collate", "whole"),
                "loop": ("tiny-operations", "loop", "Python loop"),
                "operator": ("unexplained-slowness", "operator", "less often"),
                "thread": ("background-thread", "thread", "thread"),
            },
        ),
        ("hugging_face", {"save": ("frequent-checkpoints", "save", "save_steps")}),
        ("lightning_fit", {"restart": ("slow-epoch-boundary", "restart", "persistent_workers")}),
        (
            "keras_fit",
            {
                "eager": ("eager-execution", "eager", "run_eagerly"),
                "custom,tape": ("eager-execution", "tape", "tf.function"),
                "pipeline": ("slow-loader", "pipeline", "num_parallel_calls"),
                "callback": ("slow-line", "callback", "sleep"),
                "predict": ("predict-per-sample", "predict", "predict once"),
                "custom,retrace": ("retracing", "retrace", "Python numbers"),
            },
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_fault_is_the_first_finding_at_its_line(tmp_path, script, expected):
    check(tmp_path, script, expected)


@long
@pytest.mark.parametrize(
    ("script", "cases"),
    [
        ("plain_loop", ["none"]),
        ("hugging_face", ["none", "accelerate"]),
        ("lightning_fit", ["none"]),
        ("keras_fit", ["none", "custom"]),
    ],
)
def test_a_sound_script_has_no_fault(tmp_path, script, cases):
    results = profiled(tmp_path, script, cases)
    assert [faults(result) for result in results.values()] == [[]] * len(cases)
