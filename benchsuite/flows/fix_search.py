"""Tries the proposed changes one at a time, each on top of those that were kept."""

import math
import re
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path

from benchsuite_registry.analysis import formatting
from benchsuite_registry.analysis.changes.files import ProjectFiles
from benchsuite_registry.analysis.changes.proposal import EditConflict, Proposal
from benchsuite_registry.analysis.compare.fix import ChangeOutcome, FixAnswer, RunTimes, TriedChange
from benchsuite_registry.analysis.compare.same_result import Rerun, SameResult, same_result
from benchsuite_registry.analysis.diagnosis.sources import location
from benchsuite_runner.manager.ab import Reruns
from benchsuite_runner.manager.pairs import (
    AbSide,
    IncompletePairError,
    PairTimer,
    SideFailedError,
    TooSlowError,
)
from benchsuite_runner.manager.rounds import Listener
from benchsuite_runner.protocol import StepDescribed
from benchsuite_runner.script_spec import ScriptSpec

NO_TIME = "The time ran out"
# A smaller share of the run could not be told from noise. Advice must be worth more.
_LEAST_SHARE, _LEAST_ADVICE_SHARE = 0.04, 0.1
_FINAL_PAIRS, _MOST_FINAL_SHARE, _MOST_ADVICE = 2, 0.3, 3
# Launching and ending a process, beside the script's own time.
_LAUNCH_SECONDS = 1.0
# An estimate from a script's first steps leaves out what it does later.
_WHOLE_RUN_MARGIN = 1.3
# These gain only from the second epoch on, so their turns may take longer.
_LATE_GAINS = ("cached-", "persistent-")
_TURN_SHARE, _LONG_TURN_SHARE = 1 / 12, 1 / 4


@dataclass(frozen=True)
class WatchedRun:
    """What watching showed. `seconds` is the whole run only if it `ended`."""

    seconds: float
    start_up_seconds: float
    steps: int
    ended: bool
    trains: bool
    epoch_steps: int = 0
    seconds_after_steps: float = 0.0
    # Two processes can start at once without a wait for a core, or for a GPU that admits only one.
    has_spare_cpu: bool = False

    @property
    def is_timed_whole(self) -> bool:
        """Its steps say little about a script that spends its time after them."""
        return self.ended or self.seconds_after_steps > self.seconds / 3


@dataclass
class _Version:
    """The script with some changes. `seconds` is its whole run, as far as that is known."""

    side: AbSide
    seconds: float


