"""Times and counts a model's step for `explain` and `predict`. It draws no conclusion."""

import contextlib
import statistics
import time
from collections.abc import Callable

from benchsuite_runner.protocol import (
    DEFAULT_TIMING,
    Emit,
    Event,
    Failed,
    ModelChanges,
    ModelProfile,
    ProfileTask,
    Progress,
    TimingConfig,
    TrialsTimed,
)
from benchsuite_runner.worker.backends.base import Backend
from benchsuite_runner.worker.failures import classify
from benchsuite_runner.worker.profiling.user_model import ProfiledModel, Step, model_failure
from benchsuite_runner.worker.timing import BlockTimer

_TIMING = TimingConfig(block_seconds=0.06, min_blocks=3, timed_seconds=0.3, warmup_seconds=0.5)
_SWEPT_SIZES = (1, 2, 8, 32, 128, 512, 2048)
_LONGEST_SWEPT_STEP_SECONDS = 0.2
_LARGEST_SWEPT_BYTES = 2**28
_SUSPICIOUS_FACTOR = 1.1


def profile_model(backend: Backend, task: ProfileTask, emit: Emit) -> Event:
    case = task["case"]
    backend.prepare(case)
    try:
        model = backend.profiled_model(case)
        emit(Progress("working"))
        profiler = _StepProfiler(backend, model, emit)
        if task["task"] == "trials":
            return profiler.trials(task["trials"])
        device = task["placement"]["device"]
        profile = profiler.sweep(device) if task["task"] == "sweep" else model.describe()
        profile.framework, profile.device = task["framework"], device
        profile.operations = model.count()
        return profile
    except Exception as error:
        failure = model_failure(error, case["workload"].get("file", ""), "running the model")
        return Failed(failure.status, failure.reason)


class _StepProfiler:
    def __init__(self, backend: Backend, model: ProfiledModel, emit: Emit) -> None:
        self._synchronize, self._model, self._emit = backend.synchronize, model, emit

    def trials(self, trials: dict[str, ModelChanges]) -> TrialsTimed:
        result = TrialsTimed({}, {})
        for name, changes in trials.items():
            try:
                result.seconds[name] = self._trial(changes)[1]
            except Exception as error:
                result.failures[name] = classify(error).reason[:200]
        return result

    def sweep(self, device: str) -> ModelProfile:
        model = self._model
        first, warm = self._trial({})
        profile = model.describe()
        with model.stepping({}) as step:
            step()
            self._synchronize()
            began = time.perf_counter()
            step()
            returned = time.perf_counter() - began
            self._synchronize()
            profile.unwaited_share = 1 - returned / (time.perf_counter() - began)
        if device != "cpu":
            profile.copy_seconds = self._timed(model.copy_step(), _TIMING)[1]
        if profile.has_loader:
            profile.loaded_step_seconds = self._trial({"loader": None})[1]
        seconds = sweep_batch_sizes(profile, warm, lambda n: self._trial({"batch_size": n})[1])
        profile.first_step_seconds, profile.step_seconds = first, seconds[model.batch_size]
        profile.sweep = sorted(seconds.items())
        return profile

    def _trial(self, changes: ModelChanges) -> tuple[float, float]:
        self._emit(Progress("working"))
        # A loader with workers has prefetched batches, which a short trial would take for speed.
        with self._model.stepping(changes) as step:
            times = self._timed(step, DEFAULT_TIMING if "loader" in changes else _TIMING)
        self._model.check()
        return times

    def _timed(self, step: Step, config: TimingConfig) -> tuple[float, float]:
        """The first step's seconds, and a warm one's."""
        timer = BlockTimer(self._synchronize, config)
        timer.run(step)
        warm = statistics.median(took / steps for steps, took in timer.times.blocks)
        return timer.times.first_step_seconds, warm


def sweep_batch_sizes(
    profile: ModelProfile, step_seconds: float, timed: Callable[[int], float]
) -> dict[int, float]:
    """A step's seconds at each size, given those at the model's own."""
    own, sweep = profile.batch_size, {profile.batch_size: step_seconds}
    for size in sorted(set(_SWEPT_SIZES) - {own}):
        if size > own and (
            sweep[max(sweep)] > _LONGEST_SWEPT_STEP_SECONDS
            or profile.batch_bytes * size / own > _LARGEST_SWEPT_BYTES
        ):
            break
        try:
            sweep[size] = timed(size)
        except Exception as error:
            # Batch norm cannot train on one sample, and some models have a fixed batch.
            if classify(error).status == "oom":
                break
    for size, took in list(sweep.items()):
        # A batch that took longer than a larger one was usually disturbed.
        if any(n > size and took > _SUSPICIOUS_FACTOR * other for n, other in sweep.items()):
            # Memory may be short after the largest batch. The first timing then stands.
            with contextlib.suppress(Exception):
                sweep[size] = min(took, timed(size))
    return sweep
