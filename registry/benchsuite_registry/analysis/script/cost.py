"""What a rule says about a part of the budget, and the helpers that rules share."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from benchsuite_registry.analysis.script.budget import Budget
from benchsuite_registry.analysis.script.intervals import Interval
from benchsuite_runner.script_trace import CallSite

Library = Literal["transformers", "lightning", "accelerate", "keras", "tensorflow", "torch"]

# A part is a fault if the run would be a sixth faster without it.
NOTICEABLE = 0.15
# Fewer seconds are too few samples to tell a share.
LEAST_SECONDS = 0.15


@dataclass(frozen=True)
class Cost:
    """`seconds` is what the fix would save.

    A `fault` decides the verdict. A `note` is listed with the findings, and decides nothing.
    An `aside` is ordinary work that a reader of the budget may wonder about.
    """

    code: str
    title: str
    evidence: str
    fix: str
    site: CallSite | None
    seconds: float = 0.0
    kind: Literal["fault", "note", "aside"] = "fault"
    during_start_up: bool = False


def library_of(budget: Budget) -> Library:
    """The library that runs the training loop, in whose terms a fix is given."""
    modules = {frame.module for interval in budget.steady for frame in interval.stack}
    packages = {module.partition(".")[0] for module in modules}
    if "transformers.trainer" in modules:
        return "transformers"
    if any(module.startswith(("lightning.pytorch", "pytorch_lightning")) for module in modules):
        return "lightning"
    if any(module.startswith("keras") and module.endswith(".trainer") for module in modules):
        return "keras"
    if "accelerate" in packages:
        return "accelerate"
    return "tensorflow" if budget.facts.framework == "tensorflow" else "torch"


def seconds_by_line(intervals: Iterable[Interval]) -> list[tuple[CallSite, float]]:
    """Largest first."""
    seconds: dict[CallSite, float] = {}
    for interval in intervals:
        if interval.line:
            site = CallSite(*interval.line)
            seconds[site] = seconds.get(site, 0.0) + interval.seconds
    return sorted(seconds.items(), key=lambda pair: -pair[1])


def busiest_line(intervals: Iterable[Interval]) -> CallSite | None:
    return next((site for site, _ in seconds_by_line(intervals)), None)


def occurrences(intervals: Sequence[Interval]) -> int:
    """The number of steps in which, or after which, it was seen."""
    return len(Counter(interval.step for interval in intervals))