class ChangeSearch:
    """Fills in `answer`, which holds only what is proven at every moment."""

    def __init__(
        self,
        answer: FixAnswer,
        spec: ScriptSpec,
        files: ProjectFiles,
        watched: WatchedRun,
        scratch: Path,
        deadline: float,
        listener: Listener,
    ) -> None:
        self._answer, self._files, self._watched = answer, files, watched
        self._scratch, self._deadline, self._listener = scratch, deadline, listener
        self._allowed = deadline - time.monotonic()
        self._together, self._trying = True, ""
        side = AbSide("A", spec, described=StepDescribed(training=watched.trains))
        self._original = self._best = _Version(side, watched.seconds)
        self._reruns = Reruns(self._timer(side, side, deadline), side, self._say_scatter)
        answer.run_steps = None if watched.is_timed_whole else watched.steps
        answer.knows_length = watched.ended

    def run(self) -> None:
        answer = self._answer
        for change in answer.changes:
            if change.reason == NO_TIME:
                self._try(change)
        self._trying = ""
        if answer.kept:
            self._time_the_patch()
        worthwhile = (
            a for a in answer.advice if self._likely_share(a.proposal) > _LEAST_ADVICE_SHARE
        )
        answer.advice = list(worthwhile)[:_MOST_ADVICE]
        for advice in answer.advice:
            self._time_advice(advice)

    def _try(self, change: TriedChange) -> None:
        proposal, self._trying = change.proposal, change.proposal.code
        try:
            side = self._side_with(proposal)
        except EditConflict:
            change.reason = "It edits the same code as a change that was kept"
            if not self._answer.kept:
                change.reason = "The edit does not fit the file"
            return
        if self._likely_share(proposal) < _LEAST_SHARE:
            change.reason = (
                "The run is too short to repay its one-off cost"
                if proposal.one_off_seconds > _LEAST_SHARE * self._best.seconds
                else "It would gain too little to measure"
            )
            return
        final_seconds = self._final_pairs() * self._pair_seconds(self._original, self._best)
        deadline = self._deadline - final_seconds
        if not self._has_time(self._best, self._best, deadline):
            return
        self._listener.info(f"Trying: {proposal.title} ({location(proposal.site)})")
        times = RunTimes(self._answer.final.busy)
        try:
            self._judge(change, side, times, deadline)
        except IncompletePairError:
            change.outcome, change.reason = "not_tried", NO_TIME
        except TooSlowError:
            change.outcome, change.reason = "no_gain", "It was stopped, as it took much longer"
        except SideFailedError as error:
            who = "With it," if error.letter == "B" else "Even without it,"
            change.outcome, change.reason = "failed", f"{who} {error.reason}"
        gain = f"{formatting.speedup(change.ratio)}. " if change.ratio else ""
        self._listener.info(f"  {gain}{change.reason or 'Kept'}.")

    def _judge(self, change: TriedChange, side: AbSide, times: RunTimes, deadline: float) -> None:
        best, same = self._best, None
        timer = self._timer(best.side, side, deadline)
        timer.starts_together = self._watched.has_spare_cpu and not change.proposal.start_up
        while times.is_open and (not times.pairs or self._has_time(best, best, deadline)):
            self._time_pair(timer, times)
            change.ratio, best.seconds = times.ratio, times.seconds[0]
            # A change without a gain is not worth a further run.
            self._reruns.timer.deadline = self._deadline if times.is_faster else 0
            same = self._compared(change.proposal, side, self._reruns)
            if same.verdict == "different":
                change.outcome, change.reason = "changes_result", _in_words_of_fix(same.reason)
                return
        if not times.is_faster:
            is_slower = times.ratio.verdict == "slower"
            reason = "It is slower" if is_slower else "It is not certainly faster"
            change.outcome, change.reason = "no_gain", reason
        elif same is None or same.verdict is None:
            reason = same.reason[:1].lower() + same.reason[1:] if same else ""
            change.outcome = "failed"
            change.reason = f"Its result could not be checked: {_in_words_of_fix(reason)}"
        else:
            self._best = _Version(replace(side, most_seconds=math.inf), times.seconds[1])
            self._answer.same, change.outcome, change.reason = same, "kept", ""

    def _compared(self, proposal: Proposal, side: AbSide, rerun: Rerun) -> SameResult:
        """With the version before it too, whose random numbers may already be other ones."""
        step = same_result(self._best.side.computed, side.computed[0], rerun)
        if step.by_seed and proposal.differs != "random":
            return SameResult("different", "It changes which random numbers are drawn")
        if step.verdict in (None, "different") or self._best is self._original:
            return step
        return same_result(self._original.side.computed, side.computed[0], rerun)

    def _time_the_patch(self) -> None:
        """Afresh, since the changes were chosen for having looked good."""
        answer, final = self._answer, self._answer.final
        self._listener.info("Timing the whole patch against your script.")
        whole_seconds = _WHOLE_RUN_MARGIN * (self._original.seconds + self._best.seconds)
        fits = answer.knows_length and time.monotonic() + whole_seconds < self._deadline
        try:
            if fits and answer.run_steps:
                self._run_to_the_end()
            else:
                self._time_final_pairs()
        except IncompletePairError:
            pass
        except SideFailedError as error:
            self._drop_all("failed", f"In a later run, {error.reason}")
        if final.pairs and not final.is_faster:
            self._drop_all("no_gain", "A fresh timing did not confirm its gain")

    def _time_final_pairs(self) -> None:
        final, original, best = self._answer.final, self._original, self._best
        timer = self._timer(original.side, best.side, self._deadline)
        timer.times_exit = True
        while len(final.pairs) < self._final_pairs() or final.is_open:
            if not self._has_time(original, best, self._deadline):
                break
            self._time_pair(timer, final)
            self._listener.info(f"  Pair {len(final.pairs)}: {formatting.speedup(final.ratio)}")

    def _run_to_the_end(self) -> None:
        """Only its first steps have run so far, and a result can change late."""
        answer = self._answer
        a, b = (replace(each.side, computed=[]) for each in (self._original, self._best))
        timer = self._timer(a, b, self._deadline)
        timer.script_seconds, timer.times_exit = None, True
        answer.final.add(timer.time_pair(), (0, 0))
        answer.run_steps = None
        same = same_result(a.computed, b.computed[0], Reruns(timer, a, self._say_scatter))
        was_identical = answer.same and answer.same.verdict == "identical"
        if same.verdict == "different" or (same.verdict is None and was_identical):
            self._drop_all(
                "changes_result", f"With the whole patch: {_in_words_of_fix(same.reason)}"
            )
        elif same.verdict:
            answer.same = same

    def _drop_all(self, outcome: ChangeOutcome, reason: str) -> None:
        self._best = self._original
        for change in self._answer.kept:
            change.outcome, change.reason = outcome, reason

    def _say_scatter(self) -> None:
        self._listener.info("  Measuring the script's own scatter.")

    def _time_advice(self, advice: TriedChange) -> None:
        best, proposal = self._best, advice.proposal
        if not self._has_time(best, best, self._deadline):
            return
        times = RunTimes(self._answer.final.busy)
        try:
            side = self._side_with(proposal)
            self._listener.info(f"Timing advice: {proposal.title} ({location(proposal.site)})")
            self._time_pair(self._timer(best.side, side, self._deadline), times)
        except (EditConflict, IncompletePairError, TooSlowError, SideFailedError):
            return
        first, second = (each.described or StepDescribed() for each in (best.side, side))
        if (
            self._watched.is_timed_whole
            or second.run_steps
            or first.batch_size == second.batch_size
        ):
            advice.ratio = times.ratio

    def _side_with(self, proposal: Proposal) -> AbSide:
        replaced = {}
        kept = [each.proposal for each in self._answer.kept]
        for path, content in self._files.edited([*kept, proposal]).items():
            replaced[path] = str(file := Path(tempfile.mkdtemp(dir=self._scratch), "edited"))
            file.write_bytes(content)
        side = AbSide("B", self._original.side.spec._replace(replaced=replaced))
        side.described = StepDescribed(training=self._watched.trains)
        if self._answer.knows_length:
            side.most_seconds = (2 if self._answer.final.busy else 1.3) * self._best.seconds + 5
        return side

    def _timer(self, a: AbSide, b: AbSide, deadline: float) -> PairTimer:
        watched, a.letter, b.letter = self._watched, "A", "B"
        return PairTimer(
            [a, b],
            self._scratch,
            None if watched.is_timed_whole else self._turn_seconds,
            deadline=deadline,
            together=self._together,
            seconds_without_training=None if watched.trains else watched.seconds,
            epoch_steps=watched.epoch_steps if self._two_epochs_seconds < self._turn_seconds else 0,
            times_exit=False,
        )

    @property
    def _turn_seconds(self) -> float:
        codes = (self._trying, *(each.proposal.code for each in self._answer.kept))
        is_late = any(code.startswith(_LATE_GAINS) for code in codes)
        return self._allowed * (_LONG_TURN_SHARE if is_late else _TURN_SHARE)

    @property
    def _two_epochs_seconds(self) -> float:
        """For both sides, if the second is half as fast again."""
        watched = self._watched
        step = (watched.seconds - watched.start_up_seconds) / max(watched.steps, 1)
        return 2 * watched.epoch_steps * step * (1 + 1 / 1.5)

    def _time_pair(self, timer: PairTimer, times: RunTimes) -> None:
        pair, answer = timer.time_pair(), self._answer
        self._together = timer.together
        answer.knows_length |= pair.whole_run
        first, second = (side.described and side.described.run_steps for side in timer.sides)
        if answer.run_steps and first and first >= self._watched.steps:
            answer.run_steps, answer.knows_length = first, True
        steps = answer.run_steps or 0
        times.add(pair, (steps, round(steps * second / first) if first and second else steps))
        if timer.sides[0] is self._original.side:
            self._original.seconds = times.seconds[0]

    def _likely_share(self, proposal: Proposal) -> float:
        """Of the run as it now is. A one-off cost counts once the run's length is known."""
        working = max(self._original.seconds - self._watched.start_up_seconds, 0)
        saved = proposal.saves * (self._original.seconds if proposal.start_up else working)
        cost = proposal.one_off_seconds if self._answer.knows_length else 0
        return (saved - cost) / self._best.seconds

    def _pair_seconds(self, a: _Version, b: _Version) -> float:
        if self._watched.is_timed_whole:
            return a.seconds + b.seconds + 2 * _LAUNCH_SECONDS
        start_up = 2 * (self._watched.start_up_seconds + _LAUNCH_SECONDS)
        epochs = self._two_epochs_seconds if self._two_epochs_seconds < self._turn_seconds else 0
        return start_up + min(max(start_up, epochs), self._turn_seconds)

    def _has_time(self, a: _Version, b: _Version, deadline: float) -> bool:
        return time.monotonic() + self._pair_seconds(a, b) < deadline

    def _final_pairs(self) -> int:
        seconds = _FINAL_PAIRS * self._pair_seconds(self._original, self._best)
        return _FINAL_PAIRS if seconds < _MOST_FINAL_SHARE * self._allowed else 1


def _in_words_of_fix(reason: str) -> str:
    """A comparison speaks of A and B, but not inside what it quotes."""
    head, quote, rest = reason.partition("“")
    for letter, words in (("A", "your script"), ("B", "the changed one")):
        head = re.sub(rf"\b{letter}\b", words, head)
    if reason[:1].isupper():
        head = head[:1].upper() + head[1:]
    return head + quote + rest
