"""A worker as a process, and the one loop that reads workers' events."""

from __future__ import annotations

import contextlib
import json
import os
import re
import signal
import subprocess
import sys
import threading
import time
import uuid
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import psutil
from pydantic import TypeAdapter

from benchsuite_runner.errors import InputError
from benchsuite_runner.fingerprint.tree import Tree
from benchsuite_runner.manager.interpreters import interpreter, interpreter_variable
from benchsuite_runner.manager.logs import add_to_report, tail
from benchsuite_runner.protocol import EVENTS, CaseStarted, Event, Failed, Task, Turn

POLL_SECONDS = 0.25
_SHORTEST_POLL_SECONDS = 0.002

_START = Path(__file__).parents[1] / "worker" / "start.py"
_LOG_TAIL_BYTES = 2**16


def _oom_kills() -> int:
    counted = re.search(r"^oom_kill (\d+)", Tree().text("proc/vmstat"), re.MULTILINE)
    return int(counted[1]) if counted else 0


def _own_process_group() -> dict[str, Any]:
    """So that Ctrl-C reaches only the manager. It stays in the manager's session, since the system
    then wakes and ends a paused worker whose manager was killed.
    """
    if sys.platform == "win32":
        return {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}
    return {"process_group": 0} if sys.version_info >= (3, 11) else {"preexec_fn": os.setpgrp}


@cache
def _validator(name: str) -> TypeAdapter[Event]:
    return TypeAdapter(next(kind for kind in EVENTS if kind.__name__ == name))


class Worker:
    """Events come through a file of their own; what the frameworks print goes to a log."""

    def __init__(
        self,
        task: Task,
        environment: Mapping[str, str | None],
        scratch: Path,
        working_folder: Path | None = None,
    ) -> None:
        variables = {k: v for k, v in {**os.environ, **environment}.items() if v is not None}
        stem = scratch / uuid.uuid4().hex
        self._log, events = stem.with_suffix(".log"), stem.with_suffix(".events")
        events.touch()
        stem.with_suffix(".json").write_text(json.dumps(task))
        self._task, self._python = task, interpreter(task["framework"], variables)
        self._oom_kills_before = _oom_kills()
        self._failures: list[str] = []
        self._is_paused = False
        self._unread: deque[bytes] = deque()
        try:
            with self._log.open("wb") as log:
                self._process = subprocess.Popen(
                    [self._python, str(_START), str(stem.with_suffix(".json"))],
                    stdin=subprocess.PIPE,
                    stdout=log,
                    stderr=log,
                    bufsize=0,
                    env=variables,
                    cwd=working_folder,
                    **_own_process_group(),
                )
        except OSError as error:
            raise InputError(
                f"cannot start {self._python}: {error.strerror}; set "
                f"{interpreter_variable(task['framework'])} to a Python program, or unset it"
            ) from None
        self.pid = self._process.pid
        self._events, self._partial = events.open("rb"), b""
        self.ended = threading.Event()
        threading.Thread(target=self._reap, daemon=True).start()

    def __enter__(self) -> Worker:
        return self

    def __exit__(self, *_: object) -> None:
        """End the worker, and keep its log if it failed."""
        if self.crashed:
            self._failures.append(self.exit_failure().reason)
        self.kill()
        self._events.close()
        if self._process.stdin:
            self._process.stdin.close()
        if self._failures or self._task["task"] == "discover":
            title = f"{self._task['task']} in {self._task['framework']}, with {self._python}"
            title = "\n".join([title, *self._failures])
            add_to_report(self._log.parent, title, tail(self._log), failed=bool(self._failures))

    def give_turn(self, turn: Turn) -> None:
        """A worker that has died is reported by its events."""
        assert self._process.stdin
        if self._is_paused:
            self._set_paused(False)
        with contextlib.suppress(OSError):
            self._process.stdin.write(json.dumps(turn).encode() + b"\n")

    def pause(self) -> None:
        """Until its next turn. Its threads would spin, and its loaders prefetch, in another's."""
        self._set_paused(True)

    def _set_paused(self, paused: bool) -> None:
        self._is_paused = paused
        if self.ended.is_set():
            return
        with contextlib.suppress(OSError, psutil.Error):
            if sys.platform == "win32":
                root = psutil.Process(self.pid)
                for process in (root, *root.children(recursive=True)):
                    process.suspend() if paused else process.resume()
            else:
                os.killpg(self.pid, signal.SIGSTOP if paused else signal.SIGCONT)

    def kill(self) -> None:
        """End the worker and all that it started."""
        with contextlib.suppress(OSError, psutil.Error):
            if sys.platform == "win32":
                for child in psutil.Process(self.pid).children(recursive=True):
                    child.kill()
            else:
                os.killpg(self.pid, signal.SIGKILL)
        self._process.kill()
        # Bounded: a process stuck in a GPU driver cannot be killed.
        self.ended.wait(30)

    @property
    def crashed(self) -> bool:
        return bool(self._process.returncode)

    def new_events(self) -> Iterator[Event]:
        *lines, self._partial = (self._partial + self._events.read()).split(b"\n")
        self._unread += lines
        while self._unread:
            fields = json.loads(self._unread.popleft())
            event = _validator(fields.pop("event")).validate_python(fields)
            # A framework that is not installed has not failed.
            if isinstance(event, Failed) and event.missing != self._task["framework"]:
                self._failures.append(f"{event.status}: {event.reason}")
            yield event

    def give_up(self, reason: str) -> None:
        """Count a worker that hangs as failed, and have it print its threads' stacks."""
        self._failures.append(reason)
        if sys.platform != "win32":
            self._process.send_signal(signal.SIGUSR1)
            self.ended.wait(0.5)

    def exit_failure(self) -> Failed:
        """Why a worker ended before it had finished its task."""
        code, text = self._process.returncode, tail(self._log, _LOG_TAIL_BYTES)
        # The stacks that a crash prints come after its message.
        lines = text.partition("Fatal Python error")[0].strip().splitlines()
        lines = [line for line in lines if not line.startswith("Measuring ")] or [""]
        # Behind a shell wrapper, a signal shows as 128 plus its number.
        if code in (-9, 137) and _oom_kills() > self._oom_kills_before:
            return Failed("oom", "the system ran out of memory and killed the worker")
        if re.search(r"bad_alloc|MemoryError|out of memory", " ".join(lines[-3:]), re.IGNORECASE):
            return Failed("oom", f"the worker ran out of memory: {lines[-1]}")
        if code == -9:
            return Failed("error", "the worker was killed (signal 9)")
        how = f"was killed by signal {-code}" if code < 0 else f"exited with status {code}"
        return Failed("error", f"the worker {how}" + (f": {lines[-1]}" if lines[-1] else ""))

    def _reap(self) -> None:
        self._process.wait()
        self.ended.set()


