"""`doctor`'s verdict on a setup."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Literal

from benchsuite_registry.analysis import formatting
from benchsuite_registry.analysis.doctor import cpu_rules, fallback_rules, gpu_rules, system_rules
from benchsuite_registry.analysis.doctor.context import Probe, SetupContext
from benchsuite_registry.analysis.finding import Finding

Rule = Callable[[SetupContext], Finding | None]

CAUSES: tuple[Rule, ...] = (
    cpu_rules.too_many_threads,
    cpu_rules.too_few_threads,
    cpu_rules.busy_machine,
    cpu_rules.vector_instructions_lost,
    cpu_rules.efficiency_cores,
    gpu_rules.cpu_only_build,
    gpu_rules.gpu_not_supported,
    gpu_rules.gpu_unused,
    gpu_rules.gpu_memory_spill,
    gpu_rules.overheating,
    gpu_rules.second_gpu_slower,
    system_rules.on_battery,
    system_rules.narrow_pcie_link,
    system_rules.small_shm,
    system_rules.windows_drive,
    fallback_rules.probe_failed,
)
# The first of these that fires, and only when no cause was found.
FALLBACKS: tuple[Rule, ...] = (
    fallback_rules.slowed_by_environment,
    fallback_rules.slower_than_same_hardware,
    fallback_rules.gpu_slower_than_its_model,
    fallback_rules.far_below_peak,
)


@dataclass(frozen=True)
class Diagnosis:
    verdict: Literal["healthy", "setup", "inconclusive"]
    findings: list[Finding]
    notes: list[Finding]
    unknown: list[str]
    probes: list[dict[str, Any]]

    def to_json(self) -> dict[str, Any]:
        listed = {key: [f.to_json() for f in getattr(self, key)] for key in ("findings", "notes")}
        return {**vars(self), **listed}


def diagnose(setup: SetupContext) -> Diagnosis:
    found = [finding for rule in CAUSES if (finding := rule(setup))]
    if not any(finding.fault for finding in found):
        found += [finding for rule in FALLBACKS if (finding := rule(setup))][:1]
    faults = [finding for finding in found if finding.fault]
    notes = [finding for finding in found if not finding.fault]
    probes = [_described(setup, p) for p in setup.probes if p.timing.rate or p.flops]
    with_reference = {
        p["device"] for p in probes if p["share_of_expected"] or p["slowdown_against_peers"]
    }
    without_reference = {probe.case.device or "" for probe in setup.probes} - with_reference
    unknown = [f"the expected speed of the {device} device" for device in sorted(without_reference)]
    unknown += _not_checked(setup)
    if faults:
        return Diagnosis("setup", faults, notes, unknown, probes)
    all_checked = with_reference and not without_reference
    return Diagnosis("healthy" if all_checked else "inconclusive", [], notes, unknown, probes)


def has_suspects(setup: SetupContext) -> bool:
    """Whether a round without the user's settings could reveal a fault."""
    hardware = setup.hardware
    threads = {setup.threads(probe) for probe in setup.on_cpu}
    odd = any(n > (hardware.usable_cpus or n) or 2 * n <= hardware.default_threads for n in threads)
    return odd or bool(setup.probe_results.settings)


def _described(setup: SetupContext, probe: Probe) -> dict[str, Any]:
    return {
        "workload": probe.case.workload,
        "framework": probe.case.framework,
        "device": probe.case.device,
        "device_index": probe.case.device_index,
        "seconds": probe.seconds,
        "figure": formatting.rate(probe.flops, "FLOP/s")
        if probe.flops
        else formatting.headline(probe.best),
        "share_of_expected": setup.share_of_expected(probe),
        "slowdown_against_peers": setup.slowdown_against_peers(probe),
    }


def _not_checked(setup: SetupContext) -> Iterator[str]:
    conditions = setup.conditions()
    if not setup.probes:
        yield "speed (there are no measured rounds)"
    if not any(map(setup.slowdown_against_peers, setup.probes)):
        yield "speed vs. same hardware (no identical machine in the registry)"
    for name, what in (("other_load", "other load"), ("cpu_celsius", "the CPU's temperature")):
        if all(getattr(each, name) is None for each in conditions):
            yield what
    hardware = setup.hardware
    if hardware.cpu.efficiency_cores and hardware.limits.affinity_efficiency_cores is None:
        yield "which kind of core runs the threads"
