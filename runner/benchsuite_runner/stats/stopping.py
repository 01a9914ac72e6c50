"""Which rounds count, and when a case has had enough."""

import statistics
from collections.abc import Sequence

from benchsuite_runner.stats.estimate import Estimate, estimate

DISTURBED_FACTOR = 2.0
MAX_REPEATS = 2
TIGHT_FACTOR = 1.05


def disturbed(figures: Sequence[float]) -> list[bool]:
    """For each round, whether it was slower than twice the case's median."""
    limit = DISTURBED_FACTOR * statistics.median(figures) if figures else 0
    return [figure > limit for figure in figures]


def estimate_rounds(figures: Sequence[float]) -> Estimate:
    marked = zip(figures, disturbed(figures), strict=True)
    return estimate([figure for figure, is_disturbed in marked if not is_disturbed])


def needs_round(figures: Sequence[float], rounds: int, max_rounds: int) -> bool:
    """Whether to rerun: to reach `rounds`, replace a disturbed one or narrow the interval."""
    repeats = min(sum(disturbed(figures)), MAX_REPEATS)
    if len(figures) < rounds + repeats:
        return True
    if len(figures) >= max_rounds + repeats:
        return False
    result = estimate_rounds(figures)
    return result.interval is None or result.interval[1] > TIGHT_FACTOR * result.value
