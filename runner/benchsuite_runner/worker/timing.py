"""The one timing loop: a first step, a warm-up until times settle, then timed blocks."""

import math
import time
from collections.abc import Callable

from benchsuite_runner.protocol import DEFAULT_TIMING, RoundTimes, TimingConfig

_SETTLED_WITHIN = 0.05
_MAX_WARMUP_BLOCKS, _MAX_BLOCKS = 200, 50


class BlockTimer:
    """Says how many steps each block has, and times it, waiting for the device at its ends only.

    The caller owns the loop, since Keras's `fit` does: `begin` gives the block's steps, or 0
    when there are no more blocks, and `end` closes the block.
    """

    def __init__(
        self,
        synchronize: Callable[[], object],
        config: TimingConfig = DEFAULT_TIMING,
        *,
        clock: Callable[[], float] = time.perf_counter,
        max_across_ranks: Callable[[float], float] = float,
        step_multiple: int = 1,
    ) -> None:
        """`max_across_ranks` gives every replica the same reading, so all take the same steps."""
        self._synchronize, self._config, self._clock = synchronize, config, clock
        self._max_across_ranks, self._multiple = max_across_ranks, step_multiple
        self._steps = 1
        self._began = self.first_began = 0.0
        self._warm = False
        self.times = RoundTimes()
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
            self._synchronize()
            if self._warm and not self.times.blocks:
                self.window[0] = time.time()
            self._began = self._clock()
        return self._steps

    def end(self) -> None:
        self._synchronize()
        seconds = self._max_across_ranks(max(self._clock() - self._began, 1e-9))
        if not self.times.first_step_seconds:
            self.first_began, self.times.first_step_seconds = self._began, seconds
            self._steps = self._multiple
        elif not self._warm:
            self._end_warmup_block(seconds)
        else:
            blocks = self.times.blocks
            blocks.append((self._steps, seconds))
            self.window[1] = time.time()
            enough = sum(took for _, took in blocks) >= 0.95 * self._config["timed_seconds"]
            enough = enough or len(blocks) >= _MAX_BLOCKS
            if enough and len(blocks) >= self._config["min_blocks"]:
                self._steps = 0

    def _end_warmup_block(self, seconds: float) -> None:
        warmup, block_seconds = self.times.warmup, self._config["block_seconds"]
        warmup.append((self._steps, seconds))
        full = [took / steps for steps, took in warmup if took >= block_seconds / 2]
        if len(full) >= 2:
            # Cold code only speeds up, and noise mostly slows: allow twice as much that way.
            change = full[-1] / full[-2] - 1
            self.times.settled = -_SETTLED_WITHIN <= change <= 2 * _SETTLED_WITHIN
        spent = sum(took for _, took in warmup)
        out_of_time = spent >= self._config["warmup_seconds"] and len(full) >= 2
        self._warm = self.times.settled or out_of_time or len(warmup) >= _MAX_WARMUP_BLOCKS
        wanted = min(block_seconds / seconds, 100) * self._steps
        self._steps = self._multiple * math.ceil(wanted / self._multiple)
