"""An estimate and its 95% interval, from independent figures: one a round, or one a run."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from benchsuite_runner.stats.t_distribution import t_975

_MAX_LOG_MARGIN = 50.0


@dataclass(frozen=True)
class Estimate:
    """The count, mean and standard deviation of the figures' logarithms."""

    count: int
    log_mean: float
    log_sd: float | None

    @property
    def value(self) -> float:
        return math.exp(self.log_mean)

    @property
    def interval(self) -> tuple[float, float] | None:
        if self.log_sd is None:
            return None
        return around(self.log_mean, t_975(self.count - 1) * self.log_sd / math.sqrt(self.count))

    def scaled(self, factor: float) -> "Estimate":
        return Estimate(self.count, self.log_mean + math.log(factor), self.log_sd)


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
