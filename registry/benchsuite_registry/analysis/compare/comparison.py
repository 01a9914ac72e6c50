"""A comparison: all sides in one order, and each side against the first, job by job."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from benchsuite_registry.analysis import formatting
from benchsuite_registry.analysis.compare.overall import (
    EstimatedRatio,
    OrderReversal,
    SideScore,
    cause_of,
    estimated_ratio,
    timing_pairs,
)
from benchsuite_registry.analysis.compare.pairing import paired_gains
from benchsuite_registry.analysis.compare.sides import Side
from benchsuite_registry.analysis.results.records import Timing
from benchsuite_runner.schema.series import Job
from benchsuite_runner.stats.ratio import Ratio, indicative, paired_ratio, ratio
from benchsuite_runner.suite.workloads import CUSTOM_PREFIX, WORKLOADS

_ORDER = {name: place for place, name in enumerate(WORKLOADS)}
# A job gives another order only where its gap is larger than this.
_CLEAR_GAP = 1.1
_MEASURES = {
    "step": "a time per step",
    "epoch": "an epoch of unknown length",
    "score": "a score",
    "total": "a total",
    "first_call": "one cold call",
}


def job_order(job: Job) -> tuple[Any, ...]:
    place = _ORDER.get(job.workload, len(_ORDER))
    return place, job.workload, job.framework != "torch", job.batch_size or 0


def ratio_of(a: Timing, b: Timing) -> Ratio:
    if gains := paired_gains(a, b):
        return paired_ratio(gains)
    if not (a.is_measured and b.is_measured):
        return indicative(a.estimate, b.estimate)
    if a.run_id == b.run_id:
        return ratio(a.estimate, b.estimate)
    return ratio(a.estimate_across_runs, b.estimate_across_runs)


def why_not_comparable(a: Timing, b: Timing) -> str | None:
    """Why two timings of a job cannot be compared, or None if they can."""
    for timing in (a, b):
        if timing.log_mean is None:
            return "no usable figure" if timing.status == "ok" else f"status {timing.status}"
    if a.workload_digest != b.workload_digest and not (a.is_current and b.is_current):
        return "the workload's definition differs (workload_digest)"
    if a.measure != b.measure:
        return f"{_MEASURES[a.measure or '']} against {_MEASURES[b.measure or '']}"
    return None


@dataclass(frozen=True)
class ComparisonRow:
    side: Side
    a: Timing
    b: Timing
    ratio: Ratio

    @property
    def job(self) -> Job:
        same = self.a.framework == self.b.framework
        return self.a.job if same else self.a.job._replace(framework=None)


@dataclass(frozen=True)
class NotShared:
    side: Side
    job: Job
    reason: str


@dataclass(frozen=True)
class SideEstimate:
    """A side against the first, from their speed scores."""

    side: Side
    ratio: EstimatedRatio


@dataclass(frozen=True)
class Comparison:
    """`overall` is fastest first. `problems` are the messages for names that meant nothing."""

    sides: Sequence[Side]
    rows: list[ComparisonRow]
    not_shared: list[NotShared]
    warnings: list[str]
    overall: Sequence[SideScore] = ()
    problems: Sequence[str] = ()

    @property
    def estimates(self) -> list[SideEstimate]:
        """For the sides that share no job with the first, and for models of device."""
        first, *others = self.sides
        scores = {id(each.side): each.known for each in self.overall}
        return [
            SideEstimate(side, estimated_ratio(a, b))
            for side in others
            if first.is_model or side.is_model or not self.rows_of(side)
            if (a := scores.get(id(first))) and (b := scores.get(id(side)))
        ]

    def reversals(self) -> Iterator[OrderReversal]:
        for faster, slower, a, b in timing_pairs(self.overall):
            assert faster.score and slower.score
            if faster.score.speed > slower.score.speed and not why_not_comparable(a, b):
                found = ratio_of(a, b)
                if found.speedup > _CLEAR_GAP and found.verdict in ("faster", "indicative"):
                    yield OrderReversal(faster, slower, a, cause_of(faster.score, a))

    def with_readable_names(self) -> "Comparison":
        """Each side is named by its label or its hardware, and not by what was typed for it."""
        titles = {id(each.side): each.title for each in self.overall}
        taken = [*titles.values(), *map(_labelled, self.sides)]

        def name(side: Side) -> str:
            label = _labelled(side)
            return label if label and taken.count(label) == 1 else titles.get(id(side), side.title)

        renamed = {id(side): replace(side, name=name(side)) for side in self.sides}
        overall = [each._replace(side=renamed[id(each.side)]) for each in self.overall]
        return replace(compare([renamed[id(side)] for side in self.sides]), overall=overall)

    def rows_of(self, side: Side) -> list[ComparisonRow]:
        return [row for row in self.rows if row.side is side]

    def caveats(self) -> list[str]:
        """Each caveat, with the names of the sides that have it."""
        notes = []
        if any(side.machine.origin == "reported" and side.timings for side in self.sides):
            notes.append(formatting.REPORTED_NOTE)
        for caveat in dict.fromkeys(caveat for side in self.sides for caveat in side.caveats):
            holders = [side.name for side in self.sides if caveat in side.caveats]
            notes.append(f"{', '.join(holders)}: {caveat}")
        return notes

    def to_json(self) -> dict[str, Any]:
        first = self.sides[0].name
        return {
            "overall": [each.to_json() for each in self.overall],
            "sides": [side.describe() for side in self.sides],
            "rows": [
                {
                    **row.job._asdict(),
                    "a": first,
                    "b": row.side.name,
                    "a_case": row.a.describe(),
                    "b_case": row.b.describe(),
                    **row.ratio.to_json(),
                    "rounds_needed": row.ratio.needed,
                }
                for row in self.rows
            ],
            "not_shared": [
                {**item.job._asdict(), "a": first, "b": item.side.name, "reason": item.reason}
                for item in self.not_shared
            ],
            "estimates": [
                {"a": first, "b": each.side.name, **each.ratio._asdict()} for each in self.estimates
            ],
            "warnings": self.warnings,
            "problems": list(self.problems),
        }


def _labelled(side: Side) -> str | None:
    """Such as `laptop, cuda:1, fp16`."""
    asked = dict(side.asked)
    if "device_index" in asked:
        asked["device"] = f"{asked['device']}:{asked.pop('device_index')}"
    words = (f"threads={v}" if key == "threads" else v for key, v in sorted(asked.items()))
    return side.machine.label and ", ".join([side.machine.label, *words])


def compare(sides: Sequence[Side]) -> Comparison:
    first, *others = sides
    rows, not_shared = [], []
    for other in others:
        for job, a, b in _pairs(first, other):
            if a is None or b is None:
                only = other if a is None else first
                not_shared.append(NotShared(other, job, f"only {only.name} has it"))
            elif not _is_edited_model(a, b) and (reason := why_not_comparable(a, b)):
                not_shared.append(NotShared(other, job, reason))
            else:
                rows.append(ComparisonRow(other, a, b, ratio_of(a, b)))
    warnings = (text for row in rows for text in _warnings(first, row))
    return Comparison(sides, rows, not_shared, list(dict.fromkeys(warnings)))


def _is_edited_model(a: Timing, b: Timing) -> bool:
    """The user's own model on one machine, before and after a change of its file."""
    both_timed = all(t.is_measured and t.log_mean is not None for t in (a, b))
    is_own_model = a.workload.startswith(CUSTOM_PREFIX) and a.machine_id == b.machine_id
    return both_timed and is_own_model and a.workload_digest != b.workload_digest


