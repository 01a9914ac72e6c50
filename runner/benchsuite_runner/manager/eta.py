"""How much longer a run will take, judged by how long its cases have taken so far."""

import statistics
from collections.abc import Sequence

from benchsuite_runner.schema.case import CaseKey


class TimeEstimate:
    def __init__(self) -> None:
        self._seconds: dict[tuple[object, ...], list[float]] = {}

    def took(self, key: CaseKey, seconds: float) -> None:
        """`seconds` includes the worker's start, for the case that waited for it."""
        self._seconds.setdefault(key.identity(), []).append(seconds)

    def seconds_left(self, rounds_left: Sequence[tuple[CaseKey, int]]) -> float | None:
        if not self._seconds:
            return None
        known = {identity: statistics.fmean(each) for identity, each in self._seconds.items()}
        typical = statistics.fmean(known.values())
        return sum(known.get(key.identity(), typical) * count for key, count in rounds_left)
