"""A limit on how often each client may write."""

import math
import threading
import time
from collections import OrderedDict
from collections.abc import Callable

UPLOADS_A_MINUTE = 120
_REMEMBERED_CLIENTS = 10_000


class RateLimit:
    """A bucket for each client, which holds a minute's allowance and refills evenly."""

    def __init__(
        self, a_minute: int = UPLOADS_A_MINUTE, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._size, self._clock = a_minute, clock
        self._buckets: OrderedDict[str, tuple[float, float]] = OrderedDict()
        self._lock = threading.Lock()

    def wait_seconds(self, client: str) -> int:
        """0, using up one turn; or how long until there is one."""
        with self._lock:
            now = self._clock()
            turns, then = self._buckets.pop(client, (self._size, now))
            turns = min(self._size, turns + (now - then) * self._size / 60)
            allowed = turns >= 1
            self._buckets[client] = (turns - allowed, now)
            if len(self._buckets) > _REMEMBERED_CLIENTS:
                self._buckets.popitem(last=False)
        return 0 if allowed else math.ceil((1 - turns) * 60 / self._size)


# The page and the route share it, so that neither is a way round the other.
WRITES = RateLimit()
