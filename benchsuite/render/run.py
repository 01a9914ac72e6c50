"""The tables at the end of a run."""

from collections.abc import Iterator, Sequence

from benchsuite.render.progress import case_name
from benchsuite.render.terminal import paragraph, table
from benchsuite_registry.analysis import formatting
from benchsuite_registry.analysis.compare.standing import Standing
from benchsuite_registry.analysis.compare.variants import gains
from benchsuite_registry.analysis.results.derive import derive
from benchsuite_registry.analysis.results.records import Timing, machine_of, timings_of
from benchsuite_runner.schema.bundle import Bundle

_BUSY_CPUS = 0.3


def run_lines(bundle: Bundle, standings: Sequence[Standing]) -> Iterator[str]:
    timings = timings_of(bundle)
    versions = [f"{k} {v.version}" for k, v in bundle.fingerprint.software.frameworks.items()]
    yield ""
    yield f"{machine_of(bundle).title}: {', '.join(versions)}"
    for section in (_limits(timings), _networks(bundle, timings), _variants(timings)):
        yield from section
    if notes := list(_notes(bundle, timings)):
        yield ""
        for note in notes:
            yield from paragraph(note, "- ")
    for standing in standings:
        yield from _standing(standing)
    if any(not n.timing.is_measured for standing in standings for n in standing.neighbours):
        yield ""
        yield from paragraph(formatting.REPORTED_NOTE)


def _limits(timings: Sequence[Timing]) -> list[str]:
    rows = [
        (t.workload, t.framework, formatting.where(t), formatting.headline(t), formatting.margin(t))
        for t in timings
        if t.rate
    ]
    headers = ("Probe", "Framework", "Device", "Rate", "95% interval")
    return ["", *table(headers, rows, headers[3:])] if rows else []


def _networks(bundle: Bundle, timings: Sequence[Timing]) -> list[str]:
    rows = [
        (
            t.workload,
            t.framework,
            formatting.where(t),
            t.batch_size,
            formatting.duration(t.epoch_seconds),
            formatting.duration(t.seconds),
            formatting.margin(t),
            formatting.duration(t.first_step_seconds)
            + ("*" if derive(bundle, c).first_step_cold else " "),
        )
        for c, t in zip(bundle.cases, timings, strict=True)
        if t.seconds and not t.rate
    ]
    if not rows:
        return []
    figures = ("Batch", "Epoch", "Warm step", "95% interval", "First step ")
    lines = ["", *table(("Workload", "Framework", "Device", *figures), rows, figures)]
    if any("*" in row[-1] for row in rows):
        lines.append("* cold: the first step in a new process")
    return lines


def _variants(timings: Sequence[Timing]) -> list[str]:
    rows = [
        (
            formatting.job_name(gain.other.job),
            formatting.where(gain.other),
            str(gain.base.variant)
            + ("" if gain.equal_batch else f", batch {gain.base.batch_size}"),
            formatting.speedup(gain.ratio),
            formatting.verdict(gain.ratio, gain.base, gain.other)
            + (f"; {gain.efficiency:.0%} scaling efficiency" if gain.efficiency else ""),
        )
        for gain in gains(timings)
    ]
    return ["", *table(("Job", "Variant", "Baseline", "Speed-up", "Verdict"), rows)] if rows else []


def _notes(bundle: Bundle, timings: Sequence[Timing]) -> Iterator[str]:
    for case, timing in zip(bundle.cases, timings, strict=True):
        if case.status != "ok":
            kept = f" Earlier rounds kept: {timing.rounds}." if timing.rounds else ""
            yield f"{case_name(case)}: {case.status}: {case.reason}.{kept}"
        if left_out := derive(bundle, case).disturbed_rounds:
            yield f"{case_name(case)}: {formatting.count(left_out, 'disturbed round')} left out."
        if timing.flags:
            yield f"{case_name(case)} is flagged: {', '.join(timing.flags)}."
    conditions = bundle.conditions
    if busy := sum((c.other_load or 0) + (c.steal or 0) > _BUSY_CPUS for c in conditions):
        yield f"Other work used these CPUs during {busy} of {len(conditions)} timings."
    if any(c.power_source == "battery" for c in conditions):
        yield "The machine ran on its battery, which often lowers its clocks."


def _standing(standing: Standing) -> list[str]:
    def row(name: str, timing: Timing, ratio: str, origin: str) -> tuple[float, list[str]]:
        cells = [name, formatting.where(timing), formatting.headline(timing), ratio, origin]
        return timing.estimate.value, cells

    own = standing.own
    rows = [row(">> this machine", own, "", "measured now")]
    for n in standing.neighbours:
        rows.append(row(n.machine.title, n.timing, formatting.relative(n.ratio), n.timing.origin))
    headers = ("Machine", "Device", "Time", "vs. this machine", "Origin")
    title = f"{formatting.job_name(own.job)} compared with known machines"
    return ["", title, *table(headers, [cells for _, cells in sorted(rows)], headers[2:4])]
