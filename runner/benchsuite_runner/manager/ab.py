"""Times pairs of processes until the answer is settled or the time is up."""

import time
from collections.abc import Callable

from benchsuite_runner.errors import BenchsuiteError
from benchsuite_runner.manager.pairs import OutOfTimeError, PairTimer
from benchsuite_runner.schema.evidence import PairTimes
from benchsuite_runner.stats.sequential import MOST_PAIRS, is_settled

# A pair begins only if it should end in time. One that then runs late may still finish.
_PAIR_MARGIN, _GRACE_SECONDS = 1.1, 15.0


def time_pairs(
    timer: PairTimer,
    deadline: float,
    gate_percent: float | None,
    on_pair: Callable[[list[PairTimes]], None],
) -> list[PairTimes]:
    """`deadline` is on the monotonic clock. Ctrl-C keeps the pairs that are complete."""
    pairs: list[PairTimes] = []
    timer.deadline, took = deadline, 0.0
    try:
        while len(pairs) < MOST_PAIRS and time.monotonic() + _PAIR_MARGIN * took <= deadline:
            began = time.monotonic()
            pair = timer.time_pair()
            # A script that turns out to have too few steps is timed whole from then on.
            pairs = [*(each for each in pairs if each.whole_run == pair.whole_run), pair]
            timer.deadline, took = deadline + _GRACE_SECONDS, time.monotonic() - began
            on_pair(pairs)
            if is_settled([each.a / each.b for each in pairs], gate_percent):
                break
    except OutOfTimeError:
        pass
    except KeyboardInterrupt:
        if not pairs:
            raise
    if not pairs:
        raise BenchsuiteError("nothing could be compared in the time allowed; raise --seconds")
    return pairs
