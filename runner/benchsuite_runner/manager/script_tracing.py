"""Runs a script under the tracer, and ends all that it started."""

import contextlib
import dataclasses
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil

from benchsuite_runner.errors import InputError
from benchsuite_runner.manager.logs import add_to_report, tail
from benchsuite_runner.manager.trace_files import read_trace
from benchsuite_runner.script_trace import (
    STOP_FILE,
    ScriptFailure,
    ScriptRequest,
    Trace,
)

_START = Path(__file__).parents[1] / "worker" / "tracing" / "start.py"
_POLL_SECONDS = 0.25
# Time to finish a step and a checkpoint, after which the script is killed.
_STOPPING_SECONDS = 90.0
_LOG_TAIL_BYTES = 4096


def trace_script(request: ScriptRequest, python: str, scratch: Path) -> Trace:
    """In the user's own environment and folder. Ctrl-C stops the script and keeps its trace."""
    folder, name = Path(request.folder), request.script or request.module
    request_file, log = folder / "request.json", scratch / "script.log"
    request_file.write_text(json.dumps(dataclasses.asdict(request)), encoding="utf-8")
    try:
        with log.open("wb") as output:
            process = subprocess.Popen(
                [python, str(_START), str(request_file)],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                # Apart from the terminal, so that Ctrl-C reaches the manager alone.
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
            )
    except OSError as error:
        raise InputError(
            f"cannot start {python}: {error.strerror}; give --python a Python program"
        ) from None
    tree = _ProcessTree(process)
    try:
        _wait(tree, request)
    finally:
        tree.kill()
    trace = read_trace(folder)
    if trace is None or trace.facts.ending is None or trace.facts.failure:
        add_to_report(scratch, f"{name}, with {python}", tail(log), failed=True)
    if trace is None:
        raise InputError(f"{python} could not run {name}: {_cause_of_death(process, log)}")
    facts = trace.facts
    if facts.ending is None and process.returncode:
        facts.failure = ScriptFailure(_cause_of_death(process, log))
    elif facts.failure and facts.failure.message.startswith("SystemExit"):
        facts.failure.message += f"; its last output was: {_last_line(log)}"
    facts.ending = facts.ending or ("failed" if facts.failure else "finished")
    trace.other_load = tree.other_load
    return trace


def _wait(tree: "_ProcessTree", request: ScriptRequest) -> None:
    allowed = None
    if request.seconds is not None:
        allowed = max(request.seconds, request.timeout_seconds or 0) + _STOPPING_SECONDS
    try:
        tree.wait(allowed)
    except KeyboardInterrupt:
        Path(request.folder, STOP_FILE).touch()
        tree.wait(_STOPPING_SECONDS)


class _ProcessTree:
    """A script and its descendants, which are remembered since they may outlive it."""

    def __init__(self, process: "subprocess.Popen[bytes]") -> None:
        self._process = process
        self._root = psutil.Process(process.pid)
        self._cpu_seconds: dict[psutil.Process, float] = {}
        self._began, self._busy_before = time.monotonic(), _busy_seconds()
        self.other_load: float | None = None

    def wait(self, seconds: float | None) -> None:
        began, polls = time.monotonic(), 0
        while seconds is None or time.monotonic() - began < seconds:
            if polls % 4 == 0:
                self._look()
            polls += 1
            time.sleep(_POLL_SECONDS)
            if self._process.poll() is not None:
                return

    def kill(self) -> None:
        if sys.platform != "win32":
            with contextlib.suppress(OSError):
                os.killpg(self._process.pid, signal.SIGKILL)
        for member in (self._root, *self._cpu_seconds):
            with contextlib.suppress(psutil.Error):
                member.kill()
        # Bounded: a process stuck in a GPU driver cannot be killed.
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(30)

    def _look(self) -> None:
        with contextlib.suppress(psutil.Error):
            living = {}
            for member in (self._root, *self._root.children(recursive=True)):
                with contextlib.suppress(psutil.Error):
                    times = member.cpu_times()
                    living[member] = sum(times[:4])  # Its own, and its finished children's.
            self._cpu_seconds |= living
            if (elapsed := time.monotonic() - self._began) > 1 and sys.platform == "linux":
                others = _busy_seconds() - self._busy_before - sum(living.values())
                self.other_load = max(others / elapsed, 0.0)


def _busy_seconds() -> float:
    """Of the CPUs that this process may use."""
    if sys.platform != "linux":
        return 0.0
    usable, times = os.sched_getaffinity(0), psutil.cpu_times(percpu=True)
    return sum(t.user + t.nice + t.system + t.steal for n, t in enumerate(times) if n in usable)


def _cause_of_death(process: "subprocess.Popen[bytes]", log: Path) -> str:
    code = process.returncode or 0
    how = f"it was killed by signal {-code}" if code < 0 else f"it exited with status {code}"
    return f"{how}; its last output was: {line}" if (line := _last_line(log)) else how


def _last_line(log: Path) -> str:
    """Before any traceback, which the tracer or the crash handler printed."""
    text = tail(log, _LOG_TAIL_BYTES)
    text = text.partition("Fatal Python error")[0].partition("Traceback (most recent")[0]
    return next(reversed(text.strip().splitlines()), "")[:300]
