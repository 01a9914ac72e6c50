"""Says why a GPU is not being measured, and what to do about it."""

from benchsuite_runner.hardware.cuda import OLDEST_DRIVER, has_kernels, leading_number
from benchsuite_runner.manager.discovery import TITLES, Frameworks, Installed
from benchsuite_runner.schema.fingerprint import Fingerprint


def gpu_advice(fingerprint: Fingerprint, frameworks: Frameworks) -> list[str]:
    """One sentence for each framework that should have had a GPU and has none."""
    if any(found.accelerators for found in frameworks.installed.values()) or fingerprint.gpus:
        return [
            f"{TITLES[name]} cannot use the GPU, so it measures the CPU only: {cause}."
            for name, found in frameworks.installed.items()
            if not found.accelerators and (cause := _cause(name, found, fingerprint))
        ]
    if fingerprint.gpu_problem:
        return [f"Only the CPU is measured: {fingerprint.gpu_problem}."]
    if ":cuda" in (fingerprint.software.image or ""):
        return [
            "No GPU is visible in this container, so only the CPU is measured and every result "
            "says cpu. Start it with `docker run --gpus all`; the host needs an NVIDIA driver "
            "and the NVIDIA Container Toolkit."
        ]
    return []


def _cause(name: str, found: Installed, fingerprint: Fingerprint) -> str | None:
    if fingerprint.gpu_problem:
        return fingerprint.gpu_problem
    if fingerprint.platform.os == "macos":
        if fingerprint.platform.emulated:
            return "this Python runs under Rosetta; install an arm64 Python"
        plugin = "install tensorflow-metal, which needs TensorFlow 2.18 or older"
        return plugin if name == "tensorflow" else next(iter(found.problems), None)
    if fingerprint.driver_version is None:
        return next(iter(found.problems), None)
    libraries = found.software.libraries
    cuda = leading_number(libraries.get("cuda"))
    if cuda is None:
        if name == "tensorflow" and fingerprint.platform.os == "windows":
            return "it has no GPU support on Windows itself; use WSL"
        return "this is a CPU-only build; install a CUDA build, or use the cuda image"
    driver, needed = leading_number(fingerprint.driver_version), OLDEST_DRIVER.get(cuda, 0)
    if driver and driver < needed:
        other = ", or use the cuda image" if cuda > 12 and driver >= OLDEST_DRIVER[12] else ""
        return (
            f"its CUDA {cuda} needs driver {needed} and this one is {fingerprint.driver_version}; "
            f"update the driver{other}"
        )
    architectures = libraries.get("cuda_architectures")
    for gpu in fingerprint.gpus:
        capability = gpu.compute_capability
        if architectures and capability and not has_kernels(architectures, capability):
            return (
                f"it has no kernels for the {gpu.model} (compute capability {capability}); "
                + _other_build(name, int(capability.split(".")[0]))
            )
    if found.problems:
        return found.problems[0]
    hidden = "check CUDA_VISIBLE_DEVICES"
    return f"install `tensorflow[and-cuda]`, and {hidden}" if name == "tensorflow" else hidden


def _other_build(name: str, generation: int) -> str:
    if generation >= 10:
        return "use a CUDA 13 build, or the cuda13 image"
    if generation >= 6 or (generation == 5 and name == "torch"):
        return "use a CUDA 12.6 build, or the cuda image"
    return "use TensorFlow 2.16" if generation == 5 else "no supported version runs on this card"
