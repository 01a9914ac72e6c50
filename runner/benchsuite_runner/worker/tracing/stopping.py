"""Ends a script early, at a moment when it is writing no file."""

import contextlib
import gc
import io
import os
import signal
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import NoReturn

from benchsuite_runner.script_trace import STOP_FILE, ScriptRequest
from benchsuite_runner.worker.tracing.sampler import WRITING_FILE
from benchsuite_runner.worker.tracing.snapshots import snapshot_of_thread
from benchsuite_runner.worker.tracing.tracer import Tracer

_LEAST_STEPS = 4
_POLL_SECONDS = 0.2
# How long to wait for the end of a step, before stopping the script wherever it is.
_GRACE_SECONDS = 4.0
_QUIET_SECONDS = 0.3
# A thread that never stops writing is a logger, not a checkpoint.
_LONGEST_WRITE_SECONDS = 60.0


class EarlyStop:
    """The process exits without unwinding, so no `finally` can save a half-trained model over a
    good one. The manager ends the script's child processes.
    """

    def __init__(self, tracer: Tracer, request: ScriptRequest) -> None:
        self._tracer, self._request, self._folder = tracer, request, Path(request.folder)
        self._manager = os.getppid()
        self._polled = 0.0
        self._due: float | None = None
        # Held by the thread that ends the trace.
        self.ending = threading.Lock()
        tracer.may_stop = self._between_steps
        tracer.sampler.after_sample = self._poll

    def _between_steps(self) -> None:
        if self._due is None or self._others_are_writing() or not self.ending.acquire(False):
            return
        self._finish(probe=True)
        self._exit()

    def _poll(self) -> None:
        now = time.perf_counter()
        if now - self._polled < _POLL_SECONDS:
            return
        self._polled = now
        if self._due is None:
            self._due = now if self._is_due(now - self._tracer.facts.began) else None
        elif now - self._due > _GRACE_SECONDS:
            self._stop_mid_step(now)

    def _is_due(self, elapsed: float) -> bool:
        if (self._folder / STOP_FILE).exists() or os.getppid() != self._manager:
            return True
        enough = self._tracer.facts.step_count >= _LEAST_STEPS
        limit = self._request.seconds if enough else self._request.timeout_seconds
        return limit is not None and elapsed > limit

    def _stop_mid_step(self, now: float) -> None:
        sampler = self._tracer.sampler
        wrote = now - sampler.main_wrote_at < _QUIET_SECONDS and not self._waited_too_long()
        if wrote or self._others_are_writing() or not self.ending.acquire(False):
            return
        self._finish(probe=False)
        self._exit()

    def _waited_too_long(self) -> bool:
        return self._due is not None and time.perf_counter() - self._due > _LONGEST_WRITE_SECONDS

    def _others_are_writing(self) -> bool:
        with contextlib.suppress(OSError):
            age = time.time() - (self._folder / WRITING_FILE).stat().st_mtime
            return age < _QUIET_SECONDS and not self._waited_too_long()
        return False

    def _finish(self, *, probe: bool) -> None:
        tracer = self._tracer
        tracer.facts.last_frames = tracer.table.user_frames(snapshot_of_thread(tracer.thread))
        with contextlib.suppress(OSError):  # The folder is gone if the manager is.
            tracer.finish("stopped", probe=probe)

    def _exit(self) -> NoReturn:
        objects = gc.get_objects()
        # When stopped in the middle of a step, the script has run on and may have begun to save.
        while not self._waited_too_long() and self._tracer.thread != threading.get_ident():
            if not self._tracer.sampler.main_is_writing():
                break
            time.sleep(_POLL_SECONDS)
        for each in objects:
            if type(each) in (io.TextIOWrapper, io.BufferedWriter, tempfile.TemporaryDirectory):
                _release(each)
        if sys.platform != "win32" and os.getppid() != self._manager:
            os.killpg(0, signal.SIGKILL)
        os._exit(0)


def _release(
    resource: "io.TextIOWrapper | io.BufferedWriter | tempfile.TemporaryDirectory[str]",
) -> None:
    """What an ordinary exit would have done: write out what was logged, and delete scratch."""
    with contextlib.suppress(OSError, ValueError):
        if isinstance(resource, tempfile.TemporaryDirectory):
            resource.cleanup()
        elif resource.writable():
            resource.flush()
