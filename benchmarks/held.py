"""A real worker that waits before each timed block, so that it can take turns with a rival.

A shared machine's speed wanders by tens of percent within seconds. Two sides that alternate block
by block meet the same machine; two that alternate process by process do not.
"""

import contextlib
import os
import tempfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any
from unittest import mock

from benchmarks.stand_in import patched_workers
from benchsuite_runner.manager.local_machine import PlannedCase
from benchsuite_runner.manager.supervisor import Outcome, Supervisor
from benchsuite_runner.schema.case import Round

# About how many timed blocks a run gives a light case.
BLOCKS_OF_A_ROUND = 5

_BRIEF = {"block_seconds": 0.01, "min_blocks": 1, "timed_seconds": 0, "warmup_seconds": 0}
_UNTIL_TOLD = 2**30
# OpenMP's threads spin on after a block, and would slow the other side.
_SPIN_SECONDS = 0.02
_WAIT_FOR_EACH_TURN = """
import os
from multiprocessing.connection import Connection
from benchsuite_runner.worker.timing import BlockTimer

orders = Connection(os.open({orders!r}, os.O_RDONLY | os.O_NONBLOCK))
replies = Connection(os.open({replies!r}, os.O_WRONLY | os.O_NONBLOCK))
os.set_blocking(orders.fileno(), True)

def begin(timer, real=BlockTimer.begin):
    if timer._warm and timer._config["min_blocks"] == {until_told}:
        replies.send(timer.times.blocks[-1:])
        if not orders.recv():
            return 0
    return real(timer)

BlockTimer.begin = begin

from benchsuite_runner.worker import measure
timings = {timings!r}

def timed(backend, case, *, cold, real=measure.measure):
    case["timing"] |= timings.pop(0)
    return real(backend, case, cold=cold)

measure.measure = timed
"""


class Held:
    """Between calls the worker is idle: warmed up for a case, or gone."""

    def __init__(self, orders: Connection, replies: Connection, run: Future[list[Outcome]]) -> None:
        self._orders, self._replies, self._run = orders, replies, run
        self._reply()

    def block(self) -> float:
        """Takes one timed block, and gives its seconds a step."""
        time.sleep(_SPIN_SECONDS)
        self._orders.send(True)
        ((steps, seconds),) = self._reply()
        time.sleep(_SPIN_SECONDS)
        return float(seconds / steps)

    def next_case(self) -> None:
        self._orders.send(False)
        self._reply()

    def rounds(self) -> list[Round]:
        """Of every case, once the last has ended."""
        outcomes = self._run.result()
        assert all(outcome.round for outcome in outcomes), outcomes
        return [outcome.round for outcome in outcomes if outcome.round]

    def _reply(self) -> Any:
        while not self._replies.poll(0.5):
            if self._run.done():
                self.rounds()
                return []
        return self._replies.recv()


@contextlib.contextmanager
def held(
    supervisor: Supervisor,
    keys: Sequence[PlannedCase],
    after: Sequence[PlannedCase] = (),
    patch: str = "",
) -> Iterator[Held]:
    """A fresh worker for `keys`. It first runs `patch`, and a few steps of each of `after`."""
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor() as pool:
        pipes = {name: f"{folder}/{name}" for name in ("orders", "replies")}
        for pipe in pipes.values():
            os.mkfifo(pipe)
        timings = [_BRIEF] * len(after) + [{"min_blocks": _UNTIL_TOLD}] * len(keys)
        waiting = _WAIT_FOR_EACH_TURN.format(**pipes, until_told=_UNTIL_TOLD, timings=timings)
        orders, replies = (Connection(os.open(pipe, os.O_RDWR)) for pipe in pipes.values())
        # Closing the pipes ends a worker that still waits.
        with orders, replies:
            with mock.patch.dict(os.environ, patched_workers(Path(folder), patch + waiting)):
                worker = Held(
                    orders, replies, pool.submit(list, supervisor.measure([*after, *keys]))
                )
            yield worker
