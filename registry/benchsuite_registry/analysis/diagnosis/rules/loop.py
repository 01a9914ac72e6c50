"""Known causes in the training loop, which a stack alone would not explain."""

import itertools
import statistics
from collections import defaultdict

from benchsuite_registry.analysis.diagnosis.activities import label
from benchsuite_registry.analysis.diagnosis.candidate import (
    Candidate,
    busiest_line,
    fraction_of,
    occurrences,
)
from benchsuite_registry.analysis.diagnosis.evidence import StepEvidence
from benchsuite_registry.analysis.diagnosis.intervals import Interval, seconds_of
from benchsuite_registry.analysis.formatting import count, duration, times
from benchsuite_runner.trace import MAIN_THREAD, PYTHON_CODE, CallSite

_MANY = 10
_FEW_STEPS = 10
_MANY_PASSES = 4
_COLD_FACTOR = 3
_LEAST_COMPILING = 0.1
_SLOW_FIRST_SHAPE = 1.5
_WORKER_LIFE = ("__init__", "_reset", "_shutdown_workers", "__del__")
_DATA_PARALLEL_COPIES = ("torch.nn.parallel.replicate", "torch.nn.parallel.scatter_gather")


def restarted_workers(evidence: StepEvidence) -> Candidate | None:
    loader = max(evidence.facts.loaders, key=lambda each: each.starts, default=None)
    if loader is None or loader.starts < 2:
        return None
    starting = [i for i in evidence.steady if _waits_for_worker_start(evidence, i)]
    if not starting:
        return None
    starts = sum(each.starts for each in evidence.facts.loaders)
    is_trainer = evidence.library == "transformers"
    setting = "dataloader_persistent_workers=True" if is_trainer else "persistent_workers=True"
    site = (
        evidence.sources.find(r"\bdataloader_num_workers\b") if is_trainer else None
    ) or loader.site
    return Candidate(
        "slow-epoch-boundary",
        "Loader workers start again each epoch",
        f"Workers were started {starts:,} times, and training waited while they started, "
        "imported the script's libraries and stopped.",
        f"Set {setting} on a loader that is made once, so that its workers start once.",
        site,
        starting,
    )


def _waits_for_worker_start(evidence: StepEvidence, interval: Interval) -> bool:
    loader = {f.name for f in interval.stack if f.module == "torch.utils.data.dataloader"}
    if interval.activity != "data" or any(frame.name == "fetch" for frame in interval.stack):
        return False
    if not loader.isdisjoint(_WORKER_LIFE) and any(
        frame.package == "multiprocessing" or frame.name == "_shutdown_workers"
        for frame in interval.stack
    ):
        return True
    if "_get_data" not in loader:
        return False
    if interval.in_worker:
        return not any(frame.name == "_feed" for frame in interval.stack)
    steps = evidence.trace.steps
    return interval.step >= len(steps) or steps[interval.step].starts_epoch


def predict_per_sample(evidence: StepEvidence) -> Candidate | None:
    calls, direct = evidence.facts.small_predict_calls, evidence.facts.direct_call_seconds
    inside = [i for i in evidence.steady if any(_is_keras_predict(label(f)) for f in i.stack)]
    if calls < _MANY or not inside:
        return None
    each = seconds_of(inside) / calls
    saved = 1 - (direct or 0) / each
    if saved < 0.5:
        return None
    against = f"; predict_on_batch takes {duration(direct)} for the same input" if direct else ""
    return Candidate(
        "predict-per-sample",
        "predict is called for a few rows at a time",
        f"predict was called {calls:,} times on a few rows, at {duration(each)} a call{against}.",
        "Call predict once on all the rows, or model.predict_on_batch(x) in the loop.",
        busiest_line(inside),
        inside,
        saved,
    )


def _is_keras_predict(text: str) -> bool:
    return text.startswith("keras.") and text.endswith(".trainer:predict")


