"""The end of a run: where this machine stands, on one screen, and every figure as its details."""

from collections.abc import Iterator, Sequence

from benchsuite.render.progress import case_name
from benchsuite.render.standing import standing_blocks, standing_line
from benchsuite_registry.analysis import formatting
from benchsuite_registry.analysis.compare.standing import Standing
from benchsuite_registry.analysis.compare.variants import gains
from benchsuite_registry.analysis.finding import Finding
from benchsuite_registry.analysis.results.derive import derive
from benchsuite_registry.analysis.results.records import Timing, machine_of, timings_of
from benchsuite_registry.analysis.scale.ranking import Ranking
from benchsuite_registry.reports import scale_text
from benchsuite_registry.reports.document import Document, Notes, ReportBlock, Table, Text
from benchsuite_registry.reports.ranking_document import ranking_table
from benchsuite_registry.reports.spec_sheet import machine_facts
from benchsuite_runner.schema.bundle import Bundle
from benchsuite_runner.suite.workloads import CUSTOM_PREFIX

_BUSY = "Other work kept this machine busy, so these times may be too long."
# A run of so few cases was asked for by name, so its times are part of the answer.
_FEW_CASES = 6
_SHOWN_PROBLEMS = 3


def run_document(
    bundle: Bundle,
    standings: Sequence[Standing],
    ranking: Ranking | None,
    faults: Sequence[Finding] = (),
    *,
    is_stored: bool = False,
) -> Document:
    """`faults` are what `doctor` finds in the run."""
    timings = timings_of(bundle)
    neighbours = ranking.around_own() if ranking else []
    is_ranked = bool(ranking and ranking.ranks_own)
    is_short = is_ranked and sum(bool(timing.seconds) for timing in timings) > _FEW_CASES
    problems = [*(f"{fault.evidence} {fault.fix}" for fault in faults), *_problems(bundle, timings)]
    shown = _SHOWN_PROBLEMS if is_short else len(problems)
    notes = [*problems[:shown], *_rates(bundle, timings), *scale_text.unchecked_note(neighbours)]
    if more := len(problems[shown:]):
        notes.insert(shown, f"The bundle has {formatting.count(more, 'more problem')}.")
    versions = [f"{k} {v.version}" for k, v in bundle.fingerprint.software.frameworks.items()]
    machine, variants = Text(", ".join(versions), machine_of(bundle).title), _variants(timings)
    blocks: list[ReportBlock] = (
        [ranking_table(ranking, neighbours)] if ranking and is_ranked else []
    )
    details: list[ReportBlock] = []
    (details if is_short else blocks).extend(
        [machine, _limits(timings), *_networks(bundle, timings)]
    )
    (details if is_short and len(variants.rows) > _FEW_CASES else blocks).append(variants)
    blocks += [Notes(notes), _next(bundle, is_stored)]
    details += [Notes([*problems[shown:], *_disturbances(bundle)]), *standing_blocks(standings)]
    return Document(
        f"A run of {machine_of(bundle).title}",
        " ".join(_answer(timings, standings, ranking)),
        blocks,
        details,
        facts=machine_facts(bundle.fingerprint),
    )


def _answer(
    timings: Sequence[Timing], standings: Sequence[Standing], ranking: Ranking | None
) -> Iterator[str]:
    if not any(timing.seconds for timing in timings):
        yield "No case could be measured."
        return
    if any(timing.busy for timing in timings):
        yield _BUSY
    if not (ranking and ranking.ranks_own):
        yield standing_line(standings)
    yield from scale_text.run_sentences(ranking) if ranking else ()


def _next(bundle: Bundle, is_stored: bool) -> Text:
    if not is_stored:
        return Text("`benchsuite ingest` stores the bundle, to rank and compare it.", "Next")
    history = f"`benchsuite history {bundle.run_id[:12]}` shows every time"
    return Text(f"`benchsuite rank` lists more machines, and {history}.", "Next")


def _limits(timings: Sequence[Timing]) -> Table:
    rows = [
        (t.workload, t.framework, formatting.where(t), formatting.headline(t), formatting.margin(t))
        for t in timings
        if t.rate
    ]
    return Table("", ("Probe", "Framework", "Device", "Rate", "95% interval"), rows)


def _networks(bundle: Bundle, timings: Sequence[Timing]) -> Iterator[ReportBlock]:
    """A table for each framework and device."""
    by_title: dict[str, list[Sequence[object]]] = {}
    any_cold = False
    for case, t in zip(bundle.cases, timings, strict=True):
        if t.seconds and not t.rate:
            cold = derive(bundle, case).first_step_cold
            any_cold |= bool(cold)
            times = map(formatting.duration, (t.epoch_seconds, t.seconds))
            first = formatting.duration(t.first_step_seconds) + ("*" if cold else "")
            row = (t.workload, t.batch_size, *times, formatting.margin(t), first)
            by_title.setdefault(f"{t.framework} on {formatting.where(t)}", []).append(row)
    headers = ("Workload", "Batch", "Epoch", "Warm step", "95% interval", "First step")
    yield from (Table(title, headers, rows) for title, rows in by_title.items())
    yield Text("* cold: the first step in a new process" * any_cold)


def _variants(timings: Sequence[Timing]) -> Table:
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
    return Table("", ("Job", "Variant", "Speed-up", "Verdict"), rows)


def _problems(bundle: Bundle, timings: Sequence[Timing]) -> Iterator[str]:
    if any(conditions.power_source == "battery" for conditions in bundle.conditions):
        yield "The machine ran on its battery, which often lowers its clocks."
    if factors := [case.throttling for case in bundle.cases if case.throttling]:
        yield (
            "This machine slowed down as it ran, as a hot laptop does: steps took up to "
            f"{formatting.times(max(factors))} as long as at the start. The figures are of the "
            "lower speed."
        )
    for case, timing in zip(bundle.cases, timings, strict=True):
        if case.status != "ok":
            kept = f" Earlier rounds kept: {timing.rounds}." if timing.rounds else ""
            yield f"{case_name(case)}: {case.status}: {case.reason}.{kept}"
        if timing.flags:
            yield f"{case_name(case)} is flagged: {', '.join(timing.flags)}."


def _disturbances(bundle: Bundle) -> Iterator[str]:
    for case in bundle.cases:
        if left_out := derive(bundle, case).disturbed_rounds:
            yield f"{case_name(case)}: {formatting.count(left_out, 'disturbed round')} left out."


def _rates(bundle: Bundle, timings: Sequence[Timing]) -> Iterator[str]:
    """Of the user's own models."""
    for case, timing in zip(bundle.cases, timings, strict=True):
        if case.workload.startswith(CUSTOM_PREFIX) and timing.seconds:
            figures, samples = derive(bundle, case), (case.batch_size or 1) / timing.seconds
            rates = formatting.throughput(
                samples, figures.tokens_per_second, figures.first_token_seconds
            )
            yield f"{case_name(case)}: {rates}."
