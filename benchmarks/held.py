"""A real worker that times one block when it is told to, so that it can take turns with another.

A shared machine's speed wanders by tens of percent within seconds. Two sides that alternate block
by block meet the same machine; two that alternate process by process do not.
"""

import contextlib
import copy
import dataclasses
from collections.abc import Iterator, Sequence

from benchsuite_runner.manager.case_worker import CaseWorker
from benchsuite_runner.manager.local_machine import PlannedCase
from benchsuite_runner.manager.schedule import lead_in_steps, pace_of
from benchsuite_runner.manager.supervisor import TIMEOUT_SECONDS, Supervisor
from benchsuite_runner.protocol import CaseMeasured, RoundTimes, Turn
from benchsuite_runner.script_spec import ScriptSpec

# About how many timed blocks a run gives a light case.
BLOCKS_OF_A_ROUND = 8


class Held:
    """Between calls the worker is paused, with its current case warmed up."""

    def __init__(self, worker: CaseWorker, cases: Sequence[PlannedCase]) -> None:
        self._worker, self._left = worker, list(cases)
        self._times: dict[PlannedCase, RoundTimes] = {}
        self._take(Turn())

    def block(self) -> float:
        """Takes one timed block, and gives its seconds a step."""
        case = self._left[0]
        self._take(Turn(lead_in_steps=lead_in_steps(case, self._times[case].blocks[-1])))
        steps, seconds = self._times[case].blocks[-1]
        return seconds / steps

    def next_case(self) -> None:
        self._left.pop(0)
        if self._left:
            self._take(Turn())

    def rounds(self) -> list[RoundTimes]:
        """Of every case, with only the blocks that `block` took."""
        return [dataclasses.replace(t, blocks=t.blocks[1:]) for t in self._times.values()]

    def _take(self, turn: Turn) -> None:
        answer = self._worker.take_turn(self._left[0], turn, TIMEOUT_SECONDS)
        assert isinstance(answer, CaseMeasured), answer
        self._times[self._left[0]] = answer.times


@contextlib.contextmanager
def held(supervisor: Supervisor, cases: Sequence[PlannedCase]) -> Iterator[Held]:
    """A fresh worker for `cases`."""
    # Copies, since a case can be named twice.
    cases = [copy.copy(case) for case in cases]
    timings = {case: pace_of(case).first_turn for case in cases}
    with CaseWorker(timings, supervisor.scratch, supervisor.mode, ScriptSpec()) as worker:
        worker.wait_until_ready(TIMEOUT_SECONDS)
        yield Held(worker, cases)
