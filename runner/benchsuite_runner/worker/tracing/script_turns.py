"""Runs an unchanged script, and makes it wait for its turn between two steps."""

import os
import sys
import traceback
from collections.abc import Iterator
from pathlib import Path
from time import perf_counter

from benchsuite_runner.protocol import Emit, Failed, ScriptStepped, ScriptTask, StepDescribed, Turn
from benchsuite_runner.worker.own_modules import own_module_files
from benchsuite_runner.worker.tracing.script import note_failure, run_as_main
from benchsuite_runner.worker.tracing.tracer import Tracer

# The first builds and allocates, and the third has its operators counted.
_START_UP_STEPS = 3


class ScriptInTurns:
    def __init__(self, task: ScriptTask, turns: Iterator[Turn], emit: Emit) -> None:
        self._task, self._turns, self._emit = task, turns, emit
        # Its sampler is never started, so nothing is written.
        self._tracer = Tracer(Path(), None, trials=False)
        self._tracer.profiles_kernels = False
        self._tracer.may_stop = self._after_step
        self._first_step = self._last_step = _START_UP_STEPS
        self._kind = self._tracer.step_kind
        self._began = self._stepped = perf_counter()
        self._seen = 0

    def run(self) -> None:
        task, tracer, pid = self._task, self._tracer, os.getpid()
        tracer.follow_steps()
        if sys.platform != "win32":
            os.register_at_fork(after_in_child=tracer.patches.undo)
        try:
            run_as_main(task["script"], task["module"], task["arguments"])
        except BaseException as error:
            if not isinstance(error, SystemExit) or error.code:
                traceback.print_exception(error)
                note_failure(tracer, error)
        if os.getpid() != pid:
            return
        if failure := tracer.facts.failure:
            where = (
                f" at line {failure.site.line} of {Path(failure.site.file).name}"
                if failure.site
                else ""
            )
            python = f"; it ran with {sys.executable}" if failure.missing_module else ""
            self._emit(Failed("error", f"it failed{where}: {failure.message}{python}"))
            return
        steps = max(self._seen - self._first_step, 0)
        # Without the wait for the device, a last part of a block would be too short.
        steps = steps if tracer.facts.device == "cpu" else 0
        self._emit(ScriptStepped(steps, max(self._stepped - self._began, 0), ended=True))
        self._wait_for_turn()

    def _after_step(self) -> None:
        facts, kind = self._tracer.facts, self._tracer.step_kind
        if self._task["trains"] and not facts.training:
            return
        if kind != self._kind:
            # What was counted were calls before the training, or backward passes before an update.
            self._kind, self._seen, self._last_step = kind, 0, _START_UP_STEPS
            self._first_step = _START_UP_STEPS
        if facts.step_count == self._seen:
            return
        self._seen, self._stepped = facts.step_count, perf_counter()
        if self._seen >= self._last_step:
            self._tracer.synchronize()
            self._emit(ScriptStepped(self._seen - self._first_step, perf_counter() - self._began))
            steps = self._wait_for_turn()
            self._first_step, self._last_step = self._seen, self._seen + steps
            self._began = perf_counter()

    def _wait_for_turn(self) -> int:
        while (turn := next(self._turns)).get("describe"):
            self._emit(self._described())
        return turn["steps"]

    def _described(self) -> StepDescribed:
        facts, operators = self._tracer.facts, self._tracer.operators
        if not facts.step_count:
            return StepDescribed(imported=own_module_files())
        counted = operators and facts.operators_complete
        return StepDescribed(
            facts.device,
            facts.batch_size,
            facts.training,
            sum(call.flop for call in operators or ()) if counted else None,
            round(facts.backward_count / facts.step_count) or None,
            own_module_files(),
        )
