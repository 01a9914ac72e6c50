"""One host over time: each run's times, and what each change did to its speed."""

import itertools
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

from benchsuite_registry.analysis import formatting
from benchsuite_registry.analysis.compare.comparison import job_order
from benchsuite_registry.analysis.results.pooling import grouped, latest_series, machine_and_case
from benchsuite_registry.analysis.results.records import Run, Timing
from benchsuite_runner.stats.ratio import Ratio, ratio
from benchsuite_runner.suite.workloads import CUSTOM_PREFIX


@dataclass(frozen=True)
class SetupChange:
    """What an update did to one case. `run` is the first run after the update."""

    run: Run
    what: str
    before: Timing
    after: Timing
    ratio: Ratio

    @property
    def may_be_drift(self) -> bool:
        """One run on a side cannot tell an update's effect from the machine's drift."""
        return min(self.before.runs, self.after.runs) < 2

    def to_json(self) -> dict[str, Any]:
        return {
            "may_be_drift": self.may_be_drift,
            "run_id": self.run.run_id,
            "started_at": self.run.started_at and self.run.started_at.isoformat(),
            "change": self.what,
            **self.after.job._asdict(),
            "device": self.after.device,
            "variant": self.after.variant,
            "precision": self.after.precision,
            **self.ratio.to_json(),
        }


@dataclass(frozen=True)
class History:
    """`cases` hold each run's own timing, by its id. All versions of a user's model are one case.

    `pooled` holds each case's latest series, where it has several runs.
    """

    runs: Sequence[Run]
    cases: list[dict[str, Timing]]
    pooled: list[Timing]
    changes: list[SetupChange]

    def to_json(self) -> dict[str, Any]:
        return {
            "host_id": self.runs[-1].host_id,
            "runs": [
                {
                    **run._asdict(),
                    "started_at": run.started_at and run.started_at.isoformat(),
                    "results": [c[run.run_id].describe() for c in self.cases if run.run_id in c],
                }
                for run in self.runs
            ],
            "pooled": [timing.describe() for timing in self.pooled],
            "changes": [change.to_json() for change in self.changes],
        }


def history(runs: Sequence[Run], timings: Sequence[Timing]) -> History:
    """`runs` are one host's, oldest first, and `timings` are run by run."""
    by_id = {run.run_id: run for run in runs}
    timed = [t for t in timings if t.run_id in by_id and t.log_mean is not None]
    timed.sort(key=lambda timing: timing.recency)
    cases = sorted(grouped(timed, _case), key=lambda case: job_order(case[0].job))
    changes = []
    for case in (case for case in cases if case[0].is_measured):
        periods = [list(period) for _, period in itertools.groupby(case, Timing.key)]
        for earlier, later in itertools.pairwise(periods):
            (before,), (after,) = latest_series(earlier), latest_series(later)
            compared = ratio(before.estimate_across_runs, after.estimate_across_runs)
            run = by_id[later[0].run_id]
            changes.append(SetupChange(run, _what_changed(before, after), before, after, compared))
    changes.sort(key=lambda c: (runs.index(c.run), c.what, job_order(c.after.job)))
    pooled = [t for t in latest_series(timed) if t.is_measured and t.runs > 1]
    pooled.sort(key=lambda timing: job_order(timing.job))
    return History(runs, [{t.run_id: t for t in case} for case in cases], pooled, changes)


def _case(timing: Timing) -> Hashable:
    is_users_model = timing.workload.startswith(CUSTOM_PREFIX)
    return machine_and_case(timing) if is_users_model else (timing.machine_id, timing.case)


def _what_changed(before: Timing, after: Timing) -> str:
    changes = [
        f"{name} {old or 'none'} → {new or 'none'}"
        for name, (old, new) in formatting.setup_changes(before, after).items()
    ]
    return ", ".join(["the model"] * (before.workload_digest != after.workload_digest) + changes)
