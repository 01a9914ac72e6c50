"""The order of turns within a round: each case's blocks are spread over the round."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from benchsuite_runner.manager.local_machine import PlannedCase
from benchsuite_runner.protocol import Block, TimingConfig, Turn

_PASS_INTERVAL_SECONDS = 1.0
# Kept for the end of the round, when all its cases are loaded.
_LAST_BLOCKS = 2
_LEAST_BLOCKS, _LEAST_LONG_BLOCKS, _LONG_BLOCK_SECONDS = 3, 2, 1.0


@dataclass(frozen=True)
class Pace:
    """A case's first turn, the seconds that it is timed in all, and a later turn's lead-in."""

    first_turn: TimingConfig
    timed_seconds: float
    lead_in_seconds: float


_CPU = Pace(
    TimingConfig(block_seconds=0.07, min_blocks=1, timed_seconds=0, warmup_seconds=3), 0.55, 0.01
)
# A GPU's counters need a longer first turn, and its clocks drop while it waits.
_ACCELERATOR = Pace(
    TimingConfig(block_seconds=0.2, min_blocks=1, timed_seconds=0.6, warmup_seconds=3), 1.4, 0.1
)


def pace_of(case: PlannedCase) -> Pace:
    return _CPU if case.key.device == "cpu" else _ACCELERATOR


def lead_in_steps(case: PlannedCase, block: Block) -> int:
    steps = round(pace_of(case).lead_in_seconds * block[0] / block[1])
    return steps if case.key.device == "cpu" else max(steps, 1)


@dataclass(eq=False)
class CaseProgress:
    """The supervisor fills in `blocks`, and sets `ended` when the case can have no more turns."""

    case: PlannedCase
    takes_turns: bool
    blocks: Sequence[Block] = field(default_factory=list)
    ended: bool = False

    @property
    def blocks_left(self) -> int:
        if self.ended or not self.blocks:
            return 0
        seconds = self.blocks[0][1]
        least = _LEAST_LONG_BLOCKS if seconds >= _LONG_BLOCK_SECONDS else _LEAST_BLOCKS
        block_seconds = max(seconds, pace_of(self.case).first_turn["block_seconds"])
        wanted = max(least, round(pace_of(self.case).timed_seconds / block_seconds))
        return max(wanted - len(self.blocks), 1)


def turns(
    cases: Sequence[CaseProgress], clock: Callable[[], float] = time.monotonic
) -> Iterator[tuple[CaseProgress, Turn]]:
    """Sets the cases up in order. Between two jobs, those that are loaded each get a block."""

    def one_block_each(spared: int) -> Iterator[tuple[CaseProgress, Turn]]:
        for each in cases:
            if each.blocks_left > spared:
                lead_in = lead_in_steps(each.case, each.blocks[-1])
                yield each, Turn(lead_in_steps=lead_in, last=each.blocks_left == 1)

    passed, previous = clock(), None
    for each in cases:
        job = each.case.key.workload, each.case.key.batch_size
        if job != previous and clock() - passed > _PASS_INTERVAL_SECONDS:
            yield from one_block_each(_LAST_BLOCKS)
            passed = clock()
        previous = job
        if not each.ended:
            yield each, Turn(last=not each.takes_turns)
    while any(each.blocks_left for each in cases):
        yield from one_block_each(0)
