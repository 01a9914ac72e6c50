"""The one timing loop: a first step, a warm-up until times settle, then timed blocks."""

import math
import time
from collections.abc import Callable

from benchsuite_runner.protocol import DEFAULT_TIMING, RoundTimes, TimingConfig

_SETTLED_WITHIN = 0.05
_MAX_WARMUP_BLOCKS, _MAX_BLOCKS = 200, 50
# A warm-up block this long that shows the times to have settled is also the first timed block.
_LONG_BLOCK_SECONDS = 0.5
# Adam's average of a gradient that has become zero decays to a denormal number in about 750 steps.
RESTART_STEPS = 500


class BlockTimer:
    """Says how many steps each block has, and times it, waiting for the device at its ends only.

    The caller owns the loop, since Keras's `fit` does: `begin` gives the block's steps, or 0
    when this turn has no more blocks, and `end` closes the block.
    """

    def __init__(
        self,
        synchronize: Callable[[], object],
        config: TimingConfig = DEFAULT_TIMING,
        *,
        clock: Callable[[], float] = time.perf_counter,
        max_across_ranks: Callable[[float], float] = float,
        step_multiple: int = 1,
        restart: Callable[[], None] | None = None,
    ) -> None:
        """`max_across_ranks` gives every replica the same reading, so all take the same steps.

        `restart` is called between blocks, so that no training lasts over `RESTART_STEPS`.
        """
        self._synchronize, self._config, self._clock = synchronize, config, clock
        self._max_across_ranks, self._multiple = max_across_ranks, step_multiple
        self._restart, self._steps_since_restart = restart, 0
        self._most_steps = RESTART_STEPS if restart else math.inf
        self._steps = self._block_steps = 1
        self._began = self._began_wall = self.first_began = 0.0
        self._warm = self._leading_in = False
        self.times = RoundTimes()
        # Wall-clock times around the timed blocks, for telemetry taken outside this process.
        self.window = [0.0, 0.0]

    def run(self, step: Callable[[], object], end_block: Callable[[], object] = int) -> None:
        while steps := self.begin():
            for _ in range(steps):
                step()
            end_block()
            self.end()

    def ask_for_block(self, lead_in_steps: int = 0) -> None:
        """One more turn. Its first steps, which refill caches and wake threads, are not timed."""
        self._leading_in = lead_in_steps > 0
        self._steps = min(lead_in_steps, self._block_steps) or self._block_steps

    def begin(self) -> int:
        if self._steps:
            self._restart_if_due()
            self._synchronize()
            self._began_wall, self._began = time.time(), self._clock()
        return self._steps

    def end(self) -> None:
        self._synchronize()
        seconds = self._max_across_ranks(max(self._clock() - self._began, 1e-9))
        if not self.times.first_step_seconds:
            self.first_began, self.times.first_step_seconds = self._began, seconds
            self._steps = self._multiple
        elif not self._warm:
            self._end_warmup_block(seconds)
        elif self._leading_in:
            self._leading_in, self._steps = False, self._block_steps
        else:
            self._end_timed_block(seconds)

    def _restart_if_due(self) -> None:
        # Before a lead-in if its block would need it, so that the lead-in refills the caches.
        coming = self._steps + (self._block_steps if self._leading_in else 0)
        if self._restart and self._steps_since_restart + coming > RESTART_STEPS:
            self._restart()
            self._steps_since_restart = 0
        self._steps_since_restart += self._steps

    def _end_timed_block(self, seconds: float) -> None:
        blocks = self.times.blocks
        blocks.append((self._steps, seconds))
        self.window = [self.window[0] or self._began_wall, time.time()]
        enough = sum(took for _, took in blocks) >= 0.95 * self._config["timed_seconds"]
        enough = enough or len(blocks) >= _MAX_BLOCKS
        if enough and len(blocks) >= self._config["min_blocks"]:
            self._steps = 0

    def _end_warmup_block(self, seconds: float) -> None:
        warmup, block_seconds = self.times.warmup, self._config["block_seconds"]
        warmup.append((self._steps, seconds))
        full = [
            took / steps
            for steps, took in warmup
            if took >= block_seconds / 2 or steps == self._most_steps
        ]
        if len(full) >= 2:
            # Cold code only speeds up, and noise mostly slows: allow twice as much that way.
            change = full[-1] / full[-2] - 1
            self.times.settled = -_SETTLED_WITHIN <= change <= 2 * _SETTLED_WITHIN
        spent = sum(took for _, took in warmup)
        out_of_time = spent >= self._config["warmup_seconds"] and len(full) >= 2
        self._warm = self.times.settled or out_of_time or len(warmup) >= _MAX_WARMUP_BLOCKS
        if self.times.settled and self._steps == 1 and seconds >= _LONG_BLOCK_SECONDS:
            warmup.pop()
            self._end_timed_block(seconds)
            return
        wanted = min(min(block_seconds / seconds, 100) * self._steps, self._most_steps)
        self._steps = self._block_steps = self._multiple * math.ceil(wanted / self._multiple)
