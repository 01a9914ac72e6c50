"""Divides the script's own thread's time into intervals, each with one activity and one line."""

import bisect
import dataclasses
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from benchsuite_registry.analysis.diagnosis.activities import (
    CONVERSIONS,
    MODEL_ACTIVITIES,
    Activity,
    StackReading,
    is_host_work,
    label,
    read_stack,
)
from benchsuite_registry.analysis.diagnosis.rank_trace import RankTrace
from benchsuite_runner.trace import (
    MAIN_THREAD,
    PYTHON_CODE,
    TENSOR_CODE,
    CallSite,
    Frame,
    OperatorCall,
    Stack,
    StackSample,
)

BudgetPhase = Literal[
    "start_up",
    "data",
    "forward",
    "backward",
    "optimizer",
    "compiled_step",
    "device",
    "communication",
    "evaluation",
    "checkpoints",
    "logging",
    "compilation",
    "other",
    "clean_up",
]

# These happen once, however long the training goes on.
ONE_TIME_PHASES: tuple[BudgetPhase, ...] = ("start_up", "clean_up")
TRAINING_LIBRARIES = ("lightning", "pytorch_lightning", "transformers", "keras", "accelerate")

_LEAST_STEPS = 3
_LEAST_RETRACES = 10
_LOOKBACK_SECONDS = 2.0
_OPTIMIZER_SCOPE = re.compile(
    r"(^|/)(adam|sgd|rmsprop|ada|nadam|lion|lamb|ftrl)\w*/", re.IGNORECASE
)
_DATA_FUNCTION = re.compile(r"batch|load|collate|getitem|augment|preprocess", re.IGNORECASE)
# A copy to the device waits for all that is queued there, as reading a value does.
_WAITING_CALLS = (*CONVERSIONS, "synchronize", "to", "copy_", "__bool__", "__format__")
# These copy the batch themselves. The Trainer's loop tests its loss for NaN in every step.
_WAITING_LIBRARY_CODE = re.compile(
    r"transformers\.trainer:(_prepare_input|_inner_training_loop|_run_epoch)$"
    r"|accelerate\.utils\.operations:send_to_device$|lightning[\w.]*apply_func:batch_to$"
)


@dataclass(eq=False)
class Interval:
    """One sample's time. Where it waited for a worker, the stack goes on into the worker's."""

    start: float
    seconds: float
    stack: Stack
    reading: StackReading
    activity: Activity
    arithmetic: bool
    evaluating: bool
    # The index of the step that it is part of, or the number of steps if it follows them all.
    step: int
    layer: str | None = None
    device_busy: bool | None = None
    in_worker: bool = False
    start_up: bool = False
    clean_up: bool = False

    @property
    def site(self) -> Frame | None:
        return self.reading.site

    @property
    def line(self) -> CallSite | None:
        return self.site.site if self.site else None

    @property
    def phase(self) -> BudgetPhase:
        if self.start_up or self.activity == "import":
            return "start_up"
        if self.clean_up:
            return "clean_up"
        if self.evaluating and self.activity not in ("checkpoints", "compilation", "communication"):
            return "evaluation"
        # A sleep inside `forward` is not part of the forward pass.
        if self.activity in MODEL_ACTIVITIES and not self.arithmetic:
            return "other"
        return self.activity


def seconds_of(intervals: Iterable[Interval]) -> float:
    return sum(interval.seconds for interval in intervals)


def start_up_end(trace: RankTrace) -> float:
    """Start-up includes the first step, which builds, traces and allocates what the rest reuse."""
    if len(trace.steps) >= _LEAST_STEPS:
        return trace.steps[0].time
    return trace.facts.work_began or trace.facts.began


