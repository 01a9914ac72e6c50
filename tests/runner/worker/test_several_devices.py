import os
import subprocess
import sys

import numpy as np
import pytest

from benchsuite_runner.manager.environment import worker_environment
from benchsuite_runner.suite.workloads import WORKLOADS
from benchsuite_runner.worker import seeded
from tests.support.commands import ROOT, as_json
from tests.support.interpreters import interpreter


@pytest.mark.parametrize("framework", ["torch", pytest.param("tensorflow", marks=pytest.mark.long)])
def test_two_replicas_each_on_a_shard_reach_the_weights_of_one_device(tmp_path, framework):
    roles = [(1, 0), (2, 0), (2, 1)][: 3 if framework == "torch" else 2]
    script = [sys.executable, ROOT / "tests/support/replica.py", framework]
    environment = {**os.environ, **worker_environment(tmp_path, "cpu", 1)}
    processes = [
        subprocess.Popen([*script, str(replicas), str(rank), tmp_path], env=environment)
        for replicas, rank in roles
    ]
    try:
        assert [process.wait(180) for process in processes] == [0] * len(roles)
    finally:
        for process in processes:
            process.kill()
    alone, *together = (np.load(tmp_path / f"{replicas}-{rank}.npz") for replicas, rank in roles)

    shards = [shard for result in together for shard in result["seen"]]
    assert [len(shard) for shard in shards] == [16, 16]
    assert sorted(row.tobytes() for shard in shards for row in shard) == sorted(
        row.tobytes() for row in alone["seen"][0]
    )
    start = seeded.layer_weights(WORKLOADS["mlp-mnist-train"].definition(), 1)[0]
    moved = np.abs(alone["first"] - (start.T if framework == "torch" else start)).max()
    for result in together:
        for name in ("first", "last"):
            assert np.abs(result[name] - alone[name]).max() < 1e-3 * moved


@pytest.mark.long
def test_a_run_on_two_devices_gives_scaling_at_both_batches(tmp_path):
    variants = "stock,distributed,data-parallel"
    arguments = ("--workload", "mlp-mnist-train", "--device", "cpu", "--variant", variants)
    run = as_json("run", *arguments, "--rounds", 1, env=interpreter(tmp_path))
    statuses = {(r["framework"], r["variant"], r["status"]) for r in run["results"]}
    assert statuses == {("torch", "data-parallel", "unsupported")} | {
        (framework, variant, "ok")
        for framework in ("torch", "tensorflow")
        for variant in ("stock", "distributed")
    }
    seconds = {
        (r["framework"], r["variant"], r["batch_size"]): r["seconds"] for r in run["results"]
    }
    assert len(run["variants"]) == 4
    for gain in run["variants"]:
        framework, size = gain["framework"], gain["batch_size"]
        ideal = seconds[framework, "stock", 32] * size / 32 / 2
        assert gain["scaling_efficiency"] == pytest.approx(
            ideal / seconds[framework, "distributed", size]
        )


@pytest.mark.long
def test_a_rank_that_dies_costs_its_case_at_once(tmp_path):
    die = "if '\"rank\": 1' in Path(sys.argv[2]).read_text(): os.kill(os.getpid(), signal.SIGKILL)"
    arguments = ("--workload", "mlp-mnist-train", "--framework", "torch", "--device", "cpu")
    run = as_json(
        *("run", *arguments, "--batch", 32, "--variant", "stock,distributed", "--rounds", 1),
        env=interpreter(tmp_path, die),
    )
    assert [result["status"] for result in run["results"]] == ["ok", "error"]
