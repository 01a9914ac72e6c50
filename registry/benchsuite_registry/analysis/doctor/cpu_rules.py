"""Rules that find why a CPU is slower than it should be."""

import statistics

from benchsuite_registry.analysis.doctor.context import Probe, SetupContext
from benchsuite_registry.analysis.finding import Finding
from benchsuite_registry.analysis.formatting import times
from benchsuite_registry.analysis.results.busy import (
    is_busy,
    median_other_load,
    usable_physical_cores,
)

_CAPS = ("ONEDNN_MAX_CPU_ISA", "DNNL_MAX_CPU_ISA", "MKL_ENABLE_INSTRUCTIONS", "ATEN_CPU_CAPABILITY")
_THROTTLED = 0.5
FAR_BELOW = 0.15


def _thread_count_finding(setup: SetupContext, code: str, probes: list[Probe]) -> Finding | None:
    if not (gain := setup.gain_when_clean(probes)):
        return None
    cores, (factor, probe) = setup.hardware.default_threads, gain
    return Finding(
        code,
        f"{probe.case.framework} uses {setup.threads(probe)} threads on {cores} usable "
        f"cores; with {cores}, {probe.name} is {times(factor)} faster.",
        f"Set OMP_NUM_THREADS={cores} and TF_NUM_INTRAOP_THREADS={cores}, and unset MKL_DYNAMIC.",
        saves=1 - 1 / factor,
    )


def too_many_threads(setup: SetupContext) -> Finding | None:
    usable = setup.hardware.usable_cpus or 1
    oversubscribed = setup.oversubscribed()
    rounds = [one for probe in oversubscribed for one in probe.case.rounds]
    shares = [one.conditions.throttled_share or 0 for one in rounds if one.conditions]
    if setup.probe_results.clean is None and shares and statistics.median(shares) > _THROTTLED:
        return Finding(
            "too-many-threads",
            f"{setup.threads(oversubscribed[0])} threads share a quota of {usable} CPUs, and were "
            f"throttled in {statistics.median(shares):.0%} of its periods.",
            f"Use {usable} threads.",
        )
    return _thread_count_finding(setup, "too-many-threads", oversubscribed)


def too_few_threads(setup: SetupContext) -> Finding | None:
    cores = setup.hardware.default_threads
    few = [probe for probe in setup.on_cpu if 2 * setup.threads(probe) <= cores]
    return _thread_count_finding(setup, "too-few-threads", few)


def busy_machine(setup: SetupContext) -> Finding | None:
    load, cores = median_other_load(setup.conditions()), usable_physical_cores(setup.hardware)
    if not is_busy(load, setup.hardware):
        return None
    return Finding(
        "busy-machine",
        f"Other work, or other guests of the host, took {load:.1f} of {cores} cores "
        "during the probes.",
        "Find it with top or the task manager, and stop it or wait for it.",
    )


def vector_instructions_lost(setup: SetupContext) -> Finding | None:
    code = "vector-instructions-lost"
    if setup.hardware.platform.emulated:
        fix = "Install a Python, or build an image, for this processor's own architecture."
        return Finding(code, "The code runs under an emulator, such as Rosetta or QEMU.", fix)
    caps = {name: setup.settings[name] for name in _CAPS if name in setup.settings}
    if not caps:
        return None
    arithmetic = [probe for probe in setup.on_cpu if probe.flops]
    slow = [p for p in arithmetic if (setup.share_of_expected(p) or 1) < 2 * FAR_BELOW]
    if gain := setup.gain_when_clean(arithmetic):
        measured = f"without it, {gain[1].name} is {times(gain[0])} faster"
    elif slow and setup.probe_results.clean is None:
        share = setup.share_of_expected(slow[0])
        measured = f"{slow[0].name} reaches {share:.0%} of the estimated peak"
    else:
        return None
    named = ", ".join(f"{name}={value}" for name, value in caps.items())
    return Finding(
        code, f"{named} limits the instruction set; {measured}.", f"Unset {', '.join(caps)}."
    )


def efficiency_cores(setup: SetupContext) -> Finding | None:
    limits, cpu = setup.hardware.limits, setup.hardware.cpu
    if not limits.affinity_cores or limits.affinity_efficiency_cores != limits.affinity_cores:
        return None
    return Finding(
        "efficiency-cores",
        f"This process may use only efficiency cores, and none of the {cpu.performance_cores} "
        "performance cores.",
        "Remove the taskset or cpuset that confines it.",
    )