def intervals_of(trace: RankTrace, readings: list[StackReading]) -> list[Interval]:
    step_ends = [step.time for step in trace.steps]
    workers, spans = _Workers(trace, readings), sorted(trace.evaluations)
    intervals = []
    for sample in trace.samples:
        if sample.thread != MAIN_THREAD:
            continue
        stack, reading = trace.stacks[sample.stack], readings[sample.stack]
        span = bisect.bisect(spans, (sample.start,)) - 1
        evaluating = reading.evaluating or (span >= 0 and sample.start < spans[span][1])
        interval = Interval(
            sample.start,
            sample.seconds,
            stack,
            reading,
            reading.activity,
            reading.arithmetic,
            evaluating and trace.facts.training,
            bisect.bisect(step_ends, sample.start),
            sample.layer,
            sample.device_busy,
        )
        if sample.exchanging:
            interval.activity, interval.arithmetic = "communication", False
        elif reading.waiting:
            workers.continue_into_worker(interval)
        intervals.append(interval)
    _find_arithmetic_outside_models(trace, readings, intervals)
    _charge_waits_to_the_device(trace, intervals)
    intervals = list(_split_compiled_steps(trace, intervals, workers))
    _name_the_users_own_phases(intervals)
    _mark_start_up(trace, intervals)
    _mark_clean_up(trace, intervals)
    return intervals


class _Workers:
    """What other threads and processes were doing at each moment."""

    def __init__(self, trace: RankTrace, readings: list[StackReading]) -> None:
        self._stacks, self._readings = trace.stacks, readings
        self._samples = [s for s in trace.samples if s.thread != MAIN_THREAD]
        self._starts = [sample.start for sample in self._samples]
        self._joined: dict[tuple[int, int], tuple[Stack, StackReading]] = {}

    def continue_into_worker(self, interval: Interval) -> None:
        busy = self._at(interval.start)
        if not busy:
            return
        users = [sample for sample in busy if self._readings[sample.stack].site]
        worker = (users or busy)[0]
        key = (id(interval.stack), worker.stack)
        if key not in self._joined:
            # The wait itself says nothing, and would be taken for what the user's line called.
            caller = interval.stack
            while caller and caller[-1].package in ("threading", "selectors", "multiprocessing"):
                caller = caller[:-1]
            joined = caller + self._stacks[worker.stack]
            self._joined[key] = joined, read_stack(joined)
        interval.stack, interval.reading = self._joined[key]
        interval.in_worker = True
        if interval.activity == "other" and interval.reading.activity != "import":
            interval.activity = interval.reading.activity
            interval.arithmetic = interval.reading.arithmetic

    def _at(self, moment: float) -> list[StackSample]:
        end = bisect.bisect(self._starts, moment)
        begin = max(bisect.bisect(self._starts, moment - _LOOKBACK_SECONDS), end - 256)
        return [s for s in reversed(self._samples[begin:end]) if s.start + s.seconds > moment]


def _find_arithmetic_outside_models(
    trace: RankTrace, readings: list[StackReading], intervals: list[Interval]
) -> None:
    """A loss, or a whole model, can be written as plain operators. Autograd tells which are."""
    differentiable: set[CallSite] = set()
    reads_values: set[CallSite] = set()
    for call in trace.operators:
        site = None if call.stack is None else readings[call.stack].site
        if site and call.differentiable:
            differentiable.add(site.site)
        if site and call.name == "_local_scalar_dense":
            reads_values.add(site.site)
    for interval in intervals:
        callee = interval.reading.callee
        if interval.activity != "other" or callee is None or is_host_work(callee):
            continue
        is_torch = callee.package in ("torch", TENSOR_CODE, "einops")
        is_eager_tensorflow = trace.facts.run_eagerly and callee.module.startswith(
            ("tensorflow.python.ops", "tensorflow.python.util", "keras.src.ops")
        )
        if is_eager_tensorflow or (is_torch and interval.line in differentiable - reads_values):
            interval.activity, interval.arithmetic = "forward", True


def _charge_waits_to_the_device(trace: RankTrace, intervals: list[Interval]) -> None:
    """While the device has work, the host's line costs nothing: it waits, or it overlaps."""
    for interval in intervals:
        callee, busy = interval.reading.callee, interval.device_busy
        if busy is None and trace.facts.device != "cpu" and callee:
            waits = not {callee.name, interval.stack[-1].name}.isdisjoint(_WAITING_CALLS)
            waits = waits or bool(_WAITING_LIBRARY_CODE.match(label(interval.stack[-1])))
            busy = waits and callee.module != PYTHON_CODE and not interval.in_worker
        if (
            busy
            and not interval.arithmetic
            and interval.activity not in ("import", "communication")
        ):
            interval.activity, interval.arithmetic = "device", True


