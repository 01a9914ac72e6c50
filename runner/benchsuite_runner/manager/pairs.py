"""One pair of fresh processes for `ab`, which take turns in short blocks, in random order."""

import bisect
import contextlib
import itertools
import json
import math
import os
import random
import statistics
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar, cast

from benchsuite_runner.errors import BenchsuiteError
from benchsuite_runner.fingerprint.nvml import gpu_admits_another_process
from benchsuite_runner.manager.case_worker import CaseWorker
from benchsuite_runner.manager.local_machine import PlannedCase
from benchsuite_runner.manager.schedule import lead_in_steps, pace_of
from benchsuite_runner.manager.script_framework import framework_of
from benchsuite_runner.manager.supervisor import may_work_alone
from benchsuite_runner.manager.tasks import EnvironmentMode
from benchsuite_runner.manager.worker_process import Worker, answer_of
from benchsuite_runner.protocol import (
    CaseMeasured,
    Computed,
    Event,
    Failed,
    Progress,
    ScriptStepped,
    ScriptTask,
    StepDescribed,
    Turn,
    Variation,
)
from benchsuite_runner.schema.evidence import PairTimes
from benchsuite_runner.script_spec import ScriptSpec

_Reply = TypeVar("_Reply", bound=Event)
# The steps and the seconds of one block of each side.
_Turns = tuple[tuple[int, float], ...]

# For each side. Longer would not help: what remains is the difference between processes.
_TIMED_SECONDS = 1.3
# A GPU is waited for at the end of a block, which must be rare beside the script's own waits.
_CPU_BLOCK_SECONDS, _GPU_BLOCK_SECONDS, _LEAST_GPU_STEPS = 0.1, 2.0, 4
_LEAST_BLOCKS = 2
_MOST_GROWTH = 8
# In units of `script_seconds`: how long a script that only calls its model may take to train.
_WAIT_FOR_TRAINING = 3
# A second record of a side shows what differs from run to run.
_MOST_RECORDS = 2
_FEW_MODULES = 30
_ALL_STEPS, _EXIT_SECONDS = 10**12, 10.0


class IncompletePairError(BenchsuiteError):
    """The message says why the pair gives no ratio."""


class SideFailedError(BenchsuiteError):
    def __init__(self, letter: str, reason: str) -> None:
        super().__init__(f"{letter} cannot be timed: {reason}")
        self.letter, self.reason = letter, reason


class TooSlowError(BenchsuiteError):
    """A script was stopped at its `most_seconds`."""


class _NotTogetherError(Exception):
    pass


@dataclass
class AbSide:
    """A script, or else `case` in the environment of `spec`. `computed` is of its first runs."""

    letter: str
    spec: ScriptSpec
    case: PlannedCase | None = None
    sets_threads: bool = False
    described: StepDescribed | None = None
    computed: list[Computed] = field(default_factory=list)
    most_seconds: float = math.inf


class _RunningScript(Worker):
    def __init__(
        self, side: AbSide, variables: dict[str, str], scratch: Path, variation: Variation
    ) -> None:
        spec = side.spec
        task = ScriptTask(
            task="script",
            framework=framework_of(spec),
            script=spec,
            trains=bool(side.described and side.described.training),
            variation=variation,
        )
        # TensorFlow would take all of a GPU's memory. The order of a set must not differ.
        wanted = {"TF_FORCE_GPU_ALLOW_GROWTH": "true", "PYTHONHASHSEED": "0"} | variables
        unset = {name: value for name, value in wanted.items() if name not in os.environ}
        super().__init__(task, unset, scratch, spec)
        self.side, self.latest = side, ScriptStepped(0, 0.0, -1, StepDescribed())
        self.blocks: list[tuple[int, float]] = []
        self.start_up_seconds = self.step_seconds = 0.0


