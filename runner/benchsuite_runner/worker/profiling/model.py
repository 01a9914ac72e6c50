"""Times and counts a model's step for `explain` and `predict`. It draws no conclusion."""

import contextlib
import functools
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
from benchsuite_runner.worker.profiling.user_model import ProfiledModel, model_failure
from benchsuite_runner.worker.timing import BlockTimer

_TIMING = TimingConfig(block_seconds=0.06, min_blocks=3, timed_seconds=0.3, warmup_seconds=0.5)
_PAIRED_SECONDS, _LEAD_IN_SECONDS = 0.35, 0.015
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
        """Each trial takes turns with the unchanged model, so that drift cancels."""
        result, unchanged = TrialsTimed({}, {}), _TimedTrial(self._synchronize, self._model, {})
        for name, changes in trials.items():
            try:
                result.seconds[name] = self._paired_seconds(changes, unchanged)
            except Exception as error:
                result.failures[name] = classify(error).reason[:200]
        return result

    def _paired_seconds(self, changes: ModelChanges, unchanged: "_TimedTrial") -> float:
        if not changes:
            return unchanged.seconds
        trial = self._trial(changes)
        # A loader would prefetch during the other side's turn.
        if "loader" in changes:
            return trial.seconds
        ratios = []
        for turn in range(max(2, round(_PAIRED_SECONDS / trial.block_seconds))):
            took = {side: side.block() for side in (trial, unchanged)[:: 1 if turn % 2 else -1]}
            ratios.append(took[trial] / took[unchanged])
        self._model.check()
        return unchanged.seconds * statistics.median(ratios)

    def sweep(self, device: str) -> ModelProfile:
        model = self._model
        given = self._trial({})
        profile = model.describe()
        given.step()
        self._synchronize()
        began = time.perf_counter()
        given.step()
        returned = time.perf_counter() - began
        self._synchronize()
        profile.unwaited_share = 1 - returned / (time.perf_counter() - began)
        profile.first_step_seconds, warm = given.first_step_seconds, given.seconds
        del given
        if device != "cpu":
            timer = BlockTimer(self._synchronize, _TIMING)
            timer.run(model.copy_step())
            profile.copy_seconds = _median_step(timer)
        if profile.has_loader:
            profile.loaded_step_seconds = self._trial({"loader": None}).seconds
        seconds = sweep_batch_sizes(profile, warm, lambda n: self._trial({"batch_size": n}).seconds)
        profile.step_seconds = seconds[model.batch_size]
        profile.sweep = sorted(seconds.items())
        return profile

    def _trial(self, changes: ModelChanges) -> "_TimedTrial":
        self._emit(Progress("working"))
        return _TimedTrial(self._synchronize, self._model, changes)


class _TimedTrial:
    """The model with one set of changes: warmed up, timed once, and ready for more blocks."""

    def __init__(
        self, synchronize: Callable[[], None], model: ProfiledModel, changes: ModelChanges
    ) -> None:
        self._switched = functools.partial(model.switched, changes)
        # A loader with workers has prefetched batches, which a short trial would take for speed.
        config = DEFAULT_TIMING if "loader" in changes else _TIMING
        with self._switched():
            self.step, restart = model.trial(changes)
            self._timer = timer = BlockTimer(synchronize, config, restart=restart)
            timer.run(self.step)
        model.check()
        self.first_step_seconds, self.seconds = timer.times.first_step_seconds, _median_step(timer)
        self.block_seconds = max(timer.times.blocks[-1][1], config["block_seconds"])

    def block(self) -> float:
        """Times one more block, and returns its seconds a step."""
        with self._switched():
            self._timer.ask_for_block(round(_LEAD_IN_SECONDS / self.seconds))
            self._timer.run(self.step)
        steps, seconds = self._timer.times.blocks[-1]
        return seconds / steps


def _median_step(timer: BlockTimer) -> float:
    return statistics.median(took / steps for steps, took in timer.times.blocks)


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
