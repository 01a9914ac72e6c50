"""Splits what was found in a paste into machines, each with its own timings."""

import bisect
import re
from collections.abc import Iterable, Sequence

from benchsuite_registry.importers import parsed
from benchsuite_registry.importers.merging import conflicts, merged
from benchsuite_runner.errors import TooLargeError

MAX_RECORDS = 200
MAX_PARTS = 5000

_TOOL_OUTPUT = re.compile(r"\s*[|+<{}\"]|\s{4}|.*[:=]\s*\S|.*\d/\d")
_SEPARATOR = re.compile(r"#{1,6} |[-=*_]{3,}\s*$")
_MAX_CONTEXT_LINES = 50

_DumpOrTiming = parsed.Hardware | parsed.LogTiming


def too_many_parts() -> TooLargeError:
    return TooLargeError(f"the text has more than {MAX_PARTS:,} dumps and logs; split it")


def group_epochs(epochs: Iterable[parsed.Epoch], breaks: Iterable[int]) -> list[parsed.LogTiming]:
    """Epochs belong to one log while they have the same length and their numbers increase.

    Those with no number do until one of the lines of `breaks`.
    """
    starts = sorted(breaks)
    timings: list[parsed.LogTiming] = []
    open_timings: dict[tuple[object, ...], parsed.LogTiming] = {}
    latest_training = None
    for one in sorted(epochs, key=lambda one: one.line):
        key = (one.phase, one.steps, one.samples, one.framework)
        timing = open_timings.get(key)
        if timing:
            last = timing.epochs[-1]
            is_unbroken = bisect.bisect(starts, last.line) == bisect.bisect(starts, one.line)
            if one.epoch is None or last.epoch is None:
                continues = is_unbroken
                # An evaluation with no number belongs with the training that it follows.
                continues &= one.phase == "train" or (latest_training or 0) <= last.line
            else:
                ends_it = one.epoch == last.epoch and last.estimated and not one.estimated
                continues = one.epoch > last.epoch or (ends_it and is_unbroken)
        if not (timing and continues):
            timings.append(timing := parsed.LogTiming(one.phase))
            open_timings[key] = timing
            latest_training = one.line if one.phase == "train" else latest_training
        timing.epochs.append(one)
    return timings


def _span(part: _DumpOrTiming) -> tuple[int, int]:
    if isinstance(part, parsed.Hardware):
        return part.first, part.last
    items = part.epochs or part.durations
    return items[0].line, items[-1].line


class Grouper:
    def __init__(self, lines: Sequence[parsed.Line]) -> None:
        self._lines = lines
        self.warnings: list[parsed.ParseWarning] = []

    def records(self, parts: Sequence[_DumpOrTiming]) -> list[parsed.PasteRecord]:
        if len(parts) > MAX_PARTS:
            raise too_many_parts()
        groups: list[list[_DumpOrTiming]] = [[]]
        # A log sorts by its last line, so that device lines inside it come before it.
        for part in sorted(parts, key=lambda part: _span(part)[isinstance(part, parsed.LogTiming)]):
            group = groups[-1]
            group.append(part)
            if (cut := self._split_point(group)) is not None:
                groups[-1:] = [group[:cut], group[cut:]]
            if len(groups) > MAX_RECORDS:
                raise TooLargeError(f"the text has more than {MAX_RECORDS} machines; split it")
        return [_record(group) for group in groups if group]

    def between(self, first: int, last: int) -> Sequence[parsed.Line]:
        """The lines between two line numbers; only the last ones, if there are many."""
        end = bisect.bisect_left(self._lines, (last,))
        start = max(bisect.bisect_left(self._lines, (first + 1,)), end - _MAX_CONTEXT_LINES)
        return self._lines[start:end]

    def _split_point(self, group: list[_DumpOrTiming]) -> int | None:
        """The index at which another machine begins, if the newest part shows one."""
        new = group[-1]
        if isinstance(new, parsed.LogTiming):
            # Hardware, a timing, more hardware and now another timing: two machines.
            timed = [i for i, part in enumerate(group[:-1]) if isinstance(part, parsed.LogTiming)]
            between_dumps = timed and timed[0] > 0 and timed[-1] < len(group) - 2
            return timed[-1] + 1 if between_dumps else None
        timed_since = False
        for index in reversed(range(len(group) - 1)):
            old = group[index]
            if isinstance(old, parsed.LogTiming):
                timed_since = True
            elif conflicts(old, new, timed_since):
                return self._best_split_point(group, range(index + 1, len(group)))
            elif old.fingerprint == new.fingerprint and not timed_since:
                group.pop()
                return None
        return None

    def _best_split_point(self, group: list[_DumpOrTiming], indexes: range) -> int:
        """Prefers a part of the kind that this machine began with, then the most prose above."""
        kind = type(group[0])
        starts = [i for i in indexes if type(group[i]) is kind and type(group[i - 1]) is not kind]
        if starts:
            return starts[-1]
        gaps = {index: self._prose_between(group[index - 1], group[index]) for index in indexes}
        best = [index for index, prose in gaps.items() if prose == max(gaps.values())]
        if len(best) > 1:
            text = "it is not clear which machine this belongs to; put a heading between machines"
            self.warnings.append(parsed.ParseWarning(_span(group[best[0]])[0], text))
        return best[-1]

    def _prose_between(self, before: _DumpOrTiming, after: _DumpOrTiming) -> int:
        texts = (line.text[:300] for line in self.between(_span(before)[1], _span(after)[0]))
        return sum(5 if _SEPARATOR.match(text) else not _TOOL_OUTPUT.match(text) for text in texts)


def _record(group: list[_DumpOrTiming]) -> parsed.PasteRecord:
    hardware = [part for part in group if isinstance(part, parsed.Hardware)]
    timings = sorted((part for part in group if isinstance(part, parsed.LogTiming)), key=_span)
    return parsed.PasteRecord(merged(hardware), hardware, timings)
