"""The one layout of a comparison, for the terminal, the reports and the app."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from benchsuite_registry.analysis import formatting
from benchsuite_registry.analysis.compare.comparison import (
    Comparison,
    job_order,
    why_not_comparable,
)
from benchsuite_registry.analysis.compare.ranking import scores
from benchsuite_registry.analysis.explain.reasons import reasons
from benchsuite_registry.analysis.results.pooling import grouped
from benchsuite_registry.analysis.results.records import Timing
from benchsuite_runner.schema.series import Job

_LISTED_JOBS = 4


class Table(NamedTuple):
    """The title and headers are benchsuite's own words. Any cell may be a user's.

    The cells of a `prose` table are sentences, which a terminal wraps and does not align.
    """

    title: str
    headers: Sequence[str]
    rows: Sequence[Sequence[object]]
    prose: bool = False


def sides(comparison: Comparison) -> Table:
    rows = [
        (
            comparison.letter(side),
            side.machine.title,
            f"{side.how}; {formatting.provenance(side.machine)}"
            + (f". Left out: {'; '.join(side.left_out)}" if side.left_out else ""),
        )
        for side in comparison.sides
    ]
    return Table("Machines", ("Side", "Machine", "Results"), rows, prose=True)


def by_job(comparison: Comparison) -> dict[Job, dict[str, Timing]]:
    """Each job that has a figure, and each side's timing of it, by letter."""
    found: dict[Job, dict[str, Timing]] = {}
    for side in comparison.sides:
        for timing in side.timings:
            if timing.log_mean is not None:
                found.setdefault(timing.job, {})[comparison.letter(side)] = timing
    return {job: found[job] for job in sorted(found, key=lambda j: (-len(found[j]), job_order(j)))}


def chartable(comparison: Comparison) -> dict[Job, dict[str, Timing]]:
    """The jobs that several sides have, as the same measure of the same work."""
    return {
        job: have
        for job, have in by_job(comparison).items()
        if len(have) > 1 and all(timing.seconds for timing in have.values())
        if not any(why_not_comparable(*pair) for pair in pairwise(have.values()))
    }


def times(comparison: Comparison) -> Table:
    letters = [comparison.letter(side) for side in comparison.sides]
    rows = [
        (
            formatting.job_name(job),
            *(formatting.with_spread(have[x]) if x in have else "not run" for x in letters),
        )
        for job, have in by_job(comparison).items()
    ]
    return Table("Times", ("Job", *letters), rows)


def speedups(comparison: Comparison) -> Iterator[Table]:
    """One table for each further side that shares a job with the first."""
    for side in comparison.sides[1:]:
        letter = comparison.letter(side)
        headers = ("Job", "A", letter, f"{letter}'s speed-up", f"{letter} is")
        rows = [
            (
                formatting.job_name(row.job),
                formatting.with_spread(row.a),
                formatting.with_spread(row.b),
                formatting.speedup(row.ratio),
                formatting.verdict(row.ratio, row.a, row.b),
            )
            for row in comparison.rows_of(side)
        ]
        yield Table(f"{letter} against A", headers, rows)


def estimates(comparison: Comparison) -> Table:
    rows = []
    for each in comparison.estimates:
        ratio = each.ratio
        rests_on = "linked through" if ratio.basis == "linked" else "from"
        rows.append(
            (
                f"Estimate for {comparison.letter(each.side)}",
                f"about {formatting.rough(ratio.speedup)}× A's training speed "
                f"(90% interval: {formatting.speed_range(ratio.low, ratio.high)})",
                f"Estimated, {rests_on} {' and '.join(ratio.via)}.",
            )
        )
    return Table("Estimates", ("Side", "Speed", "Basis"), rows, prose=True)


def overall(comparison: Comparison) -> Table:
    found = scores([side.timings for side in comparison.sides])
    jobs = ", ".join(map(formatting.job_name, found.jobs))
    rows = [
        (comparison.letter(side), formatting.times(speed / found.speeds[0]), "" if n else jobs)
        for n, (side, speed) in enumerate(zip(comparison.sides, found.speeds, strict=False))
    ]
    return Table("Overall", ("Side", "Speed against A", "Geometric mean over"), rows)


def why(comparison: Comparison) -> Table:
    rows = [
        (formatting.job_name(r.job) if r.job else "In general", r.text) for r in reasons(comparison)
    ]
    return Table("Why", ("Job", "What the figures show"), rows)


def notes(comparison: Comparison) -> Table:
    texts = [
        f"A and {comparison.letter(side)} share no job that can be compared."
        for side in comparison.sides[1:]
        if not comparison.rows_of(side)
    ]
    # A model of GPU has a few jobs of each public table, whose names would say little.
    first = comparison.sides[0]
    not_shared = [item for item in comparison.not_shared if not (first.card or item.side.card)]
    for items in grouped(not_shared, lambda item: (id(item.side), item.reason)):
        jobs = ", ".join(formatting.job_name(item.job) for item in items[:_LISTED_JOBS])
        more = f" and {len(items) - _LISTED_JOBS} more" if len(items) > _LISTED_JOBS else ""
        letter = comparison.letter(items[0].side)
        texts.append(f"Not shared by A and {letter} ({items[0].reason}): {jobs}{more}.")
    return Table("Notes", ("Note",), [(text,) for text in texts + comparison.notes()], prose=True)


def layout(comparison: Comparison, *, details: bool) -> list[Table]:
    """A comparison's tables, in order, for the terminal and for the reports."""
    extra = [overall(comparison), times(comparison), why(comparison)] if details else []
    found = [sides(comparison), estimates(comparison), *speedups(comparison), *extra]
    found.append(notes(comparison))
    return [table for table in found if table.rows]