def retracing(evidence: StepEvidence) -> Candidate | None:
    """The budget has this phase only if compiling goes on well after the first steps."""
    compiling = [i for i in evidence.steady if i.activity == "compilation"]
    if evidence.steady_share(seconds_of(compiling)) < _LEAST_COMPILING:
        return None
    again = max(evidence.facts.retraces, occurrences(compiling))
    if evidence.facts.framework == "tensorflow":
        seen = f"A tf.function was traced {again:,} more times after its warm-up."
        fix = (
            "Pass tensors of one shape, not Python numbers, and make the function or compile the "
            "model once, outside the loop."
        )
        # A new graph is also optimised on its first call, which no stack shows.
        traced_in = {interval.step for interval in compiling}
        if again <= len(traced_in) * 2:
            compiling += [i for i in evidence.model if i.step in traced_in]
    else:
        seen = f"torch.compile compiled again in {count(again, 'step')}."
        fix = "Keep shapes fixed, or use dynamic=True. TORCH_LOGS=recompiles says what changed."
    site = _line_before(compiling, "polymorphic_function") or busiest_line(compiling)
    return Candidate("retracing", "Compiling again and again", seen, fix, site, compiling)


def _line_before(intervals: list[Interval], module: str) -> CallSite | None:
    """The user's line that calls into a module, not the line that the module then traces."""
    seconds: dict[CallSite, float] = defaultdict(float)
    for interval in intervals:
        site = None
        for frame in interval.stack:
            if site and module in frame.module:
                seconds[site] += interval.seconds
                break
            site = frame.site if frame.is_user else site
    return max(seconds, key=seconds.__getitem__, default=None)


def new_shapes(evidence: StepEvidence) -> Candidate | None:
    steps, by_shape = evidence.trace.steps, defaultdict[str, list[float]](list)
    for before, step in itertools.pairwise(steps):
        if step.input_shape and not (step.starts_epoch or step.trial):
            by_shape[step.input_shape].append(step.time - before.time)
    repeated = [(first, statistics.median(later)) for first, *later in by_shape.values() if later]
    if len(by_shape) < _MANY or 2 * len(repeated) < _MANY:
        return None
    factor = statistics.median(first / later for first, later in repeated)
    if factor < _SLOW_FIRST_SHAPE:
        return None
    lost = statistics.median(first - later for first, later in repeated) * len(by_shape)
    return Candidate(
        "new-shapes",
        "Every new input shape is slow once",
        f"{len(by_shape):,} input shapes were seen, and a shape's first step takes "
        f"{times(factor)} as long as its later ones: kernels are chosen again for each.",
        "Pad or bucket the inputs to a few shapes, and leave cudnn.benchmark off.",
        evidence.sources.find(r"cudnn\.benchmark") or busiest_line(evidence.model),
        evidence.model,
        fraction_of(evidence.model, lost),
        otherwise="note",
    )


def background_thread(evidence: StepEvidence) -> Candidate | None:
    """A thread that runs Python all the time makes every PyTorch call wait for the GIL."""
    if evidence.facts.framework != "torch" or not evidence.model:
        return None
    seconds: dict[CallSite, float] = defaultdict(float)
    for sample in evidence.trace.samples:
        reading = evidence.readings[sample.stack]
        is_thread = sample.thread != MAIN_THREAD and sample.thread.startswith("thread")
        holds_gil = reading.callee and reading.callee.module in (PYTHON_CODE, "builtins")
        if is_thread and reading.site and holds_gil and sample.start > evidence.steady[0].start:
            seconds[reading.site.site] += sample.seconds
    waited_for = seconds_of(i for i in evidence.steady if i.in_worker)
    busy = min(evidence.steady_share(sum(seconds.values()) - waited_for), 1.0)
    if busy < 0.5:
        return None
    return Candidate(
        "background-thread",
        "Another thread competes for the GIL",
        f"It runs Python code for {busy:.0%} of the time after start-up, and each of PyTorch's "
        "calls must wait its turn. The saving is an upper limit.",
        "Make the thread block or sleep between its turns, or move its work to a process.",
        max(seconds, key=seconds.__getitem__),
        evidence.model,
        busy * (1 - (evidence.efficiency or 0)),
        least_share=0,
    )


