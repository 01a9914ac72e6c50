"""Splits what was found in a paste into machines, each with its own timings."""

import bisect
import re
from collections.abc import Iterable, Sequence

from benchsuite_registry.importers.decoding import Line
from benchsuite_registry.importers.merging import conflicts, merged
from benchsuite_registry.importers.parsed import (
    Duration,
    Epoch,
    Hardware,
    LogTiming,
    ParseWarning,
    PasteRecord,
)
from benchsuite_runner.errors import TooLargeError

MAX_RECORDS = 200
MAX_PARTS = 5000

_TOOL_OUTPUT = re.compile(r"\s*[|+<{}\"]|\s{4}|.*[:=]\s*\S|.*\d/\d")
_RULE = re.compile(r"#{1,6} |[-=*_]{3,}\s*$")
_COUNTED_LINES = 50

_DumpOrTiming = Hardware | LogTiming


def group_epochs(epochs: Iterable[Epoch], hardware: Sequence[Hardware]) -> list[LogTiming]:
    """Passes belong together while they are of one length and their epochs count up."""
    starts = sorted(found.first for found in hardware)
    timings: list[LogTiming] = []
    open_timings: dict[tuple[object, ...], LogTiming] = {}
    latest_training = None
    for one in sorted(epochs, key=lambda one: one.line):
        key = (one.phase, one.steps, one.samples, one.framework)
        timing = open_timings.get(key)
        if timing:
            last = timing.epochs[-1]
            if one.epoch is None or last.epoch is None:
                continues = bisect.bisect(starts, last.line) == bisect.bisect(starts, one.line)
                # An evaluation with no number belongs with the training that it follows.
                continues &= one.phase == "train" or (latest_training or 0) <= last.line
            else:
                continues = one.epoch > last.epoch
        if not (timing and continues):
            timings.append(timing := LogTiming(one.phase))
            open_timings[key] = timing
            latest_training = one.line if one.phase == "train" else latest_training
        timing.epochs.append(one)
    return timings


def _span(part: _DumpOrTiming) -> tuple[int, int]:
    if isinstance(part, Hardware):
        return part.first, part.last
    items: Sequence[Epoch | Duration] = part.epochs or part.durations
    return items[0].line, items[-1].line


class Grouper:
    def __init__(self, lines: Sequence[Line]) -> None:
        self._lines = lines
        self.warnings: list[ParseWarning] = []

    def records(self, parts: Sequence[_DumpOrTiming]) -> list[PasteRecord]:
        if len(parts) > MAX_PARTS:
            raise TooLargeError(f"the text has more than {MAX_PARTS:,} dumps and logs; split it")
        groups: list[list[_DumpOrTiming]] = [[]]
        # By its end, so that device lines in the middle of a log count as coming before it.
        for part in sorted(parts, key=lambda part: _span(part)[isinstance(part, LogTiming)]):
            group = groups[-1]
            group.append(part)
            if (cut := self._split_point(group)) is not None:
                groups[-1:] = [group[:cut], group[cut:]]
            if len(groups) > MAX_RECORDS:
                raise TooLargeError(f"the text has more than {MAX_RECORDS} machines; split it")
        return [_record(group) for group in groups if group]

    def between(self, first: int, last: int) -> Sequence[Line]:
        """The last of the lines after `first` and before `last`."""
        end = bisect.bisect_left(self._lines, (last,))
        start = max(bisect.bisect_left(self._lines, (first + 1,)), end - _COUNTED_LINES)
        return self._lines[start:end]

    def _split_point(self, group: list[_DumpOrTiming]) -> int | None:
        """Where the latest part shows that another machine has begun."""
        new = group[-1]
        if isinstance(new, LogTiming):
            # Hardware, a timing, more hardware and now another timing: two machines.
            if (
                len(group) < 4
                or isinstance(group[-2], LogTiming)
                or isinstance(group[0], LogTiming)
            ):
                return None
            timed = [index for index, part in enumerate(group[:-1]) if isinstance(part, LogTiming)]
            return timed[-1] + 1 if timed else None
        timed_since = False
        for index in reversed(range(len(group) - 1)):
            old = group[index]
            if isinstance(old, LogTiming):
                timed_since = True
            elif conflicts(old, new, timed_since):
                return self._best_split_point(group, range(index + 1, len(group)))
            elif old.fingerprint == new.fingerprint and not timed_since:
                group.pop()
                return None
        return None

    def _best_split_point(self, group: list[_DumpOrTiming], indexes: range) -> int:
        """The next machine starts as this one did, and where the most prose lies between."""
        kind = type(group[0])
        after_other = [
            p for p in indexes if type(group[p]) is kind and type(group[p - 1]) is not kind
        ]
        if after_other:
            return after_other[-1]
        gaps = {index: self._prose_between(group[index - 1], group[index]) for index in indexes}
        best = [index for index, prose in gaps.items() if prose == max(gaps.values())]
        if len(best) > 1:
            text = "it is not clear which machine this belongs to; put a heading between machines"
            self.warnings.append(ParseWarning(_span(group[best[0]])[0], text))
        return best[-1]

    def _prose_between(self, before: _DumpOrTiming, after: _DumpOrTiming) -> int:
        texts = (line.text[:300] for line in self.between(_span(before)[1], _span(after)[0]))
        return sum(5 if _RULE.match(text) else not _TOOL_OUTPUT.match(text) for text in texts)


def _record(group: list[_DumpOrTiming]) -> PasteRecord:
    hardware = [part for part in group if isinstance(part, Hardware)]
    timings = sorted((part for part in group if isinstance(part, LogTiming)), key=_span)
    return PasteRecord(merged(hardware), hardware, timings)
