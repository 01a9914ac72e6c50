"""Runs disk and DuckDB writes on a thread, while the next bundle is read."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any


class Background:
    """Runs calls in order on one thread. A call's error is raised by a later `do` or `wait`."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1)
        self._waiting: deque[Future[Any]] = deque()

    def do(self, call: Callable[[], object], backlog: int) -> None:
        """Blocks while more than `backlog` calls are queued, which bounds their memory."""
        self._waiting.append(self._thread.submit(call))
        self.wait(backlog)

    def wait(self, backlog: int = 0) -> None:
        while len(self._waiting) > backlog:
            self._waiting.popleft().result()

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)
