"""The one timing loop: a first step, a warm-up until times settle, then timed blocks."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass

Block = tuple[int, float]


@dataclass(frozen=True)
class TimingConfig:
    """How long to measure. A slow machine takes fewer steps; the work never changes."""

    block_seconds: float = 0.2
    min_blocks: int = 3
    timed_seconds: float = 1.0
    warmup_seconds: float = 3.0
    settled_within: float = 0.05


DEFAULT_TIMING = TimingConfig()


class BlockTimer:
    """Says how many steps each block has, and times it, waiting for the device at its ends only.

    The caller owns the loop, since Keras's `fit` does: `begin` gives the block's steps, or 0
    when there are no more blocks, and `end` closes the block.
    """

    def __init__(
        self,
        wait: Callable[[], object],
        *,
        pace: TimingConfig = DEFAULT_TIMING,
        clock: Callable[[], float] = time.perf_counter,
        agree: Callable[[float], float] = float,
        step_multiple: int = 1,
    ) -> None:
        """`agree` gives every replica the same reading, so that all take the same steps."""
        self._wait, self._pace, self._clock, self._agree = wait, pace, clock, agree
        self._multiple = step_multiple
        self._steps = 1
        self._began = 0.0
        self._warm = False
        self.first_began: float | None = None
        self.first_step_seconds: float | None = None
        self.warmup: list[Block] = []
        self.blocks: list[Block] = []
        self.settled = False
        # Wall-clock times around the timed blocks, for telemetry taken outside this process.
        self.window = [0.0, 0.0]

    def run(self, step: Callable[[], object], end_block: Callable[[], object] = int) -> None:
        while steps := self.begin():
            for _ in range(steps):
                step()
            end_block()
            self.end()

    def begin(self) -> int:
        if self._steps:
            self._wait()
            if self._warm and not self.blocks:
                self.window[0] = time.time()
            self._began = self._clock()
        return self._steps

    def end(self) -> None:
        self._wait()
        seconds = self._agree(max(self._clock() - self._began, 1e-9))
        if self.first_step_seconds is None:
            self.first_began, self.first_step_seconds = self._began, seconds
            self._steps = self._multiple
        elif not self._warm:
            self._end_warmup_block(seconds)
        else:
            self.blocks.append((self._steps, seconds))
            self.window[1] = time.time()
            enough = sum(took for _, took in self.blocks) >= 0.95 * self._pace.timed_seconds
            if len(self.blocks) >= self._pace.min_blocks and (enough or len(self.blocks) >= 50):
                self._steps = 0

    def _end_warmup_block(self, seconds: float) -> None:
        pace = self._pace
        self.warmup.append((self._steps, seconds))
        full = [took / steps for steps, took in self.warmup if took >= pace.block_seconds / 2]
        if len(full) >= 2:
            # Cold code only speeds up, and noise mostly slows: allow twice as much that way.
            change = full[-1] / full[-2] - 1
            self.settled = -pace.settled_within <= change <= 2 * pace.settled_within
        spent = sum(took for _, took in self.warmup)
        out_of_time = spent >= pace.warmup_seconds and len(full) >= 2
        self._warm = self.settled or out_of_time or len(self.warmup) >= 200
        wanted = min(pace.block_seconds / seconds, 100) * self._steps
        self._steps = self._multiple * math.ceil(wanted / self._multiple)
