"""The rounds of a run: each has fresh workers, whose cases take turns."""

import contextlib
import itertools
import random
import statistics
import time
from collections.abc import Callable
from pathlib import Path

from benchsuite_runner.fingerprint.nvml import gpu_admits_another_process
from benchsuite_runner.manager.local_machine import PlannedCase
from benchsuite_runner.manager.recorder import Recorder
from benchsuite_runner.manager.supervisor import TIMEOUT_SECONDS, Outcome, Supervisor
from benchsuite_runner.manager.turn_groups import turn_groups
from benchsuite_runner.schema.bundle import Bundle


class Listener:
    """Receives a run's progress. This base class ignores it."""

    def notice(self, text: str) -> None:
        """A warning."""

    def info(self, text: str) -> None:
        """Progress that needs no action."""

    def reading(self, name: str, share: float) -> None:
        """How much of a file has been read."""

    def planned(self, bundle: Bundle) -> None:
        pass

    def started(self, case: PlannedCase) -> None:
        pass

    def figure(self, outcome: Outcome, done: int, total: int, seconds_left: float) -> None:
        """A case's first blocks of a round, or its failure.

        `done` and `total` count rounds of cases; the total grows when one is repeated.
        """

    def measured(self, so_far: Callable[[], Bundle]) -> None:
        """After each figure. `so_far` builds all that is known. No worker runs meanwhile."""


def run_rounds(
    recorder: Recorder,
    scratch: Path,
    listener: Listener,
    timeout_seconds: float | None = None,
    save: Callable[[], None] = lambda: None,
) -> None:
    """Measure until no case needs a round, saving whenever a case ends its round."""
    progress = _ProgressCounter(recorder, listener)
    numbers = (one.turn_group or 0 for case in recorder.bundle.cases for one in case.rounds)
    supervisor = Supervisor(
        scratch,
        timeout_seconds or TIMEOUT_SECONDS,
        listener.started,
        turn_groups=itertools.count(max(numbers, default=0) + 1),
        on_figure=progress.report,
        on_alone=lambda case: listener.notice(
            f"{case.workload.name} found no room beside the other cases, so it runs after them."
        ),
    )
    rng = random.Random(recorder.bundle.run_id)
    on_gpu = any(case.key.device == "cuda" for case in recorder.pending())
    if one_process := on_gpu and not gpu_admits_another_process():
        listener.notice("The GPU admits one process only, so its workers run one after the other.")
    is_told = False
    while cases := recorder.pending():
        if recorder.is_throttling and not is_told:
            is_told = True
            listener.notice("This machine has slowed down, so the run goes on until it settles.")
        for group in turn_groups(cases, rng, one_gpu_process=one_process):
            with contextlib.closing(supervisor.measure(group)) as outcomes:
                for outcome in outcomes:
                    recorder.add(outcome)
                    save()
                    progress.ended(outcome)


class _ProgressCounter:
    """Counts a round of a case from its first turn, which is most of its time."""

    def __init__(self, recorder: Recorder, listener: Listener) -> None:
        self._recorder, self._listener = recorder, listener
        self._done = sum(len(case.rounds) for case in recorder.bundle.cases)
        self._begun: dict[PlannedCase, Outcome] = {}
        # A case's time includes the start of workers and the other turns that it waited for.
        self._took: dict[PlannedCase, list[float]] = {}
        self._since = time.monotonic()

    def ended(self, outcome: Outcome) -> None:
        if outcome.status != "ok":
            self.report(outcome)
        self._begun.pop(outcome.case, None)

    def report(self, outcome: Outcome) -> None:
        recorder, now = self._recorder, time.monotonic()
        self._took.setdefault(outcome.case, []).append(now - self._since)
        self._since, self._done = now, self._done + (outcome.case not in self._begun)
        self._begun[outcome.case] = outcome
        left = {
            case: max(1, recorder.wanted_rounds(case)[0] - len(recorder.step_seconds(case)))
            - (case in self._begun)
            for case in recorder.pending()
        }
        known = {case: statistics.fmean(each) for case, each in self._took.items()}
        typical = statistics.fmean(known.values())
        seconds_left = sum(known.get(case, typical) * count for case, count in left.items())
        self._listener.figure(outcome, self._done, self._done + sum(left.values()), seconds_left)
        self._listener.measured(lambda: recorder.so_far(self._begun.values()))
