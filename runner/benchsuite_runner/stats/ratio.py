"""The ratio of two estimates, with its interval and verdict."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

from benchsuite_runner.stats.estimate import Estimate, around
from benchsuite_runner.stats.t_distribution import t_factor

MIN_RATIO = 1.05  # Smaller differences count as equivalent.
_CANDIDATE_COUNTS = (*range(3, 10), *range(10, 50, 5), *range(50, 201, 25))

Verdict = Literal["faster", "slower", "equivalent", "inconclusive", "indicative"]


@dataclass(frozen=True)
class Ratio:
    """a's time ÷ b's. The verdict is about b. `needed` is the sample size that may settle it."""

    speedup: float
    low: float | None
    high: float | None
    verdict: Verdict
    needed: int | None = None

    def to_json(self) -> dict[str, object]:
        return {name: getattr(self, name) for name in ("speedup", "low", "high", "verdict")}


def indicative(a: Estimate, b: Estimate) -> Ratio:
    """A ratio with a reported side, whose error nobody measured."""
    return Ratio(a.value / b.value, None, None, "indicative")


def ratio(a: Estimate, b: Estimate) -> Ratio:
    difference = a.log_mean - b.log_mean
    if a.log_sd is None or b.log_sd is None:
        return Ratio(math.exp(difference), None, None, "inconclusive")
    margin = _welch_margin(a, b)
    verdict = verdict_of(difference, margin)
    needed = None
    if verdict == "inconclusive":
        needed = _count_to_settle(difference, lambda n: _welch_margin(_grown(a, n), _grown(b, n)))
    return Ratio(math.exp(difference), *around(difference, margin), verdict, needed)


def paired_ratio(gains: Estimate, least_ratio: float = MIN_RATIO, level: float = 0.95) -> Ratio:
    """From the ratios of rounds or processes in which the two sides took turns."""
    if (margin := gains.log_margin(level)) is None:
        return Ratio(gains.value, None, None, "inconclusive")
    verdict, needed = verdict_of(gains.log_mean, margin, least_ratio), None
    if verdict == "inconclusive":
        needed = _count_to_settle(gains.log_mean, lambda n: _grown(gains, n).log_margin(level) or 0)
    return Ratio(gains.value, *around(gains.log_mean, margin), verdict, needed)


def verdict_of(difference: float, margin: float, least_ratio: float = MIN_RATIO) -> Verdict:
    if abs(difference) > max(margin, math.log(least_ratio)):
        return "faster" if difference > 0 else "slower"
    return "equivalent" if abs(difference) + margin <= math.log(least_ratio) else "inconclusive"


def _grown(sample: Estimate, count: int) -> Estimate:
    if count <= sample.count:
        return sample
    return replace(sample, count=count, pooled_degrees=max(sample.degrees, count - 1))


def _count_to_settle(difference: float, margin_with: Callable[[int], float]) -> int | None:
    settled = (
        n for n in _CANDIDATE_COUNTS if verdict_of(difference, margin_with(n)) != "inconclusive"
    )
    return next(settled, None)


def _welch_margin(a: Estimate, b: Estimate) -> float:
    part_a, part_b = a.variance_of_mean, b.variance_of_mean
    if part_a + part_b < 1e-30:
        return 0.0
    degrees = (part_a + part_b) ** 2 / (part_a**2 / a.degrees + part_b**2 / b.degrees)
    return t_factor(degrees) * math.sqrt(part_a + part_b)
