"""A watched script's time, as start-up, first step, epoch boundaries and steady state."""

import statistics
from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from benchsuite_runner.protocol import ScriptTrace


class ScriptStep(NamedTuple):
    seconds: float
    waited: float
    shape: str | None
    kind: str


@dataclass(frozen=True)
class Timeline:
    start_up_seconds: float
    first_step_seconds: float
    steps: list[ScriptStep]
    total_seconds: float

    def of_kind(self, kind: str) -> list[ScriptStep]:
        return [step for step in self.steps if step.kind == kind]

    @property
    def steady(self) -> list[ScriptStep]:
        """With one step an epoch, as in full-batch training, every step follows a boundary."""
        return self.of_kind("plain") or self.of_kind("boundary")

    @property
    def step_seconds(self) -> float:
        return statistics.median(step.seconds for step in self.steady)

    @property
    def boundary_seconds(self) -> list[float]:
        """What each boundary added to the step after it."""
        usual = self.step_seconds
        return [max(step.seconds - usual, 0) for step in self.of_kind("boundary")]

    @property
    def waited_seconds(self) -> float:
        return sum(step.waited for step in self.steady)

    @property
    def steady_seconds(self) -> float:
        return sum(step.seconds for step in self.steady)

    def by_shape(self) -> dict[str | None, list[float]]:
        shapes = defaultdict(list)
        for step in self.steady:
            shapes[step.shape].append(step.seconds - step.waited)
        return shapes


def timeline_of(watch: ScriptTrace) -> Timeline | None:
    """None unless at least one steady step was seen."""
    if not watch.steps:
        return None
    ends = [end for end, *_ in watch.steps]
    steps = [
        ScriptStep(end - before, waited, shape, kind)
        for before, (end, waited, shape, kind) in zip(ends, watch.steps[1:], strict=False)
    ]
    began = min(watch.work_began or 0, ends[0])
    timeline = Timeline(began, ends[0] - began, steps, watch.ended)
    return timeline if timeline.steady else None
