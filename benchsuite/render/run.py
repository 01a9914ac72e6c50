"""The tables at the end of a run."""

from collections.abc import Iterator, Sequence

from benchsuite.render.progress import case_name
from benchsuite.render.standing import standing_line
from benchsuite.render.terminal import paragraph, table
from benchsuite_registry.analysis import formatting
from benchsuite_registry.analysis.compare.standing import Standing
from benchsuite_registry.analysis.compare.variants import gains
from benchsuite_registry.analysis.results.derive import derive
from benchsuite_registry.analysis.results.records import Timing, machine_of, timings_of
from benchsuite_runner.schema.bundle import Bundle
from benchsuite_runner.schema.case import CUSTOM_PREFIX

_BUSY = "Other work kept this machine busy, so these times may be too long."


def run_lines(bundle: Bundle, standings: Sequence[Standing]) -> Iterator[str]:
    timings = timings_of(bundle)
    versions = [f"{k} {v.version}" for k, v in bundle.fingerprint.software.frameworks.items()]
    has_figures = any(timing.seconds for timing in timings)
    yield standing_line(standings) if has_figures else "No case could be measured."
    if any(timing.busy for timing in timings):
        yield _BUSY
    yield ""
    yield from paragraph(f"{machine_of(bundle).title}: {', '.join(versions)}")
    for section in (_limits(timings), _networks(bundle, timings), _variants(timings)):
        yield from section
    if notes := list(_notes(bundle, timings)):
        yield ""
        for note in notes:
            yield from paragraph(note, "- ")
    for standing in standings:
        yield from _standing(standing)
    neighbours = [neighbour for standing in standings for neighbour in standing.neighbours]
    if any(neighbour.ratio.verdict == "inconclusive" for neighbour in neighbours):
        yield "? inconclusive: the difference is within the noise"
    if any(not neighbour.timing.is_measured for neighbour in neighbours):
        yield ""
        yield from paragraph(formatting.REPORTED_NOTE)


def _limits(timings: Sequence[Timing]) -> list[str]:
    rows = [
        (t.workload, t.framework, formatting.where(t), formatting.headline(t), formatting.margin(t))
        for t in timings
        if t.rate
    ]
    headers = ("Probe", "Framework", "Device", "Rate", "95% interval")
    return ["", *table(headers, rows, headers[3:], wrap=True)] if rows else []


def _networks(bundle: Bundle, timings: Sequence[Timing]) -> list[str]:
    """A table for each framework and device."""
    by_title: dict[str, list[Sequence[object]]] = {}
    any_cold = False
    for case, t in zip(bundle.cases, timings, strict=True):
        if t.seconds and not t.rate:
            cold = derive(bundle, case).first_step_cold
            any_cold |= bool(cold)
            times = map(formatting.duration, (t.epoch_seconds, t.seconds))
            first = formatting.duration(t.first_step_seconds) + ("*" if cold else " ")
            row = (t.workload, t.batch_size, *times, formatting.margin(t), first)
            by_title.setdefault(f"{t.framework} on {formatting.where(t)}", []).append(row)
    figures = ("Batch", "Epoch", "Warm step", "95% interval", "First step ")
    lines = [
        line
        for title, rows in by_title.items()
        for line in ("", title, *table(("Workload", *figures), rows, figures, wrap=True))
    ]
    return [*lines, "* cold: the first step in a new process"] if any_cold else lines


def _variants(timings: Sequence[Timing]) -> list[str]:
    rows = [
        (
            formatting.job_name(gain.other.job),
            f"{formatting.where(gain.other)} vs. {gain.base.variant}"
            + ("" if gain.equal_batch else f", batch {gain.base.batch_size}"),
            formatting.speedup(gain.ratio),
            formatting.verdict(gain.ratio, gain.base, gain.other)
            + (f"; {gain.efficiency:.0%} scaling efficiency" if gain.efficiency else ""),
        )
        for gain in gains(timings)
    ]
    headers = ("Job", "Variant", "Speed-up", "Verdict")
    return ["", *table(headers, rows, ["Speed-up"], wrap=True)] if rows else []


def _notes(bundle: Bundle, timings: Sequence[Timing]) -> Iterator[str]:
    for case, timing in zip(bundle.cases, timings, strict=True):
        if case.status != "ok":
            kept = f" Earlier rounds kept: {timing.rounds}." if timing.rounds else ""
            yield f"{case_name(case)}: {case.status}: {case.reason}.{kept}"
        figures = derive(bundle, case)
        if left_out := figures.disturbed_rounds:
            yield f"{case_name(case)}: {formatting.count(left_out, 'disturbed round')} left out."
        if case.workload.startswith(CUSTOM_PREFIX) and timing.seconds:
            samples = (case.batch_size or 1) / timing.seconds
            rates = formatting.throughput(
                samples, figures.tokens_per_second, figures.first_token_seconds
            )
            yield f"{case_name(case)}: {rates}."
        if timing.flags:
            yield f"{case_name(case)} is flagged: {', '.join(timing.flags)}."
    if any(conditions.power_source == "battery" for conditions in bundle.conditions):
        yield "The machine ran on its battery, which often lowers its clocks."


def _standing(standing: Standing) -> list[str]:
    own = standing.own
    # The unit is the same in every row, so it goes in the header.
    unit = "An epoch" if own.epoch_seconds else "Time" if not own.rate else "Rate"

    def row(name: str, timing: Timing, ratio: str) -> tuple[float, list[str]]:
        figure = formatting.headline(timing).removesuffix(" an epoch")
        return timing.estimate.value, [name, formatting.where(timing), figure, ratio, timing.origin]

    rows = [row(">> this machine", own, "")]
    for n in standing.neighbours:
        ratio = formatting.relative(n.ratio).replace(" (inconclusive)", "?")
        rows.append(row(n.machine.title, n.timing, ratio))
    headers = ("Machine", "Device", unit, "vs. this one", "Origin")
    title = f"{formatting.job_name(own.job)} compared with known machines"
    lines = table(headers, [cells for _, cells in sorted(rows)], headers[2:4], wrap=True)
    return ["", *paragraph(title), *lines]
