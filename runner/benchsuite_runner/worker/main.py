"""Runs a task: finds the devices, measures cases or profiles a model."""

import contextlib
import faulthandler
import importlib
import json
import os
import signal
import sys
import threading
import traceback
from pathlib import Path
from typing import TYPE_CHECKING

from benchsuite_runner.protocol import CaseStarted, Emit, Event, Failed, MeasureTask, Progress, Task
from benchsuite_runner.worker.device_checks import DeviceChecks
from benchsuite_runner.worker.failures import CaseFailure, classify

if TYPE_CHECKING:
    from benchsuite_runner.worker.backends.base import Backend

_BACKENDS = {"torch": "pytorch", "tensorflow": "tensorflow"}


def main(task_file: Path) -> None:
    task: Task = json.loads(task_file.read_text(encoding="utf-8"))
    _exit_with_the_manager()
    _log_crashes_and_hangs()
    with task_file.with_suffix(".events").open("a", encoding="utf-8", buffering=1) as events:

        def emit(event: Event) -> None:
            fields = {"event": type(event).__name__, **vars(event)}
            events.write(json.dumps(fields, default=vars) + "\n")

        try:
            _run(task, emit)
        except Exception as error:
            traceback.print_exc()
            missing = error.name if isinstance(error, ModuleNotFoundError) else None
            emit(Failed("error", classify(error).reason, missing=missing))
    # The frameworks take seconds to shut down, and nothing is left to save.
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(0)


def _run(task: Task, emit: Emit) -> None:
    """Imports come late, so that a missing library is reported."""
    importlib.import_module(task["framework"])
    package = f"benchsuite_runner.worker.backends.{_BACKENDS[task['framework']]}"
    if task["task"] == "discover":
        discovery = importlib.import_module(f"{package}.discovery")
        emit(discovery.discover(DeviceChecks(task["fatal"], emit)))
        return
    settle_allocator()
    backend: Backend = importlib.import_module(f"{package}.backend").start(task["placement"])
    emit(Progress("ready"))
    if task["task"] == "measure":
        _measure_cases(backend, task, emit)
    else:
        from benchsuite_runner.worker.profiling.model import profile_model

        emit(profile_model(backend, task, emit))


def _measure_cases(backend: "Backend", task: MeasureTask, emit: Emit) -> None:
    from benchsuite_runner.worker.measure import measure

    for number, case in enumerate(task["cases"]):
        emit(CaseStarted(number))
        print(
            f"Measuring {case['workload']['name']}: batch {case['batch_size']}, "
            f"{case['precision']}, recipe {case['recipe']}, {task['placement']}",
            flush=True,
        )
        try:
            emit(measure(backend, case, cold=number == 0))
        except Exception as error:
            traceback.print_exc()
            failure = classify(error)
            emit(Failed(failure.status, failure.reason, number))
            if not isinstance(error, CaseFailure):
                # The device may be left in a bad state; the manager starts a new worker.
                return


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


def _exit_with_the_manager() -> None:
    """Exit when the manager closes standard input. Also be the out-of-memory killer's choice."""
    with contextlib.suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
    if sys.platform == "win32":
        return  # A pending read of standard input stalls the loading of DLLs there.
    manager_pipe = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

    def watch() -> None:
        os.read(manager_pipe, 1)
        if os.getpgrp() == os.getpid():
            os.killpg(0, signal.SIGKILL)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
