"""A run's progress, with this machine's rank as soon as there is one."""

import math
import time
from collections.abc import Callable

from benchsuite.render.progress import RunProgress
from benchsuite_registry.analysis.scale.ranking import Ranking
from benchsuite_registry.reports import scale_text
from benchsuite_runner.schema.bundle import Bundle

_SECONDS_BETWEEN_RANKS = 15.0


class RankedProgress(RunProgress):
    """Ranks again when more cases have a figure, since that is what narrows the interval."""

    def __init__(
        self,
        ranking_of: Callable[[Bundle], Ranking | None],
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        super().__init__()
        self._ranking_of, self._clock = ranking_of, clock
        self._cases, self._said, self._said_at = 0, "", -math.inf

    def measured(self, so_far: Callable[[], Bundle]) -> None:
        if self._clock() - self._said_at < _SECONDS_BETWEEN_RANKS:
            return
        bundle = so_far()
        if (cases := sum(bool(case.rounds) for case in bundle.cases)) == self._cases:
            return
        self._cases, ranking = cases, self._ranking_of(bundle)
        if not (ranking and ranking.ranks_own):
            return
        if (text := " ".join(scale_text.own_sentences(ranking))) != self._said:
            self._said, self._said_at = text, self._clock()
            self.info(f"So far: {text}")
