"""One pair of fresh processes for `ab`, which take turns in short blocks, in random order."""

import contextlib
import math
import random
import statistics
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from benchsuite_runner.errors import BenchsuiteError
from benchsuite_runner.manager.case_worker import CaseWorker
from benchsuite_runner.manager.local_machine import PlannedCase
from benchsuite_runner.manager.schedule import lead_in_steps, pace_of
from benchsuite_runner.manager.tasks import EnvironmentMode
from benchsuite_runner.manager.worker_process import Worker, answer_of
from benchsuite_runner.protocol import (
    CaseMeasured,
    Event,
    Failed,
    Progress,
    ScriptStepped,
    ScriptTask,
    StepDescribed,
    Turn,
)
from benchsuite_runner.schema.evidence import PairTimes

_Answer = TypeVar("_Answer", bound=Event)

# For each side. Longer would not help: what remains is the difference between processes.
_TIMED_SECONDS = 1.3
_SCRIPT_BLOCK_SECONDS = 0.1
_LEAST_BLOCKS = 2
_MOST_GROWTH = 8


class OutOfTimeError(BenchsuiteError):
    pass


@dataclass
class AbSide:
    """`variables` are added to its environment, and can name its interpreter."""

    letter: str
    work: PlannedCase | ScriptTask
    variables: dict[str, str]
    working_folder: Path | None = None
    mode: EnvironmentMode = "user"
    described: StepDescribed | None = None


