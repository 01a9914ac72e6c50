"""Runs a job: finds the devices, measures cases, studies a model or watches a script."""

import contextlib
import faulthandler
import importlib
import json
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchsuite_runner.worker.device_checks import DeviceChecks
from benchsuite_runner.worker.failures import CaseFailure, classify

_BACKENDS = {"torch": "pytorch", "tensorflow": "tensorflow"}

Emit = Callable[..., None]


def main(job_file: Path) -> None:
    job = json.loads(job_file.read_text(encoding="utf-8"))
    _die_with_the_manager()
    _log_crashes_and_hangs()
    with open(job["events"], "a", encoding="utf-8", buffering=1) as events:

        def emit(event: str, **fields: Any) -> None:
            events.write(json.dumps({"event": event, **fields}) + "\n")

        try:
            _run(job, emit)
        except Exception as error:
            traceback.print_exc()
            missing = error.name if isinstance(error, ModuleNotFoundError) else None
            emit("broken", reason=classify(error).reason, missing=missing)
    # The frameworks take seconds to tear themselves down, and nothing is left to save.
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(0)


def _run(job: dict[str, Any], emit: Emit) -> None:
    if job["task"] == "watch":
        importlib.import_module("benchsuite_runner.worker.profiling.script.script").watch(job, emit)
        return
    started = time.perf_counter()
    importlib.import_module(job["framework"])
    package = f"benchsuite_runner.worker.backends.{_BACKENDS[job['framework']]}"
    if job["task"] == "discover":
        checks = DeviceChecks(job["fatal"], emit)
        emit("found", **importlib.import_module(f"{package}.discovery").discover(checks))
        return

    from benchsuite_runner.worker.measure import measure

    settle_allocator()
    backend = importlib.import_module(f"{package}.backend").start(job)
    emit("ready", seconds=time.perf_counter() - started)
    if job["task"] == "study":
        importlib.import_module("benchsuite_runner.worker.profiling.model").study(
            backend, job, emit
        )
        return
    for number, case in enumerate(job["cases"]):
        emit("start", case=number)
        print(_describe(job, case), flush=True)
        try:
            emit("done", case=number, **measure(backend, case, cold=number == 0))
        except Exception as error:
            traceback.print_exc()
            failure = classify(error)
            emit("failed", case=number, status=failure.status, reason=failure.reason)
            if not isinstance(error, CaseFailure):
                # The device may be left in a bad state; the manager starts a new worker.
                return


def _describe(job: dict[str, Any], case: dict[str, Any]) -> str:
    return (
        f"Measuring {case['workload']['name']} on {job['device']} {job['device_indices']}: "
        f"batch {case['batch_size']}, {case['precision']}, {job['threads']} threads, "
        f"recipe {case['recipe']}"
    )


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


def _die_with_the_manager() -> None:
    """The manager holds standard input open. Also volunteer to the out-of-memory killer."""
    with contextlib.suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
    if sys.platform == "win32":
        return  # A pending read of standard input stalls the loading of DLLs there.
    lifeline = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

    def watch() -> None:
        os.read(lifeline, 1)
        if os.getpgrp() == os.getpid():
            os.killpg(0, signal.SIGKILL)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
