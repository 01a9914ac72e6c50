"""An estimate and its 95% interval, from independent figures: one a round, or one a run."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from benchsuite_runner.stats.t_distribution import t_factor

_MAX_LOG_MARGIN = 50.0
_ASSUMED_DRIFT = 0.6
_DRIFT_SHARE = 0.5
# Other guests change a virtual CPU's speed for many minutes at a time, which one run cannot show.
# Separate runs on shared virtual machines scatter by about this much, or more.
_VIRTUAL_CPU_DRIFT = 0.09
# With one degree, a second run that is 3% off would widen the interval to 20%.
_LEAST_DEGREES = 2


@dataclass(frozen=True)
class Estimate:
    """The count, mean and standard deviation of the figures' logarithms.

    `pooled_degrees` replaces the usual degrees of freedom, where runs were pooled. `drift_share` is
    the part of the figures' variance that more of them would not average out. `least_drift` is
    a deviation that stands in for that part where it is larger.
    """

    count: int
    log_mean: float
    log_sd: float | None
    pooled_degrees: float | None = None
    drift_share: float = 0.0
    least_drift: float = 0.0

    @property
    def degrees(self) -> float:
        return self.pooled_degrees or self.count - 1

    @property
    def value(self) -> float:
        return math.exp(self.log_mean)

    @property
    def interval(self) -> tuple[float, float] | None:
        margin = self.log_margin()
        return None if margin is None else around(self.log_mean, margin)

    def log_margin(self, level: float = 0.95) -> float | None:
        if self.log_sd is None:
            return None
        return t_factor(self.degrees, level) * math.sqrt(self.variance_of_mean)

    @property
    def variance_of_mean(self) -> float:
        variance = (self.log_sd or 0) ** 2
        return variance / self.count + max(variance * self.drift_share, self.least_drift**2)

    def with_drift(self, *, on_virtual_cpu: bool) -> "Estimate":
        """For a run whose blocks were spread out, as an estimate of the machine at another time.

        Spreading averages out fast noise. What is left between rounds is mostly slow drift, which
        goes on between runs.
        """
        least = _VIRTUAL_CPU_DRIFT if on_virtual_cpu else 0.0
        return replace(self, drift_share=_DRIFT_SHARE, least_drift=least)

    def scaled(self, factor: float) -> "Estimate":
        return replace(self, log_mean=self.log_mean + math.log(factor))


def around(log_centre: float, log_margin: float) -> tuple[float, float]:
    margin = min(log_margin, _MAX_LOG_MARGIN)
    return math.exp(log_centre - margin), math.exp(log_centre + margin)


def estimate(figures: Sequence[float]) -> Estimate:
    logs = [math.log(figure) for figure in figures]
    mean = math.fsum(logs) / len(logs)
    if len(logs) == 1:
        return Estimate(1, mean, None)
    variance = math.fsum((log - mean) ** 2 for log in logs) / (len(logs) - 1)
    return Estimate(len(logs), mean, math.sqrt(variance))


def pooled_runs(runs: Sequence[Estimate]) -> Estimate:
    """Two levels: rounds within runs. Each run counts once.

    What the rounds' scatter explains of the runs' scatter is known well. The rest, the drift
    between runs, rests on the few runs. The degrees of freedom lie between those of the two.
    tests/runner/test_coverage.py checks the constants.
    """
    between = estimate([run.value for run in runs])
    known = [(run.count - 1, run.log_sd**2) for run in runs if run.log_sd is not None]
    if len(runs) == 1 or not known or between.log_sd is None:
        return runs[0] if len(runs) == 1 else between
    degrees = sum(count for count, _ in known)
    of_a_round = math.fsum(count * variance for count, variance in known) / degrees
    explained = of_a_round * math.fsum(1 / run.count for run in runs) / len(runs)
    # Two runs can agree by chance, so some drift is assumed until more runs rule it out.
    variance = max(between.log_sd**2, explained * (1 + _ASSUMED_DRIFT / between.degrees))
    weight = math.sqrt(max(1 - explained / between.log_sd**2, 0)) if between.log_sd else 0.0
    joined = 1 / (weight / between.degrees + (1 - weight) / degrees)
    return Estimate(len(runs), between.log_mean, math.sqrt(variance), max(joined, _LEAST_DEGREES))