@dataclass
class PairTimer:
    """`script_seconds` is the longest that a pair of scripts takes turns; None is to their end."""

    sides: Sequence[AbSide]
    scratch: Path
    script_seconds: float | None
    deadline: float = math.inf
    rng: random.Random = field(default_factory=random.Random)

    def time_pair(self) -> PairTimes:
        with contextlib.ExitStack() as stack:
            if isinstance(self.sides[0].work, PlannedCase):
                return self._time_cases(stack)
            return self._time_scripts(stack)

    def _time_cases(self, stack: contextlib.ExitStack) -> PairTimes:
        workers, latest = {}, dict[int, CaseMeasured]()
        for n in self._order():
            side = self.sides[n]
            assert isinstance(side.work, PlannedCase)
            timing = {side.work: pace_of(side.work).first_turn}
            workers[n] = stack.enter_context(
                CaseWorker(timing, self.scratch, side.mode, side.variables, side.working_folder)
            )
        for n, worker in workers.items():
            self._checked(n, Progress, worker.wait_until_ready(self._seconds_left))

        def take(n: int, turn: Turn, kind: type[_Answer], expected: float = 0.0) -> _Answer:
            answer = workers[n].take_turn(workers[n].cases[0], turn, self._seconds_left, expected)
            return self._checked(n, kind, answer)

        def step_seconds(n: int, last: bool) -> float:
            block = latest[n].times.blocks[-1]
            turn = Turn(lead_in_steps=lead_in_steps(workers[n].cases[0], block), last=last)
            latest[n] = take(n, turn, CaseMeasured, block[1])
            steps, seconds = latest[n].times.blocks[-1]
            return seconds / steps / (latest[n].times.work or 1)

        latest |= {n: take(n, Turn(), CaseMeasured) for n in workers}
        block_seconds = statistics.fmean(each.times.blocks[-1][1] for each in latest.values())
        count = min(max(_LEAST_BLOCKS, round(_TIMED_SECONDS / block_seconds)), 50)
        turns = [{n: step_seconds(n, i == count - 1) for n in self._order()} for i in range(count)]
        for n, side in enumerate(self.sides):
            side.described = side.described or take(n, Turn(describe=True), StepDescribed)
        # Neighbouring blocks share their drift, and the median ignores one that was disturbed.
        gain = math.exp(statistics.median(math.log(turn[0] / turn[1]) for turn in turns))
        level = math.sqrt(statistics.median(turn[0] * turn[1] for turn in turns))
        return PairTimes(level * math.sqrt(gain), level / math.sqrt(gain))

    def _time_scripts(self, stack: contextlib.ExitStack) -> PairTimes:
        """Both take the same steps, and all their time counts, so that an occasional checkpoint or
        evaluation is in both figures.
        """
        scripts = {}
        # One after the other, since start-up is timed too.
        for n in self._order():
            scripts[n] = stack.enter_context(_RunningScript(self.sides[n], self.scratch))
            self._checked(n, ScriptStepped, scripts[n].take(None, self._seconds_left))
        a, b = scripts[0], scripts[1]
        start_up = (a.active_seconds, b.active_seconds)
        # A slow start-up is worth a longer stretch of steps.
        enough = min(max(2 * _TIMED_SECONDS, sum(start_up)), self.script_seconds or math.inf)
        blocks: list[tuple[int, float, float]] = []
        steps = 1
        while not (a.has_ended and b.has_ended):
            took = {
                n: self._checked(n, ScriptStepped, scripts[n].take(steps, self._seconds_left))
                for n in self._order()
                if not scripts[n].has_ended
            }
            if any(not (each.steps or each.ended) for each in took.values()):
                blocks = []
            elif len(took) == 2 and took[0].steps == took[1].steps > 0:
                blocks.append((took[0].steps, took[0].seconds, took[1].seconds))
            if slowest := max(
                each.seconds / each.steps if each.steps else 0 for each in took.values()
            ):
                steps = min(math.ceil(_SCRIPT_BLOCK_SECONDS / slowest), _MOST_GROWTH * steps)
            timed = sum(first + second for _, first, second in blocks)
            if (
                self.script_seconds
                and len(blocks) >= _LEAST_BLOCKS
                and (timed > enough or a.has_ended or b.has_ended)
            ):
                break
        for n, side in enumerate(self.sides):
            side.described = side.described or self._checked(
                n, StepDescribed, scripts[n].describe(self._seconds_left)
            )
        if not self.script_seconds or len(blocks) < _LEAST_BLOCKS:
            self.script_seconds = None
            return PairTimes(a.active_seconds, b.active_seconds, whole_run=True)
        count, first, second = map(sum, zip(*blocks, strict=True))
        return PairTimes(first / count, second / count, steps=count, start_up_seconds=start_up)

    def _order(self) -> list[int]:
        return self.rng.sample((0, 1), 2)

    @property
    def _seconds_left(self) -> float:
        return max(self.deadline - time.monotonic(), 0.1)

    def _checked(self, number: int, kind: type[_Answer], answer: Event) -> _Answer:
        if isinstance(answer, Failed):
            if answer.status == "timeout":
                raise OutOfTimeError(f"{self.sides[number].letter} did not answer in time")
            raise BenchsuiteError(f"{self.sides[number].letter} cannot be timed: {answer.reason}")
        assert isinstance(answer, kind)
        return answer


class _RunningScript(Worker):
    """`active_seconds` is its time so far, without the other side's turns."""

    def __init__(self, side: AbSide, scratch: Path) -> None:
        assert not isinstance(side.work, PlannedCase)
        super().__init__(side.work, side.variables, scratch, side.working_folder)
        self.active_seconds, self.has_ended = 0.0, False
        self._step_seconds = 0.0

    def __enter__(self) -> "_RunningScript":
        return self

    def take(self, steps: int | None, timeout_seconds: float) -> Event:
        """Without `steps`, it waits for the end of start-up."""
        began, turn = time.time(), None if steps is None else Turn(steps=steps)
        answer = answer_of([self], turn, timeout_seconds, self._step_seconds * (steps or 0))
        if isinstance(answer, ScriptStepped):
            self.active_seconds += answer.sent_at - began
            self.has_ended = answer.ended
            self._step_seconds = answer.seconds / answer.steps if answer.steps else 0.0
        return answer

    def describe(self, timeout_seconds: float) -> Event:
        return answer_of([self], Turn(describe=True), timeout_seconds)
