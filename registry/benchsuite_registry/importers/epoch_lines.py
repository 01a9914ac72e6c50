"""The line that a hand-written loop prints for each epoch."""

import bisect
import contextlib
import itertools
import re
from collections.abc import Iterator, Sequence

from benchsuite_registry.importers import parsed
from benchsuite_registry.importers.duration_text import (
    EVALUATION,
    OTHER_TIME,
    TRAINING,
    UNIT,
    UNIT_IN_LABEL,
    phase_of,
    seconds_of,
)

# A loop's own line for each epoch, with the time among other figures.
_TIME_AMONG_FIELDS = re.compile(
    r"(?P<label>(?:[a-z]{1,12}[ _]){0,2}(?:time|took|duration|elapsed)(?: \w{1,7})??"
    r"(?: ?\(\w{1,7}\))?)[ :=]{1,3}"
    rf"(?P<value>\d{{1,4}}:\d\d:\d\d(?:\.\d{{1,9}})?"
    rf"|(?:\d{{1,9}}(?:\.\d{{1,20}})? ?(?:{UNIT})(?![a-z]) ?){{1,3}}"
    r"|\d{1,7}\.\d{1,20}(?! {0,9}[(\d]))"
    r"(?![\d:.]| ?/ ?(?!epoch))",
    re.IGNORECASE,
)
_TIME_AFTER_EPOCH = re.compile(
    r"(?P<label>[\] (\[|:,-]{1,5})(?P<value>\d{1,6}\.\d{1,20} ?s)(?![\w/])"
)
_MEAN = re.compile(r"\b(?:avg|mean|average)\b", re.IGNORECASE)
_INSIDE_AN_EPOCH = re.compile(r"\b(?:batch|step|it)\w*[ :#\[]{1,3}\d|\d/ *\d|%\||\beta\b", re.I)
_EPOCH_OF_ALL = re.compile(r"epoch[ :#\[]{0,6}(\d{1,7})(?: ?/ ?\d{1,7})?", re.IGNORECASE)


def numbered_by_headings(
    found: Sequence[parsed.Parsed], lines: Sequence[parsed.Line]
) -> Iterator[parsed.Parsed]:
    """`Epoch time: 31 s`, printed again below each `Epoch 2/9`, is that epoch's and not a mean."""
    own = [one for one in found if isinstance(one, parsed.Duration) and one.kind == "mean_epoch"]
    numbers: dict[int, int] = {}
    for one in own if len(own) > 1 else ():
        end = bisect.bisect_left(lines, (one.line,))
        above = (
            _EPOCH_OF_ALL.search(text[:60]) for _, text in reversed(lines[max(end - 4, 0) : end])
        )
        if (heading := next(filter(None, above), None)) and not _MEAN.search(one.label):
            numbers[one.line] = int(heading[1])
    is_a_log = any(b == a + 1 for a, b in itertools.pairwise(numbers.values()))
    for item in found:
        if is_a_log and isinstance(item, parsed.Duration) and item.line in numbers:
            resolution = item.resolution or 1
            yield parsed.Epoch(item.line, item.phase, item.seconds, resolution, numbers[item.line])
        else:
            yield item


def without_running_clock(epochs: Sequence[parsed.Epoch]) -> Iterator[parsed.Parsed]:
    """Some loops print the time since the start, which grows by about as much in each epoch."""
    starts = [
        n for n, one in enumerate(epochs) if not n or one.epoch != (epochs[n - 1].epoch or 0) + 1
    ]
    for start, end in zip(starts, [*starts[1:], len(epochs)], strict=False):
        log = epochs[start:end]
        rises = [b.seconds - a.seconds for a, b in itertools.pairwise(log)]
        first = log[0].seconds / max(log[0].epoch or 1, 1)
        if rises and all(first / 2 < rise < first * 2 for rise in rises):
            text = "these times keep growing, so they are taken as the time since the start"
            yield parsed.ParseWarning(log[0].line, text)
            for one, rise in zip(log[1:], rises, strict=True):
                one.seconds = round(rise, 6)
            log = log if (log[0].epoch or 0) <= 1 else log[1:]
        yield from log


def epochs_in_line(number: int, text: str) -> Iterator[parsed.Parsed]:
    epoch = _EPOCH_OF_ALL.search(text)
    if epoch is None or _INSIDE_AN_EPOCH.search(text, epoch.end()):
        return
    phases = set()
    bare = _TIME_AFTER_EPOCH.match(text, epoch.end())
    for found in [bare] if bare else _TIME_AMONG_FIELDS.finditer(text, epoch.end()):
        label, value = _spelled_out(found["label"]), found["value"]
        names_phase = TRAINING.search(label) or EVALUATION.search(label)
        phase = phase_of(label if names_phase else _spelled_out(text[: epoch.start()]))
        if OTHER_TIME.search(label) or phase in phases:
            continue
        if re.fullmatch(r"[\d.]+", value) and not UNIT_IN_LABEL.search(label):
            yield parsed.ParseWarning(number, "this time has no unit; assuming seconds")
            value += "s"
        with contextlib.suppress(ValueError):
            yield parsed.Epoch(number, phase, *seconds_of(value, label), int(epoch[1]))
            phases.add(phase)


def _spelled_out(label: str) -> str:
    return re.sub(r"(?i)\bval\b", "valid", label.replace("_", " "))
