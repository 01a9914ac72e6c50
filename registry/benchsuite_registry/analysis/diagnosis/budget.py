"""The time budget. Every figure of a report is read from it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Literal, get_args

from benchsuite_registry.analysis.diagnosis.activities import read_stack
from benchsuite_registry.analysis.diagnosis.intervals import (
    ONE_TIME_PHASES,
    BudgetPhase,
    Interval,
    intervals_of,
    seconds_of,
)
from benchsuite_registry.analysis.diagnosis.rank_trace import RankTrace
from benchsuite_registry.analysis.diagnosis.sources import Sources

PHASE_TITLES: dict[BudgetPhase, str] = {
    "start_up": "Start-up and first step",
    "data": "Waiting for data",
    "forward": "Forward",
    "backward": "Backward",
    "optimizer": "Optimiser",
    "compiled_step": "Compiled step",
    "device": "Waiting for the GPU",
    "communication": "All-reduce and waiting for ranks",
    "evaluation": "Evaluation",
    "checkpoints": "Checkpoints",
    "logging": "Logging",
    "compilation": "Compiling again",
    "other": "Other",
    "clean_up": "Clean-up after training",
}
_ONLY_IF_SEEN: tuple[BudgetPhase, ...] = (
    "compiled_step",
    "device",
    "communication",
    "compilation",
    "clean_up",
)


Library = Literal["transformers", "lightning", "accelerate", "keras", "tensorflow", "torch"]


class Budget:
    # Less time than the resolution is too few samples to tell a share.
    is_sampled, resolution_seconds = True, 0.15

    def __init__(self, trace: RankTrace, intervals: list[Interval] | None = None) -> None:
        self.trace, self.facts = trace, trace.facts
        self.sources = Sources(trace.sources)
        self.readings = [read_stack(stack) for stack in trace.stacks]
        self.intervals = intervals or intervals_of(trace, self.readings)
        self.total_seconds = seconds_of(self.intervals)
        # What grows with the length of the run.
        self.steady = [i for i in self.intervals if i.phase not in ONE_TIME_PHASES]
        self.steady_seconds = seconds_of(self.steady)

    @cached_property
    def library(self) -> Library:
        """The library that runs the training loop, in whose terms a fix is given."""
        modules = {frame.module for interval in self.steady for frame in interval.stack}
        if "transformers.trainer" in modules:
            return "transformers"
        if any(module.startswith(("lightning.pytorch", "pytorch_lightning")) for module in modules):
            return "lightning"
        if any(module.startswith("keras") and module.endswith(".trainer") for module in modules):
            return "keras"
        if any(module.partition(".")[0] == "accelerate" for module in modules):
            return "accelerate"
        return "tensorflow" if self.facts.framework == "tensorflow" else "torch"

    @cached_property
    def phases(self) -> dict[BudgetPhase, float]:
        seconds: dict[BudgetPhase, float] = defaultdict(float)
        for interval in self.intervals:
            seconds[interval.phase] += interval.seconds
        return {
            phase: seconds[phase]
            for phase in get_args(BudgetPhase)
            if seconds[phase] or phase not in _ONLY_IF_SEEN
        }

    @cached_property
    def model(self) -> list[Interval]:
        """The arithmetic of the steps, without evaluation."""
        return [i for i in self.steady if i.arithmetic and not i.evaluating]

    @cached_property
    def steady_steps(self) -> int:
        first_is_steady = any(i.step == 0 for i in self.steady if self.trace.steps)
        return self.facts.step_count - (0 if first_is_steady else 1)

    def per_step(self, intervals: Iterable[Interval]) -> float | None:
        return seconds_of(intervals) / self.steady_steps if self.steady_steps > 0 else None

    @cached_property
    def during_steps(self) -> list[Interval]:
        last = len(self.trace.steps)
        all_recorded = last == self.facts.step_count
        return [i for i in self.steady if i.step < last or not all_recorded]

    @property
    def step_seconds(self) -> float | None:
        """A mean, with all that happens between the steps."""
        return self.per_step(self.during_steps)

    def share(self, seconds: float) -> float:
        return seconds / self.total_seconds if self.total_seconds else 0.0

    def steady_share(self, seconds: float) -> float:
        return seconds / self.steady_seconds if self.steady_seconds else 0.0

    def is_at_epoch_boundaries(self, intervals: Sequence[Interval]) -> bool:
        steps = self.trace.steps
        boundaries = {number for number, step in enumerate(steps) if step.starts_epoch}
        if not boundaries or 2 * len(boundaries) > len(steps):
            return False
        there = seconds_of(i for i in intervals if i.step in boundaries or i.step == len(steps))
        return there > 0.8 * seconds_of(intervals)
