"""`ab`: times two things in turns on this machine."""

import time
from collections.abc import Sequence

from benchsuite.flows.ab_request import SideRequest
from benchsuite.flows.ab_sides import SidePreparer
from benchsuite.flows.run import warn_if_busy, worker_folder
from benchsuite.render.ab import ab_lines
from benchsuite.results import AbResult
from benchsuite_registry.analysis import formatting
from benchsuite_registry.analysis.compare.ab import AbAnswer, TimedSide, ratio_so_far
from benchsuite_registry.analysis.compare.gate import check_percent
from benchsuite_runner.errors import InputError
from benchsuite_runner.fingerprint.collect import read_fingerprint
from benchsuite_runner.manager.ab import time_pairs
from benchsuite_runner.manager.pairs import PairTimer
from benchsuite_runner.manager.rounds import Listener
from benchsuite_runner.options import RunOptions
from benchsuite_runner.protocol import StepDescribed
from benchsuite_runner.schema.evidence import PairTimes

_MOST_SECONDS = 86_400
# A pair of scripts takes turns for at most this share of the time, to leave room for others.
_SCRIPT_SHARE = 1 / 12
_LISTED_LINKS = 3


def ab(
    requests: Sequence[SideRequest],
    seconds: float,
    to_end: bool,
    gate_percent: float | None,
    verbose: bool,
    listener: Listener,
) -> AbResult:
    began = time.monotonic()
    check_percent(gate_percent)
    if not 1 <= seconds <= _MOST_SECONDS:
        raise InputError(f"--seconds must be between 1 and {_MOST_SECONDS:,}, not {seconds:g}")
    if to_end and requests[0].options:
        raise InputError("--to-end goes with scripts")
    with worker_folder(RunOptions(verbose=verbose), listener) as scratch:
        preparer = SidePreparer(scratch, any(request.revision for request in requests))
        sides = [preparer.prepare(*each) for each in zip("AB", requests, strict=True)]
        listener.info(f"A: {requests[0].name}\nB: {requests[1].name}")
        if requests[0].options is None:
            listener.info(_what_scripts_can_change(preparer))
        busy = warn_if_busy(read_fingerprint(), listener)
        listener.info(f"Timing them in turns, for at most {seconds:g} s. Ctrl-C stops sooner.")

        def on_pair(pairs: list[PairTimes]) -> None:
            for side in sides:
                preparer.check_imports(side)
            ratio = ratio_so_far(pairs)
            listener.info(f"Pair {len(pairs)}: B's time is {formatting.time_change(ratio)}")

        timer = PairTimer(sides, scratch, None if to_end else _SCRIPT_SHARE * seconds)
        pairs = time_pairs(timer, began + seconds, gate_percent, on_pair)
    a, b = (
        TimedSide(r.name, side.described or StepDescribed(), _workload_of(r))
        for r, side in zip(requests, sides, strict=True)
    )
    answer = AbAnswer(a, b, pairs, time.monotonic() - began, gate_percent, busy)
    ratio, lines = answer.ratio, list(ab_lines(answer))
    return AbResult(
        answer.to_json(), lines, ratio.verdict, ratio.speedup, ratio.low, ratio.high, answer.gate
    )


def _workload_of(request: SideRequest) -> str | None:
    return next(iter(request.options.workloads), None) if request.options else None


def _what_scripts_can_change(preparer: SidePreparer) -> str:
    text = "The scripts run many times, in a copy of your project. Writes outside it are real."
    linked = sorted({path.name for copy in preparer.copies.values() for path in copy.linked})
    if not linked:
        return text
    more = f" and {len(linked) - _LISTED_LINKS:,} more" if len(linked) > _LISTED_LINKS else ""
    names = ", ".join(linked[:_LISTED_LINKS]) + more
    return f"{text}\nSo are writes to what is too large to copy: {names}."
