"""Machines in order of speed on one job, and over the jobs that they share."""

import math
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from benchsuite_registry.analysis.compare.comparison import job_order, why_not_comparable
from benchsuite_registry.analysis.results.pooling import grouped
from benchsuite_registry.analysis.results.records import Timing
from benchsuite_runner.schema.series import SETUP_FIELDS, WORK_FIELDS, Job
from benchsuite_runner.suite.workloads import WORKLOADS


def ranked(timings: Sequence[Timing], filters: Mapping[str, str | None]) -> list[Timing]:
    """Fastest first. A value that a report does not state passes any filter."""
    kept = [timing for timing in timings if timing.measure in ("step", "epoch")]
    for key, value in filters.items():
        kept = [t for t in kept if value is None or getattr(t, key) in (value, None)]
    # A user's own model may have several definitions. The most common one is ranked.
    kinds = [(t.is_current or t.workload_digest, t.measure) for t in kept]
    usual = statistics.mode(kinds) if kinds else None
    same = (timing for timing, kind in zip(kept, kinds, strict=True) if kind == usual)
    return sorted(same, key=lambda timing: timing.log_mean or 0)


@dataclass(frozen=True)
class Scores:
    """Each machine's geometric mean speed over `jobs`, where the slowest has 1."""

    jobs: list[Job]
    speeds: list[float]


def fills_an_accelerator(job: Job) -> bool:
    workload = WORKLOADS.get(job.workload)
    return workload is not None and job.batch_size in workload.accelerator_batch_sizes


def larger_accelerator_batches(job: Job, timings: Sequence[Timing]) -> list[int]:
    """The batch sizes that would rank these timings' accelerators better than the job's own."""
    workload = WORKLOADS.get(job.workload)
    on_accelerators = any(t.is_measured and t.device != "cpu" for t in timings)
    if workload is None or fills_an_accelerator(job) or not on_accelerators:
        return []
    return [size for size in workload.accelerator_batch_sizes if size > (job.batch_size or 0)]


def scores(machines: Sequence[Sequence[Timing]]) -> Scores:
    """Probes are left out: the other jobs already reflect them, so they would count twice."""
    by_job = [
        {t.job: t for t in timings if t.measure == "step" and not t.rate and not t.flags}
        for timings in machines
    ]
    jobs = [
        job
        for job, first in (by_job[0].items() if by_job else ())
        if all(job in other and not why_not_comparable(first, other[job]) for other in by_job)
    ]
    # Between accelerators, prefer batches that fill them: small ones mostly measure the CPU.
    filling = [job for job in jobs if fills_an_accelerator(job)]
    if all(t.device != "cpu" for each in by_job for t in each.values()):
        jobs = filling or jobs
    if not jobs:
        return Scores([], [])
    means = [statistics.fmean(each[job].estimate.log_mean for job in jobs) for each in by_job]
    return Scores(sorted(jobs, key=job_order), [math.exp(max(means) - mean) for mean in means])


def entries_like(rows: Sequence[Timing], timings: Sequence[Timing]) -> list[list[Timing]]:
    """For each ranked row, every job that its machine ran in the same way."""

    def way(timing: Timing) -> tuple[object, ...]:
        return timing.machine_id, timing.key(*WORK_FIELDS, *SETUP_FIELDS)

    groups = {way(group[0]): group for group in grouped(timings, way)}
    return [groups.get(way(row), []) for row in rows]


def epoch_watt_hours(timing: Timing) -> float | None:
    seconds = timing.epoch_seconds
    return timing.watts * seconds / 3600 if timing.watts and seconds else None
