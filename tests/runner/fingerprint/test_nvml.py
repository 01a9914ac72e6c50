import pynvml
import pytest

from benchsuite_runner.containers.flavours import flavour_for
from benchsuite_runner.fingerprint.collect import add_nvidia_gpus
from benchsuite_runner.fingerprint.nvml import Nvml
from benchsuite_runner.schema.fingerprint import Fingerprint, Gpu
from tests.support.fake_nvml import T4, install

pytestmark = pytest.mark.filterwarnings("error")


def fingerprint():
    add_nvidia_gpus(found := Fingerprint())
    return Fingerprint.model_validate(found.model_dump())


def test_two_gpus_are_described_without_their_uuids(monkeypatch):
    library = install(monkeypatch, {**T4, "UUID": b"GPU-aaaa"}, {**T4, "UUID": b"GPU-bbbb"})
    found = fingerprint()
    t4 = Gpu(
        model="Tesla T4",
        memory_mib=15360,
        compute_capability="7.5",
        cores=2560,
        power_limit_watts=70.0,
        max_pcie_generation=3,
        max_pcie_width=16,
    )
    assert (found.gpus, found.gpu_count, found.driver_version) == ([t4, t4], 2, "550.90.07")
    assert "GPU-" not in found.model_dump_json() and library.open == 0
    assert flavour_for(found) == "cuda"


def test_a_cuda_device_is_matched_by_uuid_and_never_guessed(monkeypatch):
    install(
        monkeypatch, {**T4, "UUID": b"GPU-aaaa"}, {**T4, "UUID": b"GPU-bbbb", "Temperature": 88}
    )
    with Nvml() as nvml:
        reading = nvml.read(nvml.find("GPU-bbbb"))
        assert nvml.find(None) is None and nvml.find("GPU-cccc") is None
    assert (reading.celsius, reading.load, reading.watts, reading.joules) == (88, 0.9, 65, 1000)
    assert (reading.memory_mib, reading.mhz, reading.pcie_width) == (512, 1500, 8)
    assert reading.throttle_reasons == {"power_cap", "thermal"}


def test_an_older_driver_is_asked_by_the_older_names(monkeypatch):
    install(monkeypatch, T4, absent=("TemperatureV", "CurrentClocksEventReasons", "NumGpuCores"))
    with Nvml() as nvml:
        reading, (gpu,) = nvml.read(nvml.find(None)), nvml.gpus()
    assert (reading.celsius, len(reading.throttle_reasons), gpu.cores) == (70, 2, None)


def test_under_mig_the_slice_is_the_gpu(monkeypatch):
    part = {"Name": b"NVIDIA A100 MIG 1g.10gb", "MemoryInfo": {"total": 9728 << 20}}
    split = {"MigMode": (1, 1), "MaxMigDeviceCount": 7, "parts": {2: part}}
    install(monkeypatch, {**T4, **split, "Name": b"NVIDIA A100", "UtilizationRates": None})
    (gpu,) = fingerprint().gpus
    assert (gpu.model, gpu.memory_mib, gpu.mig) == ("NVIDIA A100 MIG 1g.10gb", 9728, True)


def test_what_wsl_does_not_support_is_unknown_and_not_zero(monkeypatch):
    install(monkeypatch, {"Name": b"RTX 5070", "CudaComputeCapability": (12, 0)})
    found = fingerprint()
    assert found.gpus == [Gpu(model="RTX 5070", compute_capability="12.0")]
    assert found.gpu_problem is None and flavour_for(found) == "cuda13"
    with Nvml() as nvml:
        assert set(vars(nvml.read(nvml.find(None))).values()) == {None}


def test_a_lost_gpu_is_reported_and_the_other_is_kept(monkeypatch):
    install(monkeypatch, pynvml.NVML_ERROR_GPU_IS_LOST, T4)
    found = fingerprint()
    assert [gpu.model for gpu in found.gpus] == [None, "Tesla T4"]
    assert "fallen off the bus" in found.gpu_problem


def test_a_gpu_that_is_lost_during_a_run_reads_as_unknown(monkeypatch):
    install(monkeypatch, card := dict(T4))
    with Nvml() as nvml:
        handle = nvml.find(None)
        card["error"] = pynvml.NVML_ERROR_GPU_IS_LOST
        assert set(vars(nvml.read(handle)).values()) == {None}


def test_a_driver_mismatch_is_a_problem_but_no_driver_is_not(monkeypatch):
    install(monkeypatch, T4, init=pynvml.NVML_ERROR_LIB_RM_VERSION_MISMATCH)
    found = fingerprint()
    assert found.gpu_count is None and "restart the machine" in found.gpu_problem
    install(monkeypatch, init=pynvml.NVML_ERROR_DRIVER_NOT_LOADED)
    found = fingerprint()
    assert (found.gpu_count, found.gpu_problem, flavour_for(found)) == (0, None, "cpu")
