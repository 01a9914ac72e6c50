import pytest

from benchsuite_runner.hardware.cuda import has_kernels
from benchsuite_runner.manager.advice import gpu_advice
from benchsuite_runner.manager.discovery import Accelerator, Frameworks, Installed
from benchsuite_runner.schema.fingerprint import Fingerprint, FrameworkSoftware, Gpu, Software

CUDA_12 = {"cuda": "12.6", "cuda_architectures": "sm_50 sm_60 sm_70 sm_75 sm_80 sm_86 sm_90"}
CUDA_13 = {"cuda": "13.0", "cuda_architectures": "sm_75 sm_80 sm_90 sm_100 sm_120"}


def advice(libraries, capability=None, driver=None, image=None, accelerators=()):
    hardware = Fingerprint(
        gpus=[Gpu(model="Card", compute_capability=capability)] if capability else [],
        driver_version=driver,
        software=Software(image=image),
    )
    installed = Installed(FrameworkSoftware(libraries=libraries), accelerators)
    return " ".join(gpu_advice(hardware, Frameworks({"torch": installed})))


@pytest.mark.parametrize(
    ("situation", "fix"),
    [
        ((CUDA_12, None, None, "benchsuite:cuda-0.1.0"), "docker run --gpus all"),
        ((CUDA_12, "7.5", "470.82"), "needs driver 525 and this one is 470.82; update the driver."),
        ((CUDA_13, "7.5", "550.90"), "update the driver, or use the cuda image"),
        (
            (CUDA_13, "6.0", "580.95"),
            "no kernels for the Card (compute capability 6.0); use a CUDA 12.6",
        ),
        ((CUDA_12, "12.0", "580.95"), "the cuda13 image"),
        ((CUDA_12, "3.7", "525.60"), "no supported version"),
        (({}, "8.6", "580.95"), "CPU-only build"),
    ],
)
def test_each_reason_for_an_unused_gpu_has_its_fix(situation, fix):
    assert fix in advice(*situation) and "CPU" in advice(*situation)


def test_nothing_is_said_without_a_gpu_or_with_one_that_works():
    assert advice(CUDA_12) == ""
    assert advice(CUDA_12, "7.5", "550.90", accelerators=[Accelerator("cuda", 0, ["fp32"])]) == ""


def test_kernels_run_on_later_cards_of_their_generation_and_ptx_on_any_later():
    assert has_kernels("sm_60", "6.1") and not has_kernels("sm_61", "6.0")
    assert has_kernels("compute_90", "12.0") and not has_kernels("sm_90", "12.0")
