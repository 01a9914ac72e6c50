"""Whether a ratio shows a slowdown past a threshold, for `--fail-if-slower`."""

from typing import Literal

from benchsuite_runner.stats.ratio import Ratio

GateResult = Literal["slower", "passed", "unsettled"]


def gate(ratio: Ratio, percent: float) -> GateResult | None:
    """As for a verdict, a slowdown must be both certain and large. None without an interval."""
    if ratio.low is None or ratio.high is None:
        return None
    least_speedup = 1 / (1 + percent / 100)
    if ratio.high < 1 and ratio.speedup < least_speedup:
        return "slower"
    return "passed" if ratio.low >= least_speedup else "unsettled"
