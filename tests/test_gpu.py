"""`make test-gpu`: the checks that need a real accelerator. They fail where there is none."""

import subprocess

import pytest

from benchsuite_runner.fingerprint.collect import read_fingerprint
from benchsuite_runner.schema.reading import read_bundle_file
from tests.support.commands import as_json

pytestmark = pytest.mark.gpu

HARDWARE = read_fingerprint()
nvidia = pytest.mark.skipif(not HARDWARE.driver_version, reason="needs an NVIDIA driver")


@pytest.fixture(scope="module")
def device():
    devices = {
        r["device"] for r in as_json("run", "--workload", "launch", "--rounds", 1)["results"]
    }
    assert devices - {"cpu"}, "no framework can use an accelerator here"
    return (devices - {"cpu"}).pop()


def cases_of(device, *arguments):
    run = as_json("run", "--device", device, "--rounds", 1, *arguments)
    cases = read_bundle_file(run["bundle"]).bundle.cases
    return [case for case in cases if case.status != "unsupported"], run


def test_the_whole_suite_is_right_and_physically_possible(device):
    cases, run = cases_of(device)
    assert cases and [(c.workload, c.reason) for c in cases if c.status != "ok"] == []
    assert not any(result["flags"] for result in run["results"])


def test_the_clock_waits_for_the_device(device):
    """Queueing takes the same time whatever the batch; the work does not."""
    cases, _ = cases_of(device, "--workload", "resnet18-infer", "--batch", 8, "--batch", 128)
    seconds = [case.rounds[0].step_seconds for case in cases]
    assert seconds and all(
        large > 2 * small for small, large in zip(seconds[::2], seconds[1::2], strict=True)
    )


def test_every_native_precision_and_variant_passes_the_checks(device):
    cases, _ = cases_of(device, "--profile", "full", "--workload", "resnet18-train")
    assert len({case.precision for case in cases}) > 1
    assert [(c.variant, c.precision, c.reason) for c in cases if c.status != "ok"] == []


@nvidia
def test_a_batch_that_cannot_fit_is_out_of_memory_and_the_rest_go_on(device):
    cases, _ = cases_of(device, "--workload", "transformer-train", "--batch", 2, "--batch", 16384)
    assert {(case.batch_size, case.status) for case in cases} == {(2, "ok"), (16384, "oom")}


@nvidia
def test_telemetry_and_peak_memory_follow_the_gpu_in_use(device):
    cases, _ = cases_of(device, "--workload", "resnet18-train", "--batch", 32)
    for one in (case.rounds[0] for case in cases):
        (gpu,) = one.conditions.gpus
        assert one.peak_memory_mib > 100 and (gpu.load is None or gpu.load > 0.2)


@nvidia
def test_the_fingerprint_agrees_with_nvidia_smi():
    query = ["nvidia-smi", "--query-gpu=name,memory.total,driver_version", "--format=csv,noheader"]
    assert subprocess.check_output(query, text=True).splitlines() == [
        f"{gpu.model}, {gpu.memory_mib} MiB, {HARDWARE.driver_version}" for gpu in HARDWARE.gpus
    ]


@pytest.mark.skipif(len(HARDWARE.gpus) < 2, reason="needs two GPUs")
def test_several_gpus_give_a_scaling_efficiency(device):
    variants = "stock,data-parallel,distributed"
    cases, run = cases_of(device, "--workload", "resnet18-train", "--variant", variants)
    assert {case.status for case in cases} == {"ok"}
    assert run["variants"] and all(gain["scaling_efficiency"] for gain in run["variants"])
