"""What a report and the app's Compare page say, before it is given any markup."""

from collections.abc import Sequence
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
from benchsuite_registry.analysis.results.records import Timing
from benchsuite_runner.schema.series import Job


class Table(NamedTuple):
    """The title and headers are benchsuite's own words. Any cell may be a user's."""

    title: str
    headers: Sequence[str]
    rows: Sequence[Sequence[object]]


def sides(comparison: Comparison) -> Table:
    rows = [
        (comparison.letter(s), s.machine.title, s.how, formatting.provenance(s.machine))
        for s in comparison.sides
    ]
    return Table("Machines", ("Side", "Machine", "Run as", "Origin"), rows)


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
        if len(have) > 1 and not any(why_not_comparable(*pair) for pair in pairwise(have.values()))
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
    return Table("Who has run which job", ("Job", *letters), rows)


def speedups(comparison: Comparison) -> Table:
    rows: list[Sequence[object]] = [
        (
            comparison.letter(row.side),
            formatting.job_name(row.job),
            formatting.speedup(row.ratio),
            formatting.verdict(row.ratio, row.a, row.b),
        )
        for row in comparison.rows
    ]
    for side in comparison.sides[1:]:
        if not any(row.side is side for row in comparison.rows):
            rows.append((comparison.letter(side), "shares no job with A", "", ""))
    return Table("Against A", ("Side", "Job", "Speed-up (95% interval)", "Verdict"), rows)


def overall(comparison: Comparison) -> Table:
    found = scores([side.timings for side in comparison.sides])
    jobs = ", ".join(map(formatting.job_name, found.jobs))
    rows = [
        (
            comparison.letter(side),
            formatting.times(speed / found.speeds[0]),
            jobs if not number else "",
        )
        for number, (side, speed) in enumerate(zip(comparison.sides, found.speeds, strict=False))
    ]
    return Table("Overall", ("Side", "Speed against A", "Geometric mean over"), rows)


def why(comparison: Comparison) -> Table:
    rows = [(formatting.job_name(reason.row.job), reason.text) for reason in reasons(comparison)]
    return Table("Why", ("Job", "What the figures show"), rows)


def notes(comparison: Comparison) -> Table:
    return Table("Read with care", ("Note",), [(note,) for note in comparison.notes()])


def every_table(comparison: Comparison) -> list[Table]:
    made = (make(comparison) for make in (sides, speedups, overall, times, why, notes))
    return [table for table in made if table.rows]
