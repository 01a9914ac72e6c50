"""The ratio of two results that took turns in the same runs, from which drift cancels."""

import math

from benchsuite_registry.analysis.results.records import Timing
from benchsuite_runner.stats.estimate import Estimate, estimate, pooled_runs


def paired_gains(a: Timing, b: Timing) -> Estimate | None:
    """a's time ÷ b's, round by round. None unless every round of each has one of the other."""
    runs_a, runs_b = a.members or [a], b.members or [b]
    if [(t.run_id, t.turn_groups) for t in runs_a] != [(t.run_id, t.turn_groups) for t in runs_b]:
        return None
    runs = []
    for one, other in zip(runs_a, runs_b, strict=True):
        if not (one.log_residuals and other.log_residuals):
            return None
        centre = one.estimate.log_mean - other.estimate.log_mean
        pairs = zip(one.log_residuals, other.log_residuals, strict=True)
        spread = estimate([math.exp(first - second) for first, second in pairs])
        runs.append(Estimate(spread.count, centre, spread.log_sd))
    return pooled_runs(runs)
