"""Joins the sampler and the frameworks' hooks, and keeps what they record."""

import contextlib
import enum
import gc
import importlib
import sys
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from time import perf_counter
from types import FrameType

from benchsuite_runner.protocol import WatchPlan, WatchTask
from benchsuite_runner.trace import Ending, OperatorCall, ProcessTrace, ScriptFacts, StepEnd
from benchsuite_runner.worker.patches import Patches
from benchsuite_runner.worker.protection.trackers import replaced_servers
from benchsuite_runner.worker.tracing.call_watch import CallWatch
from benchsuite_runner.worker.tracing.children import follow_children
from benchsuite_runner.worker.tracing.memory import MemoryWatch
from benchsuite_runner.worker.tracing.sampler import StackSampler, take_all
from benchsuite_runner.worker.tracing.stacks import StackTable, garbage_collection

_HOOKS = {"torch": "pytorch_hooks", "tensorflow": "tensorflow_hooks", "keras": "keras_hooks"}
_MOST_RECORDED_STEPS = 200_000
_MOST_PROBLEMS = 5


class StepKind(enum.IntEnum):
    """What counts as a step. The highest kind that a script has shown is the one that counts."""

    CALL = 0
    BACKWARD = 1
    UPDATE = 2


class Tracer:
    """Without a `plan` it only counts steps, and never waits for the device by itself."""

    def __init__(
        self, plan: WatchPlan | None, outermost: FrameType | None, user_package: str | None = None
    ) -> None:
        self.plan, self._user_package = plan, user_package
        self._folder = folder = Path(plan["folder"] if plan else "")
        self.trials = bool(plan and plan["trials"])
        self.thread = threading.get_ident()
        self.table = StackTable(user_package)
        self.sampler = StackSampler(folder, self.table, self.thread, outermost)
        self.facts = ScriptFacts(python=sys.executable, began=self.sampler.began)
        self.facts.cores = plan["cores"] if plan else None
        self.patches = Patches()
        self.step_kind = StepKind.CALL
        self.starts_epoch = False
        self.inside_fit = False
        self.has_started_ranks = False
        # Random waits of a framework, which say nothing about the script.
        self.untimed_seconds = 0.0
        # While loading or evaluating, whose operators are not the step's.
        self.outside_step = False
        self.operators: list[OperatorCall] = []
        # Called with each step's number; when the watching ends; and to measure after that.
        self.after_step: list[Callable[[int], None]] = []
        self.at_end: list[Callable[[], None]] = []
        self.probes: list[Callable[[], None]] = []
        # Called in the script's thread after each step, and each call that evaluates.
        self.may_stop: Callable[[], None] = lambda: None
        # Returns when the device has finished its queued work.
        self.synchronize: Callable[[], None] = lambda: None
        self._steps: list[StepEnd] = []
        self._discards_steps = False
        self._steps_lock = threading.Lock()
        self._evaluations: list[tuple[float, float]] = []
        self._open_evaluation: tuple[float, float] | None = None

    def start(self, task: WatchTask | None = None) -> None:
        """With a `task`, the ranks that `torch.multiprocessing.spawn` starts are followed."""
        if not getattr(sys, "_is_gil_enabled", lambda: True)():
            raise RuntimeError("reading other threads' stacks needs the GIL; set PYTHON_GIL=1")
        self.sampler.add_to_chunk = self._add_to_chunk
        self.sampler.on_error = lambda error: self._note_problem("take a sample", error)
        follow_children(self.patches, self._folder, self._user_package, task, self.ranks_started)
        self.after_step.append(MemoryWatch(self).after_step)
        if self.plan:
            self.after_step.append(CallWatch(self).after_step)
        gc.callbacks.append(garbage_collection)
        self.patches.on_undo(lambda: gc.callbacks.remove(garbage_collection))
        self.follow_steps()
        self.sampler.flush()
        self.sampler.start()

    def follow_steps(self) -> None:
        for framework in _HOOKS:
            self.patches.after_import(framework, lambda name=framework: self._attach(name))  # type: ignore[misc]

    def finish(self, ending: Ending, *, probe: bool = True) -> None:
        """`probe` measures the device, which needs the script to stand still."""
        self.facts.ended, self.facts.ending = perf_counter(), ending
        self.facts.replaced_servers = replaced_servers()
        self.sampler.paused = True
        self.sampler.stop()
        self.end_evaluation()
        if threading.get_ident() == self.thread:
            for action in self.at_end:
                with self.own_work("record the operators"):
                    action()
            self.patches.undo()
        self.sampler.flush()
        for action in self.probes if probe and self.facts.step_count else ():
            with self.own_work("measure the device"):
                action()
        self.sampler.flush()

    @contextlib.contextmanager
    def own_work(self, purpose: str) -> Iterator[None]:
        """Its time is left out of the budget, and its failure never becomes the script's."""
        was_paused, self.sampler.paused = self.sampler.paused, True
        try:
            yield
        except Exception as error:
            self._note_problem(purpose, error)
        finally:
            self.sampler.paused = was_paused

    def in_script_thread(self) -> bool:
        return threading.get_ident() == self.thread and self.facts.ending is None

    def ranks_started(self) -> None:
        """A launcher only waits from here on, so it need not be sampled often."""
        self.has_started_ranks = True
        self.sampler.work_began = self.sampler.work_began or perf_counter()

    def work_begins(self) -> None:
        if self.facts.work_began is None:
            self.facts.work_began = self.sampler.work_began = perf_counter()

    def step(self, kind: StepKind, input_shape: str | None = None, trial: bool = False) -> None:
        facts = self.facts
        if kind < self.step_kind:
            return
        if kind > self.step_kind:
            with self._steps_lock:
                self._steps, self._discards_steps = [], True
            self.step_kind, facts.step_count, facts.training = kind, 0, True
        if facts.step_count < _MOST_RECORDED_STEPS:
            starts_epoch = self.starts_epoch and facts.step_count > 0
            self._steps.append(StepEnd(perf_counter(), input_shape, starts_epoch, trial))
        facts.step_count += 1
        if facts.step_count == 1:
            self.sampler.work_began = perf_counter()
        self.starts_epoch = False
        self.end_evaluation()
        for action in self.after_step:
            action(facts.step_count)
        self.may_stop()

    def evaluated(self, since: float) -> None:
        """Calls with no training between them are one evaluation, with all that lies between."""
        self._open_evaluation = ((self._open_evaluation or (since,))[0], perf_counter())

    def end_evaluation(self) -> None:
        if self._open_evaluation:
            self._evaluations.append(self._open_evaluation)
            self._open_evaluation = None

    def _attach(self, framework: str) -> None:
        with self.own_work(f"follow the steps of {framework}"):
            importlib.import_module(f"{__package__}.{_HOOKS[framework]}").attach(self)

    def _note_problem(self, purpose: str, error: Exception) -> None:
        problem = f"could not {purpose} ({type(error).__name__}: {str(error)[:200]})"
        if problem not in self.facts.problems and len(self.facts.problems) < _MOST_PROBLEMS:
            self.facts.problems.append(problem)

    def _add_to_chunk(self, chunk: ProcessTrace) -> None:
        with self._steps_lock:
            chunk.steps, chunk.discards_steps = take_all(self._steps), self._discards_steps
            self._discards_steps = False
        chunk.evaluations = take_all(self._evaluations)
        chunk.operators = take_all(self.operators)
        chunk.facts = self.facts
