"""Runs an unchanged script, and makes it wait for its turn between two steps."""

import importlib
import os
import sys
import time
from collections.abc import Iterator
from typing import Any

from benchsuite_runner.notebooks import source_name
from benchsuite_runner.protocol import Emit, Failed, ScriptStepped, ScriptTask, StepDescribed, Turn
from benchsuite_runner.script_spec import ScriptSpec
from benchsuite_runner.worker.results.rank_results import RankResults
from benchsuite_runner.worker.results.recorder import ResultRecorder
from benchsuite_runner.worker.results.run_length import run_steps
from benchsuite_runner.worker.results.written import written_files
from benchsuite_runner.worker.tracing.script import run_script
from benchsuite_runner.worker.tracing.tracer import StepKind, Tracer

# The first builds and allocates, and the third has its operators counted.
_START_UP_STEPS = 3
_LIBRARIES = (
    *("torch", "torchvision", "tensorflow", "keras", "transformers", "lightning"),
    *("pytorch_lightning", "numpy", "pandas", "scipy", "sklearn", "matplotlib"),
)


class ScriptInTurns:
    def __init__(self, task: ScriptTask, turns: Iterator[Turn], emit: Emit) -> None:
        self._task, self._turns, self._emit = task, turns, emit
        self._tracer = Tracer(None, None)
        self._tracer.may_stop = self._after_step
        self._recorder = ResultRecorder(self._tracer, task["variation"])
        self._ranks = RankResults(self._tracer.patches, task)
        self._first_step = self._last_step = _START_UP_STEPS
        self._kind = self._tracer.step_kind
        self._began = self._stepped = self._started = self._now()
        self._seen, self._described = 0, StepDescribed()
        self._imports, self._is_importing = (0.0, 0), False

    def run(self) -> None:
        tracer, spec = self._tracer, ScriptSpec(*self._task["script"])
        places = [os.getcwd(), os.path.dirname(spec.file or ""), *spec.arguments]
        # A file system's clock can lag by a tick.
        since = time.time() - 0.01
        self._recorder.start()
        tracer.patches.wrap(importlib._bootstrap, "_find_and_load", self._import)
        if sys.platform != "win32":
            os.register_at_fork(after_in_child=tracer.patches.undo)
        if not run_script(spec, tracer):
            return
        if failure := tracer.facts.failure:
            site = failure.site
            where = f" at line {site.line} of {source_name(site.file)}" if site else ""
            python = f"; it ran with {sys.executable}" if failure.missing_module else ""
            self._emit(Failed("error", f"it failed{where}: {failure.message}{python}"))
            return
        with self._recorder.recording():
            self._recorder.found.files = written_files(places, since)
        steps = max(self._seen - self._first_step, 0)
        # Without the wait for the device, a last part of a block would be too short.
        steps = steps if tracer.facts.device == "cpu" else 0
        self._end_turn(steps, max(self._stepped - self._began, 0), ended=True)

    def _now(self) -> float:
        return time.perf_counter() - self._recorder.seconds - self._tracer.untimed_seconds

    def _import(self, real: Any, name: str, *arguments: Any) -> Any:
        is_start_up = self._seen < _START_UP_STEPS and self._tracer.in_script_thread()
        if self._is_importing or not is_start_up or name.partition(".")[0] not in _LIBRARIES:
            return real(name, *arguments)
        began, known, self._is_importing = self._now(), len(sys.modules), True
        try:
            return real(name, *arguments)
        finally:
            (seconds, modules), self._is_importing = self._imports, False
            self._imports = seconds + self._now() - began, modules + len(sys.modules) - known

    def _after_step(self) -> None:
        facts, kind = self._tracer.facts, self._tracer.step_kind
        count = self._recorder.keras_updates or facts.step_count
        kind = StepKind.UPDATE if self._recorder.keras_updates else kind
        if self._task["trains"] and not facts.training:
            return
        if kind != self._kind:
            # What was counted were calls before the training, or backward passes before an update.
            self._kind, self._seen, self._last_step = kind, 0, _START_UP_STEPS
            self._first_step = _START_UP_STEPS
        if count == self._seen:
            return
        self._seen, self._stepped = count, self._now()
        if self._seen >= self._last_step:
            self._tracer.synchronize()
            is_start_up = self._last_step == self._first_step
            steps = 0 if is_start_up else self._seen - self._first_step
            steps = self._end_turn(steps, self._now() - self._began)
            self._first_step, self._last_step = self._seen, self._seen + steps
            self._began = self._now()

    def _end_turn(self, steps: int, seconds: float, *, ended: bool = False) -> int:
        """Waits for the next, and returns its steps."""
        facts, operators = self._tracer.facts, self._tracer.operators
        active = self._now() - self._started
        if not steps and facts.step_count:
            flop = sum(call.flop for call in operators) if facts.operators_complete else 0
            passes = round(facts.backward_count / facts.step_count) or None
            self._described = StepDescribed(
                facts.device, facts.batch_size, facts.training, flop or None, passes
            )
            self._described.run_steps = run_steps(sys._getframe(), self._tracer.table, passes or 1)
        described, imports = self._described, self._imports
        self._emit(ScriptStepped(steps, seconds, self._kind, described, active, ended, imports))
        while "report" in (turn := next(self._turns)):
            self._emit(self._ranks.added_to(self._recorder.computed(ended=ended)))
        if turn.get("last"):
            sys.exit()
        self._started = self._now() - active
        return turn["steps"]