@dataclass
class PairTimer:
    """`script_seconds` is the longest that a pair of scripts takes turns; None is to their end.

    `variables` are for scripts, where the user has not set them. The sides run `together` until
    that proves impossible. A script that ends within `finish_seconds` after its turns does so once,
    so that what it prints and writes can be compared.
    """

    sides: Sequence[AbSide]
    scratch: Path
    script_seconds: float | None
    variables: dict[str, str] = field(default_factory=dict)
    deadline: float = math.inf
    rng: random.Random = field(default_factory=random.Random)
    together: bool = True
    # How long a script was seen to run on without training.
    seconds_without_training: float | None = None
    finish_seconds: float = 0.0
    # If `script_seconds` allows it, the first epoch counts as start-up, and the second is timed.
    epoch_steps: int = 0
    # Whether a whole run includes the time that Python takes to exit.
    times_exit: bool = True
    # Saves time where little but the imports comes before the first step.
    starts_together: bool = False
    _has_timed_steps: bool = False

    def time_pair(self) -> PairTimes:
        order = self.rng.sample(self.sides, 2)
        groups = [order] if self.together else [[side] for side in order]
        try:
            return self._time_cases(groups) if order[0].case else self._time_scripts(groups)
        except _NotTogetherError:
            self.together = False
            return self.time_pair()

    def rerun(self, side: AbSide, variation: Variation) -> Computed:
        """Untimed and alone, as far as the side's first record goes."""
        if side.case:
            with self._case_worker(side) as worker:
                self._checked(side.letter, Progress, worker.wait_until_ready(self._seconds_left))
                return self._case_computed(side, worker, variation)
        first, alone = side.computed[0], replace(side, most_seconds=math.inf)
        with (run := _RunningScript(alone, self.variables, self.scratch, variation)):
            self._take(run, None)
            while not (side.spec.function or run.latest.ended):
                if first.ended:
                    self._take(run, _ALL_STEPS)
                elif first.steps and not run.latest.described.training:
                    self._take(run, _MOST_GROWTH)
                else:
                    self._take(run, first.steps or math.ceil(_TIMED_SECONDS / _CPU_BLOCK_SECONDS))
                    break
            return self._script_computed(run)

    def _case_worker(self, side: AbSide) -> CaseWorker:
        assert side.case
        timing = {side.case: pace_of(side.case).first_turn}
        mode: EnvironmentMode = "benchmark" if side.sets_threads else "user"
        return CaseWorker(timing, self.scratch, mode, side.spec)

    def _case_computed(self, side: AbSide, worker: CaseWorker, variation: Variation) -> Computed:
        turn = Turn(report=cast(dict[str, float], variation))
        answer = worker.take_turn(worker.cases[0], turn, self._seconds_left)
        return self._checked(side.letter, Computed, answer)

    def _time_cases(self, groups: list[list[AbSide]]) -> PairTimes:
        seconds: dict[str, list[float]] = {}
        for group in groups:
            with contextlib.ExitStack() as stack:
                seconds |= self._case_blocks(group, stack)
        turns = list(zip(seconds["A"], seconds["B"], strict=False))
        # Neighbouring blocks share their drift, and the median ignores one that was disturbed.
        gain = math.exp(statistics.median(math.log(a / b) for a, b in turns))
        level = math.sqrt(statistics.median(a * b for a, b in turns))
        return PairTimes(level * math.sqrt(gain), level / math.sqrt(gain))

    def _case_blocks(
        self, group: list[AbSide], stack: contextlib.ExitStack
    ) -> dict[str, list[float]]:
        """Each side's seconds a step, in every block."""
        workers, latest = {}, dict[str, CaseMeasured]()
        for side in group:
            assert side.case
            self._check_room(side.case.key.device)
            workers[side.letter] = stack.enter_context(self._case_worker(side))
        for name, worker in workers.items():
            self._checked(name, Progress, worker.wait_until_ready(self._seconds_left))

        def take(name: str, turn: Turn, kind: type[_Reply], expected: float = 0.0) -> _Reply:
            worker = workers[name]
            answer = worker.take_turn(worker.cases[0], turn, self._seconds_left, expected)
            return self._checked(name, kind, answer)

        latest |= {name: take(name, Turn(), CaseMeasured) for name in workers}
        block_seconds = statistics.fmean(each.times.blocks[-1][1] for each in latest.values())
        count = min(max(_LEAST_BLOCKS, round(_TIMED_SECONDS / block_seconds)), 50)
        for number in range(count):
            for name in self.rng.sample(list(workers), len(workers)):
                block = latest[name].times.blocks[-1]
                lead_in = lead_in_steps(workers[name].cases[0], block)
                turn = Turn(lead_in_steps=lead_in, last=number == count - 1)
                latest[name] = take(name, turn, CaseMeasured, block[1])
        for side in group:
            side.described = side.described or take(side.letter, Turn(describe=True), StepDescribed)
            # The suite's workloads are checked against their reference outputs instead.
            if side.case and side.case.workload.kind == "custom" and not side.computed:
                side.computed.append(self._case_computed(side, workers[side.letter], {}))
        return {
            name: [
                took / steps / (each.times.work or 1) for steps, took in each.times.blocks[-count:]
            ]
            for name, each in latest.items()
        }

    def _time_scripts(self, groups: list[list[AbSide]]) -> PairTimes:
        """Both take the same steps, and all their time counts, so that an occasional checkpoint or
        evaluation is in both figures.
        """
        runs: list[_RunningScript] = []
        sizes: dict[int, list[int]] = defaultdict(list)
        for group in groups:
            with contextlib.ExitStack() as stack:
                # Otherwise one after the other, since start-up is timed too.
                for starting in [group] if self.starts_together else [[side] for side in group]:
                    for side in starting:
                        runs.append(_RunningScript(side, self.variables, self.scratch, {}))
                        stack.push(runs[-1])
                    for run in runs[-len(starting) :]:
                        self._take(run, None)
                        self._check_room(run.latest.described.device)
                running = runs[-len(group) :]
                self._take_blocks(running, runs, sizes)
                while any([self._goes_on_to_train(run) for run in running]):  # noqa: C419
                    self._take_blocks(running, runs, sizes)
                self._record(running)
                for run in running if self.times_exit and not self.script_seconds else ():
                    self._time_exit(run)
        a, b = runs = sorted(runs, key=lambda run: run.side.letter)
        (a_imports, a_modules), (b_imports, b_modules) = a.latest.imports, b.latest.imports
        imports = (a_imports, b_imports) if abs(a_modules - b_modules) < _FEW_MODULES else (0, 0)
        if self.script_seconds and len(matched := _matched_blocks(runs)) >= _LEAST_BLOCKS:
            self._has_timed_steps = True
            early = self._first_epoch(matched)
            (steps, first), (other_steps, second) = (_total(matched[early:], n) for n in (0, 1))
            (early_steps, a_early), (_, b_early) = (_total(matched[:early], n) for n in (0, 1))
            start_up = a.start_up_seconds + a_early, b.start_up_seconds + b_early
            return PairTimes(
                first / steps, second / other_steps, False, steps, start_up, imports, early_steps
            )
        if self._has_timed_steps:
            raise IncompletePairError("a script ended sooner than in the other pairs")
        self.script_seconds = None
        if not (a.latest.ended and b.latest.ended):
            return self._time_scripts(groups)
        return PairTimes(
            a.latest.active_seconds, b.latest.active_seconds, True, None, None, imports
        )

    def _first_epoch(self, matched: list[_Turns]) -> int:
        """How many blocks it took, or 0 if the second epoch is not over yet."""
        done = list(itertools.accumulate(turns[0][0] for turns in matched))
        count = bisect.bisect_left(done, self.epoch_steps) + 1
        is_over = count < len(done) and done[-1] - done[count - 1] >= self.epoch_steps
        return count if self.epoch_steps and is_over else 0

    def _record(self, running: list[_RunningScript]) -> None:
        is_short = True
        for run in (run for run in running if len(run.side.computed) < _MOST_RECORDS):
            computed = self._script_computed(run)
            if is_short and not (computed.ended or run.side.computed or run.side.spec.function):
                computed = self._finished(run, computed)
                is_short = computed.ended or computed.failure is not None
            run.side.computed.append(computed)

    def _finished(self, run: _RunningScript, so_far: Computed) -> Computed:
        """Its record at its end, if that comes soon. A failure there does not undo the timing."""
        left = (run.latest.described.run_steps or 0) - sum(steps for steps, _ in run.blocks)
        allowed = min(self.finish_seconds, self._seconds_left)
        if max(left, 1) * run.step_seconds >= allowed:
            return so_far
        answer = answer_of([run], Turn(steps=_ALL_STEPS), allowed)
        if isinstance(answer, Failed) and answer.status == "timeout":
            run.failures.clear()
        elif isinstance(answer, Failed):
            return replace(so_far, failure=answer.reason)
        return self._script_computed(run) if getattr(answer, "ended", False) else so_far

    def _script_computed(self, run: _RunningScript) -> Computed:
        answer = answer_of([run], Turn(report={}), max(self._seconds_left, _EXIT_SECONDS))
        return self._checked(run.side.letter, Computed, answer)

    def _time_exit(self, run: _RunningScript) -> None:
        if run.latest.ended:
            began = time.monotonic()
            run.send(json.dumps(Turn(last=True)))
            run.ended.wait(_EXIT_SECONDS)
            run.latest.active_seconds += time.monotonic() - began

    def _take_blocks(
        self, running: list[_RunningScript], runs: list[_RunningScript], sizes: dict[int, list[int]]
    ) -> None:
        """`runs` also has a side that ran before these. `sizes` are by the kind of step."""
        while left := [run for run in running if not run.latest.ended]:
            matched = _matched_blocks(runs)
            if self.script_seconds and len(matched) >= _LEAST_BLOCKS:
                # A slow start-up is worth a longer stretch of steps.
                enough = sum(run.start_up_seconds for run in runs)
                if self.epoch_steps and not self._first_epoch(matched):
                    enough = math.inf
                enough = min(max(enough, _TIMED_SECONDS * len(runs)), self.script_seconds)
                timed = sum(seconds for blocks in matched for _, seconds in blocks)
                fewest = min(len(run.blocks) for run in runs)
                if timed > enough or any(len(r.blocks) == fewest for r in runs if r not in left):
                    return
            run = min(self.rng.sample(left, len(left)), key=lambda run: len(run.blocks))
            if len(planned := sizes[run.latest.kind]) == len(run.blocks):
                on_gpu = any(each.latest.described.device not in (None, "cpu") for each in runs)
                seconds = _GPU_BLOCK_SECONDS if on_gpu else _CPU_BLOCK_SECONDS
                slowest = max(each.step_seconds for each in runs)
                steps = math.ceil(seconds / slowest) if planned and slowest else 1
                steps = min(steps, _MOST_GROWTH * planned[-1]) if planned else steps
                planned.append(max(steps, _LEAST_GPU_STEPS if on_gpu else 1))
            self._take(run, planned[len(run.blocks)])

    def _goes_on_to_train(self, run: _RunningScript) -> bool:
        """Calls of the model may be an evaluation before the training. That is looked for once."""
        if run.latest.described.training is not False or self.seconds_without_training:
            return False
        due = run.latest.active_seconds + _WAIT_FOR_TRAINING * (self.script_seconds or 0)
        blocks = list(run.blocks)
        while not run.latest.ended and run.latest.active_seconds < due:
            self._take(run, math.ceil(_GPU_BLOCK_SECONDS / (run.step_seconds or 1)))
            if run.latest.described.training:
                return True
        run.blocks, self.seconds_without_training = blocks, run.latest.active_seconds
        return False

    def _take(self, run: _RunningScript, steps: int | None) -> None:
        """Without `steps`, it waits for the end of start-up."""
        turn = None if steps is None else Turn(steps=steps)
        left, own_left = self._seconds_left, run.side.most_seconds - run.latest.active_seconds
        event = answer_of([run], turn, min(left, own_left), run.step_seconds * (steps or 0))
        if isinstance(event, Failed) and event.status == "timeout" and own_left < left:
            run.failures.clear()
            raise TooSlowError
        answer = self._checked(run.side.letter, ScriptStepped, event)
        if answer.kind != run.latest.kind:
            run.blocks, run.start_up_seconds, run.step_seconds = [], answer.active_seconds, 0.0
        elif answer.steps:
            run.blocks.append((answer.steps, answer.seconds))
            run.step_seconds = answer.seconds / answer.steps
        run.latest, run.side.described = answer, answer.described

    def _check_room(self, device: str | None) -> None:
        if self.together and device == "cuda" and not gpu_admits_another_process():
            raise _NotTogetherError

    @property
    def _seconds_left(self) -> float:
        return max(self.deadline - time.monotonic(), 0.1)

    def _checked(self, letter: str, kind: type[_Reply], answer: Event) -> _Reply:
        if isinstance(answer, Failed):
            if answer.status == "timeout":
                raise IncompletePairError(f"the time ran out while {letter} was running")
            if self.together and may_work_alone(answer.status, answer.reason):
                raise _NotTogetherError
            raise SideFailedError(letter, answer.reason)
        assert isinstance(answer, kind)
        return answer


def _total(matched: list[_Turns], side: int) -> tuple[int, float]:
    return sum(turns[side][0] for turns in matched), sum(turns[side][1] for turns in matched)


def _matched_blocks(runs: list[_RunningScript]) -> list[_Turns]:
    """A script's last block can be cut short by its end."""
    kinds_differ = len({run.latest.kind for run in runs}) > 1
    together = list(zip(*(run.blocks for run in runs), strict=False))
    is_last = any(run.latest.ended and len(run.blocks) == len(together) for run in runs)
    if together and is_last and not kinds_differ and len({steps for steps, _ in together[-1]}) > 1:
        together.pop()
    return together
