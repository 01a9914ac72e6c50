"""A worker as a process: its interpreter, its events, its deadline and its end."""

from __future__ import annotations

import contextlib
import json
import os
import re
import signal
import subprocess
import sys
import threading
import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import psutil

from benchsuite_runner.errors import InputError
from benchsuite_runner.fingerprint.tree import Tree
from benchsuite_runner.manager.interpreters import interpreter, interpreter_variable
from benchsuite_runner.manager.logs import keep_log

Event = dict[str, Any]

# As a variable's value, takes it out of the worker's environment.
UNSET = "\0"

_START = Path(__file__).parents[1] / "worker" / "start.py"
_LOG_TAIL_BYTES = 2**16


def _kills_for_memory() -> int:
    counted = re.search(r"^oom_kill (\d+)", Tree().text("proc/vmstat"), re.MULTILINE)
    return int(counted[1]) if counted else 0


class Worker:
    """Results come through a file of their own; the frameworks' noise goes to a log."""

    def __init__(
        self, job: Mapping[str, Any], environment: Mapping[str, str], scratch: Path
    ) -> None:
        stem = scratch / uuid.uuid4().hex
        self._log, events = stem.with_suffix(".log"), stem.with_suffix(".events")
        events.touch()
        stem.with_suffix(".json").write_text(json.dumps({**job, "events": str(events)}))
        self._kills_before = _kills_for_memory()
        python = job.get("python") or interpreter(job["framework"])
        self._title = f"{job['task']} in {job['framework']}, with {python}"
        self._is_discovery = job["task"] == "discover"
        self._framework = job["framework"]
        self._failures: list[str] = []
        try:
            with self._log.open("wb") as log:
                self._process = subprocess.Popen(
                    [python, str(_START), str(stem.with_suffix(".json"))],
                    stdin=subprocess.PIPE,
                    stdout=log,
                    stderr=log,
                    env={k: v for k, v in {**os.environ, **environment}.items() if v != UNSET},
                    # Apart from the terminal, so that Ctrl-C reaches the manager alone.
                    start_new_session=True,
                    creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
                )
        except OSError as error:
            raise InputError(
                f"cannot start {python}: {error.strerror}; set "
                f"{interpreter_variable(job['framework'])} to a Python program, or unset it"
            ) from None
        self.pid = self._process.pid
        self._events, self._partial = events.open("rb"), b""
        self.ended = threading.Event()
        threading.Thread(target=self._reap, daemon=True).start()

    def __enter__(self) -> Worker:
        return self

    def __exit__(self, *_: object) -> None:
        """End the worker and all that it started, and keep its log if it failed."""
        if self._process.returncode:
            self._failures.append(self.cause_of_death()[1])
        with contextlib.suppress(OSError, psutil.Error):
            if sys.platform == "win32":
                for child in psutil.Process(self.pid).children(recursive=True):
                    child.kill()
            else:
                os.killpg(self.pid, signal.SIGKILL)
        self._process.kill()
        # Bounded: a process stuck in a GPU driver cannot be killed.
        self.ended.wait(30)
        self._events.close()
        if self._process.stdin:
            self._process.stdin.close()
        if self._failures or self._is_discovery:
            title = "\n".join([self._title, *self._failures])
            keep_log(self._log.parent, self._log, title, failed=bool(self._failures))

    def give_up(self, reason: str) -> None:
        """Count a worker that hangs as failed, and have it print where its threads are."""
        self._failures.append(reason)
        if sys.platform != "win32":
            self._process.send_signal(signal.SIGUSR1)
            self.ended.wait(0.5)

    @property
    def succeeded(self) -> bool:
        return self._process.returncode == 0

    def new_events(self) -> Sequence[Event]:
        *lines, self._partial = (self._partial + self._events.read()).split(b"\n")
        events = [json.loads(line) for line in lines]
        for event in events:
            # A framework that is not installed has not failed.
            if event["event"] in ("failed", "broken") and event.get("missing") != self._framework:
                self._failures.append(f"{event.get('status', 'error')}: {event['reason']}")
        return events

    def cause_of_death(self) -> tuple[str, str]:
        """A status and a reason for a worker that ended without a word."""
        code = self._process.returncode
        with self._log.open("rb") as log:
            log.seek(max(0, self._log.stat().st_size - _LOG_TAIL_BYTES))
            text = log.read().decode(errors="replace")
        # The stacks that a crash prints come after its message.
        lines = text.partition("Fatal Python error")[0].strip().splitlines()
        lines = [line for line in lines if not line.startswith("Measuring ")] or [""]
        # Behind a shell wrapper, a signal shows as 128 plus its number.
        if code in (-9, 137) and _kills_for_memory() > self._kills_before:
            return "oom", "the system ran out of memory and killed the worker"
        if re.search(r"bad_alloc|MemoryError|out of memory", " ".join(lines[-3:]), re.IGNORECASE):
            return "oom", f"the worker ran out of memory: {lines[-1]}"
        if code == -9:
            return "error", "the worker was killed (signal 9)"
        how = f"was killed by signal {-code}" if code < 0 else f"exited with status {code}"
        return "error", f"the worker {how}" + (f": {lines[-1]}" if lines[-1] else "")

    def _reap(self) -> None:
        self._process.wait()
        self.ended.set()
