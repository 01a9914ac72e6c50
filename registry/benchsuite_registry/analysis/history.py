"""One host over time: what each change of driver or framework did to its speed."""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from benchsuite_registry.analysis.comparison import job_order
from benchsuite_registry.analysis.records import Run, Timing
from benchsuite_runner.stats.estimate import estimate
from benchsuite_runner.stats.ratio import Ratio, ratio


@dataclass(frozen=True)
class Change:
    """What an update did to one case. `run` is the first after it; the verdict is of after."""

    run: Run
    what: str
    before: Timing
    after: Timing
    ratio: Ratio

    @property
    def may_be_drift(self) -> bool:
        """One run on a side cannot tell an update from a machine's good or bad hour."""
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
            "speedup": self.ratio.speedup,
            "low": self.ratio.low,
            "high": self.ratio.high,
            "verdict": self.ratio.verdict,
        }


@dataclass(frozen=True)
class History:
    """`pooled` holds the cases that several runs share."""

    runs: Sequence[Run]
    pooled: list[Timing]
    changes: list[Change]

    def to_json(self) -> dict[str, Any]:
        return {
            "host_id": self.runs[-1].host_id,
            "runs": [
                {**run._asdict(), "started_at": run.started_at and run.started_at.isoformat()}
                for run in self.runs
            ],
            "pooled": [timing.describe() for timing in self.pooled],
            "changes": [change.to_json() for change in self.changes],
        }


def history(runs: Sequence[Run], timings: Sequence[Timing]) -> History:
    """`runs` are one host's, oldest first, and `timings` are run by run."""
    place = {run.run_id: number for number, run in enumerate(runs)}
    series: dict[tuple[Any, ...], list[Timing]] = defaultdict(list)
    for timing in timings:
        if timing.group in place and timing.is_measured and timing.log_mean is not None:
            series[timing.machine_id, timing.case].append(timing)

    def run_of(timing: Timing) -> Run:
        return runs[place[timing.group or ""]]

    def software(timing: Timing) -> dict[str, str | None]:
        """Only what the case uses: a new driver is nothing to the CPU."""
        run = run_of(timing)
        driver = run.driver_version if timing.device != "cpu" else None
        return {str(timing.framework): timing.newest_version, "driver": driver, "image": run.image}

    found = []
    for each in series.values():
        each.sort(key=lambda timing: place[timing.group or ""])
        periods = [list(group) for _, group in itertools.groupby(each, software)]
        for before, after in itertools.pairwise(periods):
            old, new = software(before[0]), software(after[0])
            what = [f"{k} {old[k] or 'none'} → {new[k] or 'none'}" for k in new if old[k] != new[k]]
            sides = _pooled(before), _pooled(after)
            compared = ratio(sides[0].estimate, sides[1].estimate)
            found.append(Change(run_of(after[0]), ", ".join(what), *sides, compared))
    found.sort(key=lambda c: (place[c.run.run_id], c.what, job_order(c.after.job)))
    pooled = [_pooled(each) for each in series.values() if len(each) > 1]
    return History(runs, sorted(pooled, key=lambda timing: job_order(timing.job)), found)


def _pooled(timings: Sequence[Timing]) -> Timing:
    if len(timings) == 1:
        return timings[0]
    pooled = estimate([timing.estimate.value for timing in timings])
    return timings[0]._replace(
        runs=pooled.count, samples=pooled.count, log_mean=pooled.log_mean, log_sd=pooled.log_sd
    )
