"""A slowdown is reported even when no rule knows its cause."""

from benchsuite_registry.analysis import formatting
from benchsuite_registry.analysis.doctor.context import SetupContext
from benchsuite_registry.analysis.doctor.cpu_rules import FAR_BELOW
from benchsuite_registry.analysis.finding import Finding
from benchsuite_runner.suite.workloads import CUSTOM_PREFIX

_SLOWER_THAN_PEERS, _SLOWER_THAN_ITS_MODEL = 2.5, 1.75
# Healthy cards reach from a third, where the peak counts on two instructions a cycle, to 90%.
_LEAST_SHARE_OF_PEAK = 0.2
# With no specific suspect, any probe could be slow by chance, so a larger gain is required.
_UNSUSPECTED_GAIN = 2.0
_WHERE_TO_LOOK = (
    "Check the power mode, the cooling, other load, and how the framework was installed."
)


def slowed_by_environment(setup: SetupContext) -> Finding | None:
    gain = setup.gain_when_clean(setup.probes)
    if not (gain and gain[0] >= _UNSUSPECTED_GAIN and setup.settings):
        return None
    names = ", ".join(setup.settings)
    return Finding(
        "slowed-by-environment",
        f"Without {names}, {gain[1].name} is {formatting.times(gain[0])} faster.",
        f"Unset {names}; if there are several, unset one at a time to find the cause.",
        saves=1 - 1 / gain[0],
    )


def slower_than_same_hardware(setup: SetupContext) -> Finding | None:
    known = [(f, p) for p in setup.probes if (f := setup.slowdown_against_peers(p))]
    factor, probe = max(known, key=lambda pair: pair[0], default=(0, None))
    if probe is None or factor < _SLOWER_THAN_PEERS:
        return None
    evidence = f"{probe.name} is {formatting.times(factor)} slower than on the same hardware."
    return Finding("slower-than-like-machines", evidence, _WHERE_TO_LOOK)


def gpu_slower_than_its_model(setup: SetupContext) -> Finding | None:
    found = [
        f"This {each.card} trains {formatting.rough(each.factor)}× slower than is usual for it."
        for each in setup.shortfalls
        if each.least_factor >= _SLOWER_THAN_ITS_MODEL
    ]
    for probe in setup.probes:
        if (rate := probe.best.rate) and (spec := setup.spec_of(probe)):
            peaks = {"matmul": spec.flops, "membw": spec.bytes_per_second}
            peak = peaks.get(probe.case.workload)
            if peak and rate[0] < _LEAST_SHARE_OF_PEAK * peak:
                found.append(
                    f"{probe.name} reaches {formatting.rate(*rate)}, {rate[0] / peak:.0%} of the "
                    f"{spec.name}'s specification."
                )
    fix = (
        "Check the card's power limit and clocks, a laptop's power mode and charger, the cooling, "
        "and other programs on the GPU."
    )
    return Finding("gpu-slower-than-its-model", " ".join(found), fix) if found else None


def far_below_peak(setup: SetupContext) -> Finding | None:
    known = [(share, p) for p in setup.probes if (share := setup.share_of_expected(p))]
    share, probe = min(known, key=lambda pair: pair[0], default=(1, None))
    if probe is None or share >= FAR_BELOW:
        return None
    return Finding(
        "below-the-hardware",
        f"{probe.name} reaches {formatting.rate(probe.flops or 0, 'FLOP/s')}, {share:.0%} of what "
        "its cores, clock and instruction set allow.",
        _WHERE_TO_LOOK,
    )


def probe_failed(setup: SetupContext) -> Finding | None:
    for case in setup.probe_results.bundle.cases:
        is_probe = case.variant == "stock" and not case.workload.startswith(CUSTOM_PREFIX)
        if is_probe and case.status in ("error", "timeout", "invalid"):
            name = f"{case.workload} in {case.framework} on {case.device}"
            evidence = f"{name} failed ({case.status}): {case.reason}"
            return Finding("probe-failed", evidence, "Reinstall the framework, or try an image.")
    return None
