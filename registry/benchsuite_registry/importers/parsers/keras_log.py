"""The logs of Keras 1, 2 and 3, with or without a progress bar."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from benchsuite_registry.importers.parsed import Epoch, Line, Parsed, ParseWarning

NAME = "Keras logs"

_HEADER = re.compile(r"(?:^|[^\w ])\s?Epoch (\d{1,7})/\d{1,7}(?![\d:])(?! *[━\[:|-])")
_BAR = re.compile(
    r"(?<![\d/.])(?P<done>\d{1,9})/(?P<total>\d{1,9})(?![\d/])(?P<bar>[^\w/]{1,5000}?)"
    r"(?P<seconds>\d{1,7})s(?: (?:- )?(?P<rate>\d{1,6})(?P<unit>[uµμm]?s)/(?P<per>step|sample))?"
    r"(?= - | *$)"
)
# Keras 3 shows the mean time of the steps so far.
_RUNNING = re.compile(
    r"\s*(?P<done>\d{1,9})/(?P<total>\d{1,9}) [━ ]{1,60}[\d:s]{1,12} "
    r"(?P<rate>\d{1,6})(?P<unit>[uµμm]?s)/step - "
)
_LEAST_STEPS = 20
_BARE = re.compile(r"\s{0,9}(?:- )?(?P<seconds>\d{1,7})s - (?=[\w ]{1,40}: )")
_SAMPLES = re.compile(r"Train on (\d{1,9}) samples")
_METRIC = re.compile(r" - [\w ]{1,60}: ")
_TRAILING_RATE = re.compile(r" - (\d{1,6})([uµμm]?s)/step")
_UNITS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "µs": 1e-6, "μs": 1e-6}
_METRICS_LENGTH = 2000


@dataclass
class _KerasLog:
    epochs: list[Epoch] = field(default_factory=list)
    warnings: list[ParseWarning] = field(default_factory=list)
    epoch: int | None = None
    # Whether an epoch has begun and has no finished bar yet.
    waiting: bool = False
    ran_out: bool = False
    samples: int | None = None
    latest: Epoch | None = None
    headless: Epoch | None = None
    # The latest line that may be a drawing of the epoch that has begun.
    running: Line | None = None


def parse(lines: Sequence[Line]) -> Iterator[Parsed]:
    log = _KerasLog()
    for number, text in lines:
        if "Train on" in text and (samples := _SAMPLES.search(text)):
            log.samples, log.epoch, log.waiting, log.latest = int(samples[1]), 1, True, None
        if "Epoch " in text and (header := _HEADER.search(text.lstrip())):
            _begin_epoch(log, int(header[1]))
        if "ran out of data" in text and log.waiting:
            log.ran_out = True
        if bare := (log.waiting and _BARE.match(text)):
            _add_epoch(log, _read_bar(log, number, bare, text[:_METRICS_LENGTH]))
        elif "s" in text and "/" in text and ("s - " in text or "s/s" in text):
            log.running = Line(number, text[:_METRICS_LENGTH])
            bars = list(_BAR.finditer(text))
            for bar, end in zip(bars, [*(b.start() for b in bars[1:]), len(text)], strict=False):
                metrics = text[bar.end() : min(end, bar.end() + _METRICS_LENGTH)]
                # Predictions and downloads have bars too, but no metrics.
                if bar["done"] == bar["total"] and _METRIC.search(metrics):
                    _add_epoch(log, _read_bar(log, number, bar, metrics))
    _estimate_unfinished(log)
    _resolve_headless(log)
    yield from log.epochs
    yield from log.warnings


def _estimate_unfinished(log: _KerasLog) -> None:
    running, log.running = log.running, None
    if running and log.waiting and (bar := _RUNNING.match(running.text)):
        total, rate = int(bar["total"]), int(bar["rate"])
        seconds = total * rate * _UNITS[bar["unit"]]
        # A rate of one digit, such as 2s/step, is rounded too coarsely.
        if _LEAST_STEPS <= int(bar["done"]) < total and rate >= 10 and seconds < 1e8:
            unfinished = Epoch(running.number, "train", round(seconds, 6), 1.0, log.epoch, total)
            unfinished.framework, unfinished.estimated = "tensorflow", True
            log.epochs.append(unfinished)


def _begin_epoch(log: _KerasLog, epoch: int) -> None:
    _estimate_unfinished(log)
    # A paste that starts below the first heading.
    if log.headless and epoch > 1 and log.epoch != epoch - 1:
        log.headless.phase, log.headless.epoch, log.headless = "train", epoch - 1, None
    _resolve_headless(log)
    log.epoch, log.waiting, log.ran_out, log.latest = epoch, True, False, None


def _resolve_headless(log: _KerasLog) -> None:
    """A fit of one epoch prints no heading, and looks just like an evaluation."""
    if log.headless and len(log.epochs) == 1:
        log.headless.phase, log.headless.epoch = "train", 1
        text = "no Epoch heading; assuming one training epoch, but this may be an evaluation"
        log.warnings.append(ParseWarning(log.headless.line, text))
    log.headless = None


def _read_bar(log: _KerasLog, line: int, found: re.Match[str], metrics: str) -> Epoch | None:
    """None for a bar that is full but not finished: Keras 3 shows its ETA, 0s, in that place."""
    fields = found.groupdict()
    seconds, total = float(fields["seconds"]), int(fields.get("total") or 0)
    rate, unit = fields.get("rate"), fields.get("unit")
    if rate is None and (trailing := _TRAILING_RATE.search(metrics)):
        rate, unit = trailing.groups()
    by_rate = total * int(rate) * _UNITS[unit] if rate and unit else 0.0
    resolution = 1.0
    if seconds == 0:
        if not by_rate:
            log.warnings.append(ParseWarning(line, "an epoch of 0s with no rate is ignored"))
        # The rate is rounded, so a true 0s epoch can compute to slightly over one second.
        if not 0 < by_rate - total * _UNITS[unit or "s"] / 2 < 1:
            return None
        seconds, resolution = by_rate, total * _UNITS[unit or "s"]
    by_sample = fields.get("per") == "sample" and by_rate > 0.5 * seconds
    counts_samples = total == log.samples or by_sample
    return Epoch(
        line,
        "eval",
        round(seconds, 6),
        resolution,
        steps=None if counts_samples else total or None,
        samples=total or None if counts_samples else None if total else log.samples,
        framework="tensorflow",
        with_validation=" val_" in metrics,
    )


def _add_epoch(log: _KerasLog, new: Epoch | None) -> None:
    if new is None:
        return
    latest = log.latest
    if latest and not latest.with_validation and new.with_validation:
        # The bar before was this epoch's validation, or its last drawing before the end.
        if (latest.steps, latest.samples) == (new.steps, new.samples):
            _discard(log.epochs, latest)
        latest.phase, log.waiting = "eval", True
    elif latest and latest.resolution != 1 and (latest.steps, latest.line) == (new.steps, new.line):
        _discard(log.epochs, latest)
        log.waiting = True
    if log.waiting or new.with_validation:
        new.phase, new.incomplete = "train", log.ran_out
        new.epoch = log.epoch if log.waiting else None
        log.latest, log.waiting, log.headless = new, False, None
        if log.ran_out:
            log.warnings.append(ParseWarning(new.line, "this epoch ran out of data; not counted"))
    else:
        log.headless = new
    log.epochs.append(new)


def _discard(epochs: list[Epoch], unwanted: Epoch) -> None:
    """Searches from the end, where it is, so that a long log takes linear time."""
    del epochs[next(i for i in reversed(range(len(epochs))) if epochs[i] is unwanted)]