def _pairs(a: Side, b: Side) -> Iterator[tuple[Job, Timing | None, Timing | None]]:
    named = a.asked.get("framework"), b.asked.get("framework")
    across_frameworks = None not in named and named[0] != named[1]

    def by_job(side: Side) -> dict[Job, Timing]:
        return {
            timing.job._replace(framework=None) if across_frameworks else timing.job: timing
            for timing in side.timings
        }

    first, second = by_job(a), by_job(b)
    for job in sorted(first.keys() | second.keys(), key=job_order):
        yield job, first.get(job), second.get(job)


def _warnings(first: Side, row: ComparisonRow) -> Iterator[str]:
    versions = [(t.framework_version or "not stated").split("+")[0] for t in (row.a, row.b)]
    if row.a.framework == row.b.framework and versions[0] != versions[1]:
        yield (
            f"{row.a.framework} versions differ: {versions[0]} on {first.name}, "
            f"{versions[1]} on {row.side.name}."
        )
    for name, values in formatting.setup_changes(row.a, row.b).items():
        if name.isupper() and row.a.is_measured and row.b.is_measured:
            a, b = (value or "not set" for value in values)
            yield f"{name} differs: {a} on {first.name}, {b} on {row.side.name}."
    if _is_edited_model(row.a, row.b):
        yield (
            f"The file of {row.a.workload} differs between {first.name} and {row.side.name}. "
            "`benchsuite ab` times two versions in turns, which is more exact."
        )
    for side, timing in ((first, row.a), (row.side, row.b)):
        if timing.busy:
            yield f"{side.name} was busy with other work, so its times may be too long."
        if timing.flags:
            yield f"{timing.workload} on {side.name} is flagged: {', '.join(timing.flags)}."
        if timing.basis == "first_epoch":
            yield f"{timing.workload} on {side.name} is one first epoch, warm-up included."
