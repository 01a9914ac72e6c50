"""A limit on how often each client may write."""

import math
import threading
import time
from collections import OrderedDict
from collections.abc import Callable

UPLOADS_PER_MINUTE = 120
_MAX_CLIENTS = 10_000


class RateLimit:
    """A token bucket for each client, which holds one minute's allowance."""

    def __init__(
        self, per_minute: int = UPLOADS_PER_MINUTE, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._size, self._clock = per_minute, clock
        self._buckets: OrderedDict[str, tuple[float, float]] = OrderedDict()
        self._lock = threading.Lock()

    def wait_seconds(self, client: str) -> int:
        """Takes a token and returns 0, or returns the seconds until one is available."""
        with self._lock:
            now = self._clock()
            tokens, then = self._buckets.pop(client, (self._size, now))
            tokens = min(self._size, tokens + (now - then) * self._size / 60)
            allowed = tokens >= 1
            self._buckets[client] = (tokens - 1 if allowed else tokens, now)
            if len(self._buckets) > _MAX_CLIENTS:
                self._buckets.popitem(last=False)
        return 0 if allowed else math.ceil((1 - tokens) * 60 / self._size)


# The page and the route share it, so that neither bypasses the limit.
WRITES = RateLimit()
