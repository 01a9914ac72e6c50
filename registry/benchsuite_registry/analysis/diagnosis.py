"""`doctor`'s verdict on a setup."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Literal

from benchsuite_registry.analysis import wording
from benchsuite_registry.analysis.rules import (
    Finding,
    accelerator,
    processor,
    surroundings,
    unexplained,
)
from benchsuite_registry.analysis.rules.checkup import Checkup, Probe

Rule = Callable[[Checkup], Finding | None]

CAUSES: tuple[Rule, ...] = (
    processor.too_many_threads,
    processor.too_few_threads,
    processor.busy_machine,
    processor.vector_instructions_lost,
    processor.efficiency_cores,
    accelerator.cpu_only_build,
    accelerator.gpu_not_supported,
    accelerator.gpu_unused,
    accelerator.gpu_memory_spill,
    accelerator.overheating,
    accelerator.second_gpu_slower,
    surroundings.on_battery,
    surroundings.narrow_pcie_link,
    surroundings.small_shm,
    surroundings.windows_drive,
    unexplained.probe_failed,
)
# The first of these that fires, and only when no cause was found.
LAST_RESORTS: tuple[Rule, ...] = (
    unexplained.slowed_by_environment,
    unexplained.slower_than_like_machines,
    unexplained.below_the_hardware,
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


def diagnose(checkup: Checkup) -> Diagnosis:
    found = [finding for rule in CAUSES if (finding := rule(checkup))]
    if not any(finding.fault for finding in found):
        found += [finding for rule in LAST_RESORTS if (finding := rule(checkup))][:1]
    faults = [finding for finding in found if finding.fault]
    notes = [finding for finding in found if not finding.fault]
    probes = [
        _described(checkup, probe) for probe in checkup.probes if probe.timing.rate or probe.flops
    ]
    grounded = {
        p["device"] for p in probes if p["share_of_expected"] or p["slowdown_against_peers"]
    }
    ungrounded = {probe.case.device or "" for probe in checkup.probes} - grounded
    unknown = [f"what the {device} device should reach" for device in sorted(ungrounded)]
    unknown += _unseen(checkup)
    if faults:
        return Diagnosis("setup", faults, notes, unknown, probes)
    return Diagnosis(
        "healthy" if grounded and not ungrounded else "inconclusive", [], notes, unknown, probes
    )


def has_suspects(checkup: Checkup) -> bool:
    """Whether a round without the user's settings could tell anything."""
    hardware = checkup.hardware
    threads = {checkup.threads(probe) for probe in checkup.on_cpu}
    odd = any(n > (hardware.usable_cpus or n) or 2 * n <= hardware.default_threads for n in threads)
    return odd or bool(checkup.examination.settings)


def _described(checkup: Checkup, probe: Probe) -> dict[str, Any]:
    return {
        "workload": probe.case.workload,
        "framework": probe.case.framework,
        "device": probe.case.device,
        "seconds": probe.seconds,
        "figure": wording.rate(probe.flops, "FLOP/s")
        if probe.flops
        else wording.headline(probe.best),
        "share_of_expected": checkup.share_of_expected(probe),
        "slowdown_against_peers": checkup.slowdown_against_peers(probe),
    }


def _unseen(checkup: Checkup) -> Iterator[str]:
    conditions = checkup.conditions()
    if not checkup.probes:
        yield "any speed: there are no measured rounds"
    if not any(map(checkup.slowdown_against_peers, checkup.probes)):
        yield "how like machines do: the registry has none"
    for name, what in (("other_load", "other load"), ("cpu_celsius", "the CPU's temperature")):
        if all(getattr(each, name) is None for each in conditions):
            yield what
    if (
        checkup.hardware.cpu.efficiency_cores
        and checkup.hardware.limits.affinity_efficiency_cores is None
    ):
        yield "which kind of core runs the threads"