def events_of(
    workers: Sequence[Worker],
    timeout_after: Callable[[Event | None], float],
    on_poll: Callable[[], None] = lambda: None,
    expected_seconds: float = 0.0,
) -> Iterator[Event]:
    """The first worker's events and any worker's failure. The caller stops when it has its result.

    Otherwise the last event is `Failed`: a worker ended, or was silent for longer than
    `timeout_after` allows after the latest event. It looks most often around `expected_seconds`.
    """
    first, *others = workers
    allowed, since = timeout_after(None), time.monotonic()
    due = since + expected_seconds
    while True:
        early = due - time.monotonic()
        wait = min(max(early * 0.7, -early / 20, _SHORTEST_POLL_SECONDS), POLL_SECONDS)
        ended = [first] if first.ended.wait(wait) else []
        ended = [other for other in others if other.crashed] + ended
        on_poll()
        for other in others:
            yield from (event for event in other.new_events() if isinstance(event, Failed))
        for event in first.new_events():
            yield event
            allowed, since = timeout_after(event), time.monotonic()
        if ended:
            yield ended[0].exit_failure()
            return
        if time.monotonic() - since > allowed:
            reason = f"no result in {allowed:g} s"
            for worker in workers:
                worker.give_up(reason)
            yield Failed("timeout", reason)
            return


def answer_of(
    workers: Sequence[Worker],
    turn: Turn | None,
    timeout_seconds: float,
    expected_seconds: float = 0.0,
    on_poll: Callable[[], None] = lambda: None,
) -> Event:
    """Gives the workers a turn, or without one waits for their start. They are then paused."""
    for worker in workers if turn is not None else ():
        worker.give_turn(turn or {})
    events = events_of(workers, lambda _: timeout_seconds, on_poll, expected_seconds)
    answer = next(event for event in events if not isinstance(event, CaseStarted))
    # Ranks end a turn at different moments, and one may still have a message to send.
    if len(workers) == 1:
        workers[0].pause()
    return answer