def cold_call(evidence: StepEvidence) -> Candidate | None:
    first, warm = evidence.first_step_seconds, evidence.step_seconds
    if not (first and warm):
        return None
    if first < _COLD_FACTOR * warm or first - warm < max(0.01, evidence.steady_seconds / 4):
        return None
    return Candidate(
        "cold-call",
        "The first step is slow once",
        f"The first step took {duration(first)} and a later one {duration(warm)}.",
        "Call the model once before you time it, and keep the process alive between inputs.",
        None,
        severity="note" if evidence.facts.step_count < _FEW_STEPS else "info",
    )


def unsynchronised_timing(evidence: StepEvidence) -> Candidate | None:
    share = evidence.facts.unwaited_share or 0
    clock = evidence.sources.find(r"\b(time\.time|perf_counter|default_timer)\(")
    is_timed_well = evidence.sources and (clock is None or evidence.sources.find("synchronize"))
    if share < 0.5 or evidence.facts.device == "cpu" or is_timed_well:
        return None
    return Candidate(
        "unsynchronised-timing",
        "A timer does not wait for the GPU",
        f"A step returns while {share:.0%} of its work is still queued, so a timer around it "
        "reads too low.",
        "Wait for the device, as with torch.cuda.synchronize(), before you read the clock.",
        clock,
        severity="note",
    )


def long_epochs(evidence: StepEvidence) -> Candidate | None:
    """A few passes in an epoch can be a choice. As many as the batch size is a mistake."""
    passes, size = evidence.facts.passes_per_epoch or 0, evidence.facts.batch_size
    if not size or passes < max(_MANY_PASSES, size / 2):
        return None
    return Candidate(
        "steps-per-epoch",
        "steps_per_epoch counts samples, not batches",
        f"One epoch goes through the data {passes:,.0f} times, at batch size {size:,}.",
        "Divide steps_per_epoch by the batch size.",
        busiest_line(evidence.model),
        [i for i in evidence.during_steps if not i.evaluating],
        1 - 1 / passes,
        least_share=0,
    )


def unvectorized_operators(evidence: StepEvidence) -> Candidate | None:
    if not (sites := evidence.facts.unvectorized):
        return None
    return Candidate(
        "unvectorized-operators",
        "tf.vectorized_map falls back to a loop",
        f"{', '.join(sorted(sites))} ran once for each sample. Its cost was not measured.",
        "Use operators on the whole batch, or move the augmentation into Dataset.map with "
        "num_parallel_calls. Keras 3's preprocessing layers work on whole batches.",
        next(filter(None, sites.values()), None),
        severity="note",
    )


def untimed_tracker(evidence: StepEvidence) -> Candidate | None:
    if not (trackers := " and ".join(evidence.facts.replaced_servers)):
        return None
    return Candidate(
        "untimed-tracker",
        f"The server of {trackers} was not timed",
        "The script logged to a temporary folder instead. A real run also waits for the server.",
        "To time that too, add --to-end. The run then goes to your server.",
        None,
        severity="note",
    )


def data_parallel_copies(evidence: StepEvidence) -> Candidate | None:
    copying = [
        i for i in evidence.steady if any(f.module in _DATA_PARALLEL_COPIES for f in i.stack)
    ]
    idle = [interval for interval in copying if not interval.device_busy]
    if not idle:
        return None
    return Candidate(
        "data-parallel-overhead",
        "DataParallel copies the model in every step",
        f"Copying the model and the batch between GPUs takes {duration(evidence.per_step(idle))} "
        "a step, while the first GPU idles.",
        "Use one GPU, a larger batch, or DistributedDataParallel, which copies the model once.",
        evidence.sources.find(r"\bDataParallel\(") or busiest_line(idle),
        idle,
    )
