"""Records the evidence for `explain` and `predict`. It draws no conclusion."""

import contextlib
import statistics
import time
from collections.abc import Callable
from typing import Any

from benchsuite_runner.worker.backends.base import Backend
from benchsuite_runner.worker.failures import classify
from benchsuite_runner.worker.profiling.user_model import Changes, ProfiledModel, Step, blame
from benchsuite_runner.worker.timing import BlockTimer, TimingConfig

_PACE = TimingConfig(block_seconds=0.06, timed_seconds=0.3, warmup_seconds=0.5)
_LONGEST_SWEPT_STEP_SECONDS = 0.2
_LARGEST_SWEPT_BYTES = 2**28
_BEATEN = 1.1


def _timed(backend: Backend, step: Step, pace: TimingConfig = _PACE) -> tuple[float, float]:
    """The first step's seconds, and a warm one's."""
    timer = BlockTimer(backend.synchronize, pace=pace)
    timer.run(step)
    assert timer.first_step_seconds
    return timer.first_step_seconds, statistics.median(took / n for n, took in timer.blocks)


def _trial(backend: Backend, model: ProfiledModel, changes: Changes) -> tuple[float, float]:
    # A loader with workers has batches in hand, which a short trial would take for its speed.
    pace = TimingConfig() if "loader" in changes else _PACE
    with model.stepping(changes) as step:
        times = _timed(backend, step, pace)
    model.check()
    return times


def study(backend: Backend, job: dict[str, Any], emit: Callable[..., None]) -> None:
    case = job["case"]
    backend.prepare(case)
    try:
        model = backend.profiled_model(case)
        emit("loaded")
        _STUDIES[job["study"]](backend, model, job, emit)
    except Exception as error:
        failure = blame(error, case["workload"].get("file", ""), "running the model")
        emit("failed", status=failure.status, reason=failure.reason)


def _describe(
    _: Backend, model: ProfiledModel, __: dict[str, Any], emit: Callable[..., None]
) -> None:
    with model.stepping({}) as step:
        step()
    emit("result", **model.facts(), operations=model.count())


def _survey(
    backend: Backend, model: ProfiledModel, job: dict[str, Any], emit: Callable[..., None]
) -> None:
    first, warm = _trial(backend, model, {})
    facts = model.facts()
    emit("progress")
    with model.stepping({}) as step:
        step()
        backend.synchronize()
        began = time.perf_counter()
        step()
        returned = time.perf_counter() - began
        backend.synchronize()
        facts["unwaited_share"] = 1 - returned / (time.perf_counter() - began)
    if job["device"] != "cpu":
        facts["copy_seconds"] = _timed(backend, model.copy_step())[1]
    if facts["has_loader"]:
        facts["loaded_step_seconds"] = _trial(backend, model, {"loader": None})[1]
    sweep = {model.batch_size: warm}
    for size in sorted(set(job["batch_sizes"]) - {model.batch_size}):
        emit("progress")
        below = max((known for known in sweep if known < size), default=None)
        too_slow = below is not None and sweep[below] > _LONGEST_SWEPT_STEP_SECONDS
        too_large = facts["batch_bytes"] * size / model.batch_size > _LARGEST_SWEPT_BYTES
        if size > model.batch_size and (too_slow or too_large):
            break
        try:
            sweep[size] = _trial(backend, model, {"batch_size": size})[1]
        except Exception as error:
            # Batch norm cannot train on one sample, and some models have a fixed batch.
            if classify(error).status == "oom":
                break
    for size in _beaten_by_larger(sweep):
        emit("progress")
        changes = {} if size == model.batch_size else {"batch_size": size}
        # Memory may be short after the largest batch. The first timing then stands.
        with contextlib.suppress(Exception):
            sweep[size] = min(sweep[size], _trial(backend, model, changes)[1])
    times = {"first_step_seconds": first, "step_seconds": sweep[model.batch_size]}
    emit("result", **facts, **times, sweep=sorted(sweep.items()), operations=model.count())


def _beaten_by_larger(sweep: dict[int, float]) -> list[int]:
    """The batch sizes that took longer than a larger one, which is usually a disturbed timing."""
    return [
        size
        for size, took in sweep.items()
        if any(larger > size and took > _BEATEN * other for larger, other in sweep.items())
    ]


def _trials(
    backend: Backend, model: ProfiledModel, job: dict[str, Any], emit: Callable[..., None]
) -> None:
    seconds: dict[str, float] = {}
    failures: dict[str, str] = {}
    for name, changes in job["trials"]:
        emit("progress")
        try:
            seconds[name] = _trial(backend, model, changes)[1]
        except Exception as error:
            failures[name] = classify(error).reason[:200]
    emit("result", seconds=seconds, failures=failures)


_STUDIES = {"describe": _describe, "survey": _survey, "trials": _trials}
