"""`make test-gpu`: the checks that need a real accelerator. They fail where there is none.

With BENCHSUITE_TEST_DEVICE=cpu, those that can run on the CPU do, and the others are skipped.
"""

import os
import subprocess

import numpy as np
import pytest

from benchsuite_runner.fingerprint.collect import read_fingerprint
from benchsuite_runner.schema.reading import read_bundle_file
from benchsuite_runner.suite.memory import estimated_bytes
from benchsuite_runner.suite.workloads import WORKLOADS
from tests.support.commands import as_json
from tests.support.synchronization import timer_ratio
from tests.support.workers import placement

pytestmark = pytest.mark.gpu

HARDWARE = read_fingerprint()


@pytest.fixture(scope="module")
def device():
    if named := os.environ.get("BENCHSUITE_TEST_DEVICE"):
        return named
    devices = {
        r["device"]
        for r in as_json("run", "--workload", "launch", "--rounds", 1, process=True)["results"]
    }
    assert devices - {"cpu"}, "no framework can use an accelerator here"
    return (devices - {"cpu"}).pop()


@pytest.fixture
def nvidia(request):
    if not HARDWARE.driver_version:
        pytest.skip(f"{request.node.name} needs an NVIDIA GPU")


@pytest.fixture(scope="module")
def whole_suite(device):
    return cases_of(device)


def cases_of(device, *arguments):
    run = as_json("run", "--device", device, "--rounds", 1, *arguments, process=True)
    cases = read_bundle_file(run["bundle"]).bundle.cases
    return [case for case in cases if case.status != "unsupported"], run


def cuda_events(work):
    import torch

    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    start.record()
    work()
    end.record()

    def elapsed():
        end.synchronize()
        return start.elapsed_time(end) / 1000

    return elapsed


def cuda_matmul(size):
    from benchsuite_runner.worker.backends.pytorch.backend import TorchBackend

    backend = TorchBackend(placement(device="cuda", threads=None))
    backend.prepare({"workload": {"kind": "probe"}, "precision": "fp32", "recipe": {}})
    matrix = np.random.default_rng(0).standard_normal((size, size), np.float32)
    step = backend.matmul(matrix, matrix).step
    cuda_events(lambda: [step() for _ in range(10)])()
    return backend, step


def test_the_whole_suite_is_right_and_physically_possible(whole_suite):
    cases, run = whole_suite
    assert cases and [(c.workload, c.reason) for c in cases if c.status != "ok"] == []
    assert not any(result["flags"] for result in run["results"])


def test_the_timer_agrees_with_cuda_events_and_would_not_without_synchronizing(nvidia):
    backend, step = cuda_matmul(6144)

    def work():
        # Few enough to fit in CUDA's queue: a full queue would make the host wait anyway.
        for _ in range(20):
            step()

    assert timer_ratio(backend.synchronize, work, cuda_events) == pytest.approx(1, abs=0.05)
    assert timer_ratio(lambda: None, work, cuda_events) < 0.5


def test_a_runs_matmul_rate_agrees_with_cuda_events(nvidia, whole_suite):
    rounds = [case.rounds[0] for case in whole_suite[0] if case.workload == "matmul"]
    assert rounds
    for one in rounds:
        _, step = cuda_matmul(one.size)
        seconds = cuda_events(lambda step=step: [step() for _ in range(50)])() / 50
        assert one.step_seconds * one.work == pytest.approx(seconds, rel=0.25)


def test_accelerator_batches_take_no_more_memory_than_estimated(nvidia, whole_suite):
    shares = {
        (c.workload, c.framework): c.rounds[0].peak_memory_mib
        / (estimated_bytes(WORKLOADS[c.workload], c.batch_size) / 2**20 + 512)
        for c in whole_suite[0]
        if c.batch_size in WORKLOADS[c.workload].accelerator_batch_sizes
    }
    # The estimate may fill only 80% of a card.
    assert shares and max(shares.values()) < 1.25, shares


def test_every_native_precision_and_variant_passes_the_checks(device):
    cases, _ = cases_of(
        device, "--profile", "full", "--workload", "cnn-mnist-train", "--batch", 32, "--threads", 2
    )
    assert {"stock", "tuned"} <= {case.variant for case in cases}
    assert device == "cpu" or len({case.precision for case in cases}) > 1
    assert [(c.variant, c.precision, c.reason) for c in cases if c.status != "ok"] == []


def test_a_batch_that_cannot_fit_is_out_of_memory_and_the_rest_go_on(nvidia, device):
    cases, _ = cases_of(device, "--workload", "transformer-train", "--batch", 2, "--batch", 16384)
    assert {(case.batch_size, case.status) for case in cases} == {(2, "ok"), (16384, "oom")}


def test_telemetry_and_peak_memory_follow_the_gpu_in_use(nvidia, device):
    cases, _ = cases_of(device, "--workload", "resnet18-train", "--batch", 32)
    for one in (case.rounds[0] for case in cases):
        (gpu,) = one.conditions.gpus
        assert one.peak_memory_mib > 100 and (gpu.load is None or gpu.load > 0.2)


def test_the_fingerprint_agrees_with_nvidia_smi(nvidia):
    query = ["nvidia-smi", "--query-gpu=name,memory.total,driver_version", "--format=csv,noheader"]
    assert subprocess.check_output(query, text=True).splitlines() == [
        f"{gpu.model}, {gpu.memory_mib} MiB, {HARDWARE.driver_version}" for gpu in HARDWARE.gpus
    ]


@pytest.mark.skipif(len(HARDWARE.gpus) < 2, reason="the scaling efficiency needs two GPUs")
def test_several_gpus_give_a_scaling_efficiency(device):
    variants = "stock,data-parallel,distributed"
    cases, run = cases_of(
        device, "--workload", "resnet18-train", "--batch", 32, "--variant", variants
    )
    assert {case.status for case in cases} == {"ok"}
    efficiencies = [gain["scaling_efficiency"] for gain in run["variants"]]
    assert efficiencies and all(0.05 < each < 1.3 for each in efficiencies), efficiencies
