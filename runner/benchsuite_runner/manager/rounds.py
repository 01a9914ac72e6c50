"""The rounds of a run: a fresh worker for each set of settings, the sets in alternating order."""

import contextlib
import itertools
import random
import time
from collections.abc import Callable
from pathlib import Path

from benchsuite_runner.fingerprint.nvml import Nvml
from benchsuite_runner.manager.eta import TimeEstimate
from benchsuite_runner.manager.plan import Machine
from benchsuite_runner.manager.recorder import Record
from benchsuite_runner.manager.supervisor import TIMEOUT_SECONDS, Outcome, Supervisor
from benchsuite_runner.manager.tasks import sets_of, shuffled
from benchsuite_runner.schema.bundle import Bundle
from benchsuite_runner.schema.case import CaseKey


class Listener:
    """Hears how a run is going. This one ignores it all."""

    def notice(self, text: str) -> None:
        pass

    def devices(self, lines: list[str]) -> None:
        pass

    def planned(self, bundle: Bundle) -> None:
        pass

    def started(self, key: CaseKey) -> None:
        pass

    def finished(self, outcome: Outcome, done: int, total: int, seconds_left: float | None) -> None:
        """`done` and `total` count rounds of cases; the total grows when one is repeated."""


def run_rounds(
    record: Record,
    machine: Machine,
    scratch: Path,
    listener: Listener,
    save: Callable[[], None],
    timeout_seconds: float | None = None,
) -> None:
    """Measure until no case needs a round, saving after each case."""
    forecast, rng = TimeEstimate(), random.Random(record.bundle.run_id)
    done = sum(len(case.rounds) for case in record.bundle.cases)
    with Nvml() as nvml:
        timeout = timeout_seconds or TIMEOUT_SECONDS
        supervisor = Supervisor(machine, scratch, nvml, timeout, listener.started)
        for number in itertools.count():
            sets = sets_of(record.pending())
            if not sets:
                return
            for keys in reversed(sets) if number % 2 else sets:
                since = time.monotonic()
                with contextlib.closing(supervisor.measure(shuffled(keys, rng))) as outcomes:
                    for outcome in outcomes:
                        record.add(outcome)
                        save()
                        forecast.took(outcome.key, time.monotonic() - since)
                        since, done = time.monotonic(), done + 1
                        left = [
                            (key, max(1, record.plan.rounds - len(record.figures(key))))
                            for key in record.pending()
                        ]
                        total = done + sum(count for _, count in left)
                        listener.finished(outcome, done, total, forecast.seconds_left(left))
