"""When `ab` may stop early.

Looking at a 95% interval after every pair would sooner or later find a difference that is not
there. So there are at most ten looks, each with a 99.5% interval: by Bonferroni's inequality, the
chance that any of them misses the true ratio is at most 5%.
"""

import math
from collections.abc import Sequence

from benchsuite_runner.stats.estimate import estimate
from benchsuite_runner.stats.ratio import MIN_RATIO, Ratio, paired_ratio, verdict_of

LOOKS = (4, 5, 6, 8, 10, 13, 17, 24, 40, 80)
MOST_PAIRS = 200
_LEVEL = 1 - 0.05 / len(LOOKS)
# Stopping when the answer looks clear costs coverage. This level gives 95% in simulations.
_REPORTED_LEVEL = 0.965


def ratio_of_pairs(gains: Sequence[float], gate_percent: float | None = None) -> Ratio:
    """`gains` has one ratio for each pair of processes."""
    return paired_ratio(estimate(gains), _least_ratio(gate_percent), _REPORTED_LEVEL)


def is_settled(gains: Sequence[float], gate_percent: float | None = None) -> bool:
    """With a gate, the question is on which side of its threshold the ratio lies."""
    if len(gains) not in LOOKS:
        return False
    pooled = estimate(gains)
    margin = pooled.log_margin(_LEVEL) or 0.0
    if gate_percent is None:
        return verdict_of(pooled.log_mean, margin) != "inconclusive"
    return abs(pooled.log_mean + math.log1p(gate_percent / 100)) > margin


def _least_ratio(gate_percent: float | None) -> float:
    """A gate for less than the usual 5% makes smaller differences count."""
    return MIN_RATIO if gate_percent is None else min(MIN_RATIO, 1 + gate_percent / 100)
