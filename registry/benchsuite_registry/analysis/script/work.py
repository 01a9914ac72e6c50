"""Sets the recorded operators of a step against the device's measured limits."""

import math
import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

from benchsuite_registry.analysis.roofline import Roofline
from benchsuite_registry.analysis.script.budget import Budget
from benchsuite_registry.analysis.script.intervals import graph_activity, seconds_of
from benchsuite_runner.script_trace import OperatorCall

# An operator inside a model costs a few bare launches, for its module and for autograd.
_LAUNCHES_OF_A_TINY_OPERATOR = 15
_NEGLIGIBLE_WORK = 0.15
_LARGE_LAYER = 0.1


@dataclass(frozen=True)
class TimeShare:
    name: str
    seconds: float


class StepWork:
    def __init__(self, budget: Budget) -> None:
        self._budget, self._facts = budget, budget.facts
        limits = budget.facts.limits
        self.roofline = Roofline(*limits) if limits else None
        self.model_seconds = budget.per_step(budget.model)

    @cached_property
    def calls(self) -> list[OperatorCall]:
        """The model's own, without those that load data or log."""
        return [call for call in self._budget.trace.operators if self._is_arithmetic(call)]

    def _is_arithmetic(self, call: OperatorCall) -> bool:
        if call.stack is None:
            return graph_activity(call) != "data"
        return call.differentiable or self._budget.readings[call.stack].arithmetic

    @cached_property
    def counted(self) -> list[tuple[float, float, float]]:
        """The FLOP and bytes of each operation of one step, if all of them were counted."""
        sized = [call for call in self.calls if call.stack is not None or not call.name]
        return [(c.flop, c.bytes_moved, 0) for c in sized] if self._facts.operators_complete else []

    @cached_property
    def least_seconds(self) -> tuple[float, float] | None:
        """Of the compute-bound operations and of the memory-bound, at the measured limits."""
        return self.roofline.work(self.counted) if self.roofline and self.counted else None

    @property
    def efficiency(self) -> float | None:
        if self.least_seconds is None or not self.model_seconds:
            return None
        return sum(self.least_seconds) / self.model_seconds

    @property
    def kernel_seconds(self) -> float:
        """Of one recorded step."""
        return sum(call.seconds for call in self.calls) / max(self._facts.recorded_steps, 1)

    @property
    def has_tiny_operators(self) -> bool:
        if not (self.roofline and self.calls and self.model_seconds):
            return False
        tiny = _LAUNCHES_OF_A_TINY_OPERATOR * self.roofline.launch_seconds
        if not self._facts.operators_complete:
            return self.kernel_seconds / len(self.calls) < 2 * tiny
        if self.efficiency is None or self.efficiency > _NEGLIGIBLE_WORK:
            return False
        return self.model_seconds / len(self.counted) < tiny

    def top_operators(self) -> list[TimeShare]:
        """Each phase's seconds in the budget, divided as those of the recorded steps were."""
        by_phase: dict[str, list[OperatorCall]] = defaultdict(list)
        for call in self.calls:
            by_phase[self._phase_of(call)].append(call)
        steps = self._budget.steady_steps / max(self._facts.recorded_steps, 1)
        seconds: dict[str, float] = defaultdict(float)
        for phase, calls in by_phase.items():
            sampled = seconds_of(i for i in self._budget.model if phase in (i.activity, "any"))
            # Time between the kernels belongs to no operator.
            scale = min(steps, sampled / (sum(call.seconds for call in calls) or math.inf))
            for call in calls:
                seconds[call.name] += call.seconds * scale
        return _largest(seconds)

    def _phase_of(self, call: OperatorCall) -> str:
        """Only on a CPU does an operator run in the phase that started it."""
        if call.stack is None or self._facts.device != "cpu":
            return "any"
        activity = self._budget.readings[call.stack].activity
        return activity if activity in ("backward", "optimizer") else "forward"

    def top_modules(self) -> list[TimeShare]:
        """Of the forward pass, each without the modules inside it."""
        forward = [i for i in self._budget.model if i.activity == "forward"]
        seconds: dict[str, float] = defaultdict(float)
        for interval in forward:
            if interval.layer:
                seconds[interval.layer] += interval.seconds
        scoped = [c for c in self.calls if "/" in c.scope and graph_activity(c) == "forward"]
        whole = sum(call.seconds for call in scoped)
        for call in scoped if whole else ():
            layer = call.scope.rpartition("/")[0].removeprefix("StatefulPartitionedCall/")
            seconds[layer] += seconds_of(forward) * call.seconds / whole
        # In a deep network no layer is large, so those that differ only in a number are joined.
        if max(seconds.values(), default=0) < _LARGE_LAYER * seconds_of(forward):
            single, seconds = seconds, defaultdict(float)
            for name, took in single.items():
                seconds[re.sub(r"(?<=[._])\d+\b", "*", name)] += took
        return _largest(seconds)


def _largest(seconds: dict[str, float], most: int = 5) -> list[TimeShare]:
    ranked = sorted(seconds.items(), key=lambda pair: -pair[1])
    return [TimeShare(name, took) for name, took in ranked[:most] if took > 0]
