"""Rules that find why a GPU is unused, or slower than it should be."""

import itertools
from collections.abc import Iterable

from benchsuite_registry.analysis import formatting
from benchsuite_registry.analysis.compare.variants import gains
from benchsuite_registry.analysis.doctor.context import SetupContext
from benchsuite_registry.analysis.finding import Finding
from benchsuite_registry.analysis.results.plausibility import spill_evidence
from benchsuite_registry.analysis.results.records import timings_of
from benchsuite_runner.hardware.cuda import OLDEST_DRIVER, has_kernels, leading_number

_HOT = {"thermal", "hardware_thermal", "hardware_slowdown"}
_HOT_CELSIUS, _SLOWED_FACTOR = 95, 1.2
_OTHER_BUILD = "Use a CUDA 12.6 build for cards before the T4, or a CUDA 13 one after the H100."
_INSTALL = "On that machine, `benchsuite doctor` gives the command."


def _fix(setup: SetupContext, frameworks: Iterable[str], general: str) -> str:
    """The exact command is known only when the probes ran on this machine."""
    advice = setup.probe_results.gpu_advice
    return " ".join(dict.fromkeys(advice[name] for name in frameworks if name in advice)) or general


def cpu_only_build(setup: SetupContext) -> Finding | None:
    hardware = setup.hardware
    builds = {name: s for name, s in hardware.software.frameworks.items() if s.libraries}
    without = [name for name, software in builds.items() if "cuda" not in software.libraries]
    if not (hardware.driver_version and hardware.gpus and without):
        return None
    return Finding(
        "cpu-only-build",
        f"NVML sees a {hardware.gpus[0].model}, but {' and '.join(without)} is built without CUDA.",
        _fix(setup, without, f"Install a CUDA build; on Windows, TensorFlow needs WSL. {_INSTALL}"),
        # Many people keep the framework that they do not train with on the CPU.
        fault=len(without) == len(builds),
    )


def gpu_not_supported(setup: SetupContext) -> Finding | None:
    hardware = setup.hardware
    if hardware.gpu_problem:
        evidence = f"NVML says that {hardware.gpu_problem}."
        return Finding("gpu-driver", evidence, "Reinstall the driver, or restart.")
    frameworks = hardware.software.frameworks.items()
    for (name, software), gpu in itertools.product(frameworks, hardware.gpus):
        built, capability = software.libraries.get("cuda_architectures"), gpu.compute_capability
        if built and capability and not has_kernels(built, capability):
            evidence = f"{name} has kernels for {built}, and the {gpu.model} is {capability}."
            return Finding("gpu-architecture-missing", evidence, _fix(setup, [name], _OTHER_BUILD))
        needed = OLDEST_DRIVER.get(leading_number(software.libraries.get("cuda")) or 0, 0)
        if (leading_number(hardware.driver_version) or needed) < needed:
            evidence = f"{name} needs driver {needed}, and this one is {hardware.driver_version}."
            fix = _fix(setup, [name], "Update the driver, or use an older CUDA build.")
            return Finding("gpu-driver", evidence, fix)
    return None


def gpu_unused(setup: SetupContext) -> Finding | None:
    """Only for probes that ran here: a stored run may have been limited to the CPU."""
    probe_results = setup.probe_results
    if not probe_results.every_device or cpu_only_build(setup) or gpu_not_supported(setup):
        return None
    seen_by_nvml = setup.hardware.driver_version and setup.hardware.gpus
    ran = any(case.device == "cuda" and case.status == "ok" for case in probe_results.bundle.cases)
    general = "Check CUDA_VISIBLE_DEVICES, and that the framework's CUDA libraries are installed."
    fix = _fix(setup, probe_results.gpu_advice, general)
    if seen_by_nvml and not ran:
        return Finding("gpu-unused", "NVML sees a GPU, but no framework could run on it.", fix)
    if probe_results.gpu_advice:
        # It may be an integrated GPU, or one that the user keeps for the other framework.
        evidence = f"No GPU is used by {' or '.join(probe_results.gpu_advice)}."
        return Finding("gpu-unused", evidence, fix, fault=False)
    return None


def gpu_memory_spill(setup: SetupContext) -> Finding | None:
    for case in setup.probe_results.bundle.cases:
        if evidence := spill_evidence(case, setup.hardware):
            return Finding(
                "gpu-memory-spill",
                f"In {case.workload}, GPU memory spilled into RAM: {evidence}.",
                "Use a smaller batch, or turn off the driver's sysmem fallback to get an error.",
            )
    return None


def overheating(setup: SetupContext) -> Finding | None:
    fix = "Clean the fans and vents, and improve the airflow."
    conditions = setup.conditions()
    gpus = [gpu for c in conditions for gpu in c.gpus]
    if hot := [gpu for gpu in gpus if _HOT.intersection(gpu.throttle_reasons or ())]:
        evidence = f"The GPU was thermally throttled in {len(hot)} of {len(gpus)} timings."
        return Finding("overheating", evidence, fix, fault=4 * len(hot) >= len(gpus))
    hottest = max((c.cpu_celsius or 0 for c in conditions), default=0)
    series = [p.case.rounds for p in setup.on_cpu if len(p.case.rounds) > 1]
    slowed = sum(
        rounds[-1].step_seconds > _SLOWED_FACTOR * rounds[0].step_seconds for rounds in series
    )
    if hottest >= _HOT_CELSIUS and 2 * slowed > len(series):
        evidence = f"The CPU reached {hottest:.0f} °C; {slowed} of {len(series)} cases slowed down."
        return Finding("overheating", evidence, fix)
    return None


def second_gpu_slower(setup: SetupContext) -> Finding | None:
    for gain in gains(timings_of(setup.probe_results.bundle)):
        if gain.efficiency and gain.other.device != "cpu" and gain.ratio.verdict == "slower":
            return Finding(
                "second-gpu-slower",
                f"{formatting.job_name(gain.other.job)} is {formatting.relative(gain.ratio)} on "
                f"{gain.other.device_count} GPUs than on one: sharing gradients costs "
                "more than it gains.",
                "Use one GPU, or a larger batch with DistributedDataParallel.",
                fault=False,
            )
    return None
