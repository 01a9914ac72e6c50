"""Runs a task: finds the devices, measures cases, profiles a model or runs a script."""

import contextlib
import faulthandler
import importlib
import json
import os
import signal
import sys
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from benchsuite_runner.protocol import (
    Emit,
    Event,
    Failed,
    MeasureTask,
    Progress,
    RankTask,
    Task,
    Turn,
)
from benchsuite_runner.script_spec import ScriptSpec
from benchsuite_runner.worker.device_checks import DeviceChecks
from benchsuite_runner.worker.failures import classify
from benchsuite_runner.worker.protection import protect_files

if TYPE_CHECKING:
    from benchsuite_runner.worker.backends.base import Backend

_BACKENDS = {"torch": "pytorch", "tensorflow": "tensorflow"}


def main(task_file: Path) -> None:
    task: Task | RankTask = json.loads(task_file.read_text(encoding="utf-8"))
    if task["task"] == "rank":
        from benchsuite_runner.worker.results.rank_results import run_rank

        run_rank(task)
        return
    protect_files()
    turns = _turns_from_manager()
    # Be the out-of-memory killer's choice, rather than the manager.
    with contextlib.suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
    _log_crashes_and_hangs()
    if task["task"] == "watch":
        from benchsuite_runner.worker.tracing.script import watch

        # It then ends as any Python program does, with its threads and exit handlers.
        watch(task)
        return
    with task_file.with_suffix(".events").open("a", encoding="utf-8", buffering=1) as events:

        def emit(event: Event) -> None:
            fields = {"event": type(event).__name__, **vars(event)}
            events.write(json.dumps(fields, default=vars) + "\n")

        try:
            _run(task, turns, emit)
        except Exception as error:
            traceback.print_exc()
            missing = error.name if isinstance(error, ModuleNotFoundError) else None
            emit(Failed("error", classify(error).reason, missing=missing))
    # The frameworks take seconds to shut down, and nothing is left to save.
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(0)


def _turns_from_manager() -> Iterator[Turn]:
    """Takes over standard input, so that the user's code reads nothing from it."""
    pipe = os.fdopen(os.dup(0), "rb", buffering=0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    return map(json.loads, iter(lambda: pipe.readline() or os._exit(1), None))


def _run(task: Task, turns: Iterator[Turn], emit: Emit) -> None:
    """Imports come late, so that a missing library is reported."""
    if task["task"] == "script":
        from benchsuite_runner.worker.tracing.function_turns import call_in_turns
        from benchsuite_runner.worker.tracing.script_turns import ScriptInTurns

        if ScriptSpec(*task["script"]).function:
            call_in_turns(task, turns, emit)
        else:
            ScriptInTurns(task, turns, emit).run()
        return
    assert task["task"] != "watch"
    importlib.import_module(task["framework"])
    package = f"benchsuite_runner.worker.backends.{_BACKENDS[task['framework']]}"
    if task["task"] == "discover":
        discovery = importlib.import_module(f"{package}.discovery")
        emit(discovery.discover(DeviceChecks(task["fatal"], emit)))
        return
    if task["task"] == "count":
        emit(importlib.import_module(f"{package}.meta_count").count_task(task))
        return
    settle_allocator()
    backend: Backend = importlib.import_module(f"{package}.backend").start(task["placement"])
    if task["task"] == "measure" and task["framework"] == "torch" and _may_train(task):
        # The first optimiser imports it, for seconds. Now, workers import side by side.
        importlib.import_module("torch._dynamo")
    emit(Progress("ready"))
    if task["task"] == "measure":
        from benchsuite_runner.worker.case_turns import CasesInTurns

        CasesInTurns(backend, task, emit).run(turns)
    else:
        from benchsuite_runner.worker.profiling.model import profile_model

        emit(profile_model(backend, task, emit))


def _may_train(task: MeasureTask) -> bool:
    return any(case["workload"]["kind"] in ("train", "dqn", "custom") for case in task["cases"])


def _log_crashes_and_hangs() -> None:
    """Print every thread's stack on a crash in native code, or when the manager gives up."""
    faulthandler.enable()
    if sys.platform != "win32":
        faulthandler.register(signal.SIGUSR1)


def settle_allocator() -> None:
    """Raise glibc's moving mmap threshold to its ceiling, as a large case before would have.

    Otherwise a small network runs slower alone than after a large one.
    """
    bytes(31 * 2**20)
