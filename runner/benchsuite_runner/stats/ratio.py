"""The ratio of two estimates, with its interval and verdict."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from benchsuite_runner.stats.estimate import Estimate, around, estimate
from benchsuite_runner.stats.t_distribution import t_975

_MIN_RATIO = 1.05  # Smaller differences count as equivalent.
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
    margin = _welch_margin(a.log_sd, a.count, b.log_sd, b.count)
    verdict = _verdict(difference, margin)
    needed = None
    if verdict == "inconclusive":
        for count in _CANDIDATE_COUNTS:
            then = _welch_margin(a.log_sd, max(count, a.count), b.log_sd, max(count, b.count))
            if _verdict(difference, then) != "inconclusive":
                needed = count
                break
    return Ratio(math.exp(difference), *around(difference, margin), verdict, needed)


def paired_ratio(gains: Sequence[float]) -> Ratio:
    """From one ratio a round, where each round timed both sides."""
    pooled = estimate(gains)
    if pooled.interval is None:
        return Ratio(pooled.value, None, None, "inconclusive")
    margin = math.log(pooled.interval[1] / pooled.value)
    return Ratio(pooled.value, *pooled.interval, _verdict(pooled.log_mean, margin))


def _welch_margin(sd_a: float, count_a: int, sd_b: float, count_b: int) -> float:
    part_a, part_b = sd_a**2 / count_a, sd_b**2 / count_b
    if part_a + part_b < 1e-30:
        return 0.0
    degrees = (part_a + part_b) ** 2 / (part_a**2 / (count_a - 1) + part_b**2 / (count_b - 1))
    return t_975(degrees) * math.sqrt(part_a + part_b)


def _verdict(difference: float, margin: float) -> Verdict:
    if abs(difference) > max(margin, math.log(_MIN_RATIO)):
        return "faster" if difference > 0 else "slower"
    return "equivalent" if abs(difference) + margin <= math.log(_MIN_RATIO) else "inconclusive"
