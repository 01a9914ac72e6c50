"""Logs that print a step's time: timm, the ImageNet example, torchvision, MMEngine, nanoGPT."""

import re
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from benchsuite_registry.importers import vocabulary
from benchsuite_registry.importers.parsed import Duration, Epoch, Line, Parsed, ParseWarning

NAME = "logs of step times"

_NUMBER = r"(?P<time>\d{1,6}\.\d{1,9}|\d{1,6})"
# The first has a running mean over the epoch.
_LAYOUTS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"(?<!data[ _])time:? +[\d.]{{1,12}}s?(?:, +[\d.]{{1,12}}/s)? +\( *{_NUMBER}(?:s|\))",
        rf"\beta: .{{0,300}}?(?<![_a-z])time: {_NUMBER}",
        rf"(?P<unit>ms|s)/(?:batch|step) +{_NUMBER}",
        rf"\b(?:step|batch|iter)[ _]time[:= ] *{_NUMBER} ?(?P<unit>ms|s)",
        rf"^(?:iter|step) +\d.{{0,100}}\b(?:time|dt):? +{_NUMBER} ?(?P<unit>ms)",
        rf"(?<![\d.]){_NUMBER} ?(?P<unit>ms|sec|s) ?/ ?(?:batch|iter)\b",
    )
]
_HINT = re.compile(r"[tT]ime|/ ?batch|/ ?iter|s/step \d|dt")
_EPOCH = re.compile(r"(?:epoch(?:\(train\))?|^train)[ :#\[]{1,6}(\d{1,7})(?:/\d{1,7})?", re.I)
_POSITION = re.compile(r"(?<![\d./:-])(\d{1,9})/ *(\d{1,9})(?![\d/:-])")
_COUNTER = re.compile(r"\b(?:iter\w*|step|batch)[ :#]{1,3}(\d{1,9})", re.IGNORECASE)
_NOT_TRAINING = re.compile(vocabulary.any_of(*vocabulary.EVALUATION).pattern + r"|\bval\b", re.I)
_LEAST_STEPS, _LEAST_LINES, _NEAR_END = 10, 3, 0.9


@dataclass
class _Stretch:
    """The lines of one epoch, or of a run that names no epochs."""

    epoch: int | None
    total: int | None
    is_running_mean: bool
    line: int = 0
    done: int = 0
    times: list[float] = field(default_factory=list)


def parse(lines: Sequence[Line]) -> Iterator[Parsed]:
    stretches: list[_Stretch] = []
    for number, text in lines:
        if len(text) > 500 or not _HINT.search(text) or "%|" in text:
            continue
        found = next(filter(None, (layout.search(text) for layout in _LAYOUTS)), None)
        if found is None or not float(found["time"]):
            continue
        epoch = _EPOCH.search(text, 0, 120)
        position = _POSITION.search(text, epoch.end() if epoch else 0, found.start() + 1)
        counter = position or _COUNTER.search(text)
        if counter is None or _NOT_TRAINING.search(text[: counter.start()][-25:]):
            continue
        key = int(epoch[1]) if epoch else None, int(position[2]) if position else None
        done, last = int(counter[1]), stretches[-1] if stretches else None
        if last is None or (last.epoch, last.total) != key or done < last.done:
            stretches.append(last := _Stretch(*key, found.re is _LAYOUTS[0]))
        last.line, last.done = number, done
        is_ms = (found.groupdict().get("unit") or "").lower() == "ms"
        last.times.append(float(found["time"]) / (1000 if is_ms else 1))
    for stretch in stretches:
        yield from _timing(stretch)


def _timing(stretch: _Stretch) -> Iterator[Parsed]:
    line, total, times = stretch.line, stretch.total, stretch.times
    if stretch.done < _LEAST_STEPS or (len(times) < _LEAST_LINES and not stretch.is_running_mean):
        return
    step = times[-1] if stretch.is_running_mean else statistics.median(times)
    if stretch.epoch is None or not total:
        yield ParseWarning(line, "this log shows no epoch's length, so it gives only a step's time")
        yield Duration(line, "train", step, None, "step", "step times")
    elif step * total < 1e8:
        is_whole = stretch.is_running_mean and stretch.done >= _NEAR_END * total
        seconds = round(step * total, 6)
        yield Epoch(line, "train", seconds, 1.0, stretch.epoch, total, estimated=not is_whole)