def graph_activity(call: OperatorCall) -> Activity:
    if call.name.startswith("IteratorGetNext") or call.scope == "tf.data":
        return "data"
    if "gradient_tape" in call.scope or "gradients/" in call.scope:
        return "backward"
    if _OPTIMIZER_SCOPE.search(call.scope):
        return "optimizer"
    return "compiled_step" if "Xla" in call.name else "forward"


def _split_compiled_steps(
    trace: RankTrace, intervals: list[Interval], workers: _Workers
) -> Iterator[Interval]:
    """A graph has no Python stack, so its time is divided as its recorded operators' was."""
    facts, seconds = trace.facts, defaultdict[Activity, float](float)
    for call in trace.operators if facts.framework == "tensorflow" else ():
        if call.scope:  # Eager calls have none.
            seconds[graph_activity(call)] += call.seconds
    fetches_in_python = any(i.reading.waiting and i.activity == "data" for i in intervals)
    waited = sum(call.seconds for call in trace.operators if call.name.startswith("IteratorGetN"))
    seconds.pop("data", None)
    shares: dict[Activity, float] = {}
    if waited and not fetches_in_python:
        shares["data"] = min(waited / facts.recorded_seconds, 1.0)
    rest, working = 1 - shares.get("data", 0), sum(seconds.values())
    # On an accelerator, the host's record has only the launches.
    if "backward" in seconds and facts.device == "cpu" and "compiled_step" not in seconds:
        shares |= {activity: rest * took / working for activity, took in seconds.items()}
    else:
        shares["compiled_step" if facts.training else "forward"] = rest
    for interval in intervals:
        if interval.activity != "compiled_step" or interval.evaluating:
            yield interval
            continue
        for activity, share in shares.items():
            part = dataclasses.replace(
                interval, seconds=interval.seconds * share, activity=activity
            )
            if activity == "data":
                part.arithmetic = False
                workers.continue_into_worker(part)
            yield part


def _name_the_users_own_phases(intervals: list[Interval]) -> None:
    """The rest of a line that logs is logging, and a function such as `get_batch` loads data."""
    computing = {f.function for i in intervals if i.arithmetic for f in i.stack if f.is_user}
    computing_lines = {i.line for i in intervals if i.arithmetic}
    logging_lines = {i.line for i in intervals if i.activity == "logging"} - computing_lines
    for interval in intervals:
        if interval.activity != "other":
            continue
        helpers = [f for f in interval.stack if f.is_user and f.function not in computing]
        if interval.site and interval.line in logging_lines:
            interval.activity = "logging"
        elif helpers and _DATA_FUNCTION.search(helpers[0].name) and "on_" not in helpers[0].name:
            interval.activity = "data"


def _mark_start_up(trace: RankTrace, intervals: list[Interval]) -> None:
    end = start_up_end(trace)
    compiled_in = Counter(i.step for i in intervals if i.activity == "compilation")
    recompiles = max(trace.facts.retraces, len(compiled_in)) >= _LEAST_RETRACES
    for interval in intervals:
        compiles_once = interval.activity == "compilation" and not recompiles
        interval.start_up = interval.start < end or compiles_once


def _mark_clean_up(trace: RankTrace, intervals: list[Interval]) -> None:
    """What `fit` itself does after its last step. Keras's can wait for seconds there, while
    `tf.data` stops its threads.
    """
    steps = len(trace.steps)
    if trace.facts.ending == "stopped" or steps != trace.facts.step_count:
        return
    training = {f for i in intervals if 0 < i.step < steps for f in i.stack if f.is_user}
    for interval in intervals:
        callee = interval.reading.callee
        if interval.step == steps and interval.phase == "other" and interval.site in training:
            interval.clean_up = callee is not None and callee.package in TRAINING_LIBRARIES
