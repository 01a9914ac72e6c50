"""What the watchers note, and when enough has been seen."""

import functools
import os
import sys
import time
import traceback
from collections.abc import Callable
from typing import Any

from benchsuite_runner.protocol import Emit, ScriptTrace

_BOUNDARIES = 2
_STEPS_AFTER = 5
_LEAST_STEPS = 60
_MOST_STEPS = 200_000


class Log:
    """A step is [its end, seconds waited for data, its input's shape, its kind].

    The kind is `plain`, `boundary` for an epoch's first, or the name of a trial that it served.
    """

    def __init__(self, seconds: float, emit: Emit) -> None:
        self._began, self._seconds, self._emit = time.perf_counter(), seconds, emit
        self._pid = os.getpid()
        self.steps: list[tuple[float, float, str | None, str]] = []
        self.facts: dict[str, Any] = {}
        self.work_began: float | None = None
        self.waited = 0.0
        self.at_boundary = False
        self._last_boundary = 0
        self._boundaries = 0
        self._own_seconds = 0.0

    def now(self) -> float:
        """The script's clock, which stands still while a watcher does work of its own."""
        return time.perf_counter() - self._began - self._own_seconds

    def aside(self, work: Callable[[], None]) -> None:
        began = time.perf_counter()
        try:
            work()
        except Exception:  # A watcher's failure must never become the script's.
            traceback.print_exc()
        self._own_seconds += time.perf_counter() - began

    def work_begins(self) -> None:
        if self.work_began is None:
            self.work_began = self.now()

    def restart(self) -> None:
        """What looked like steps were only calls before the training."""
        self.steps, self._boundaries, self.at_boundary = [], 0, False

    def step(self, shape: object = None, kind: str = "plain") -> None:
        if self.at_boundary and self.steps:
            kind, self._last_boundary = "boundary", len(self.steps)
            self._boundaries += 1
        self.steps.append((self.now(), self.waited, str(shape) if shape else None, kind))
        self.waited, self.at_boundary = 0.0, False
        count = len(self.steps)
        seen = self._boundaries >= _BOUNDARIES and count >= max(
            self._last_boundary + _STEPS_AFTER, _LEAST_STEPS
        )
        seen |= self._boundaries >= _LEAST_STEPS
        if (
            seen or count >= _MOST_STEPS or self.now() > self._seconds
        ) and os.getpid() == self._pid:
            # Between two steps no file is half written, and no `finally` can save a partial model.
            self.finish()
            sys.stdout.flush()
            os._exit(0)

    def finish(self) -> None:
        self._emit(
            ScriptTrace(
                **self.facts, work_began=self.work_began, ended=self.now(), steps=self.steps
            )
        )


def wrap(owner: type, name: str, around: Callable[..., Any]) -> None:
    """Make a method call `around(real, self, ...)`."""
    real = getattr(owner, name)

    @functools.wraps(real)
    def wrapped(*arguments: Any, **options: Any) -> Any:
        return around(real, *arguments, **options)

    setattr(owner, name, wrapped)
