"""The rounds of a run: a fresh worker for each group of cases, the groups in alternating order."""

import contextlib
import itertools
import random
import statistics
import time
from collections.abc import Callable, Mapping
from pathlib import Path

from benchsuite_runner.manager.local_machine import PlannedCase
from benchsuite_runner.manager.recorder import Recorder
from benchsuite_runner.manager.supervisor import TIMEOUT_SECONDS, Outcome, Supervisor
from benchsuite_runner.manager.tasks import shuffled, worker_groups
from benchsuite_runner.schema.bundle import Bundle


class Listener:
    """Receives a run's progress. This base class ignores it."""

    def notice(self, text: str) -> None:
        """A warning."""

    def info(self, text: str) -> None:
        """Progress that needs no action."""

    def planned(self, bundle: Bundle) -> None:
        pass

    def started(self, case: PlannedCase) -> None:
        pass

    def finished(self, outcome: Outcome, done: int, total: int, seconds_left: float) -> None:
        """`done` and `total` count rounds of cases; the total grows when one is repeated."""


def run_rounds(
    recorder: Recorder,
    scratch: Path,
    listener: Listener,
    timeout_seconds: float | None = None,
    save: Callable[[], None] = lambda: None,
) -> None:
    """Measure until no case needs a round, saving after each case."""
    supervisor = Supervisor(scratch, timeout_seconds or TIMEOUT_SECONDS, listener.started)
    rng = random.Random(recorder.bundle.run_id)
    done = sum(len(case.rounds) for case in recorder.bundle.cases)
    # A case's time includes the start of a worker that it waited for.
    took: dict[PlannedCase, list[float]] = {}
    for number in itertools.count():
        if not (groups := worker_groups(recorder.pending())):
            return
        for cases in reversed(groups) if number % 2 else groups:
            since = time.monotonic()
            with contextlib.closing(supervisor.measure(shuffled(cases, rng))) as outcomes:
                for outcome in outcomes:
                    recorder.add(outcome)
                    save()
                    took.setdefault(outcome.case, []).append(time.monotonic() - since)
                    since, done = time.monotonic(), done + 1
                    left = {
                        case: max(1, recorder.plan.rounds - len(recorder.step_seconds(case)))
                        for case in recorder.pending()
                    }
                    total = done + sum(left.values())
                    listener.finished(outcome, done, total, _seconds_left(took, left))


def _seconds_left(
    took: Mapping[PlannedCase, list[float]], rounds_left: Mapping[PlannedCase, int]
) -> float:
    known = {case: statistics.fmean(each) for case, each in took.items()}
    typical = statistics.fmean(known.values())
    return sum(known.get(case, typical) * count for case, count in rounds_left.items())
