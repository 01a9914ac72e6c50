"""tqdm's progress bars, which Lightning and YOLO draw too."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from benchsuite_registry.importers import values, vocabulary
from benchsuite_registry.importers.parsed import Duration, Epoch, Line, Parsed, ParseWarning, Phase

NAME = "tqdm and Lightning progress bars"

_BAR = re.compile(
    r"(?<![\d.])(?P<done>\d{1,9})/(?P<total>\d{1,9}) "
    r"\[(?P<elapsed>\d{1,4}(?::\d\d){1,2})<[\d:?]{1,12}"
    r"(?:, +(?:(?P<rate>\d{1,9}(?:\.\d{1,9})?)|\?) ?(?P<unit>[\w/]{1,20}))?"
)
_PERCENT = re.compile(r":? *\d{1,3}%[^%]*$")
_EPOCH = re.compile(r"(?:epoch|エポック|\bep)[ :#\[(]{0,3}(\d{1,7})|^\s*(\d{1,7})/\d{1,7}\s", re.I)
_EPOCH_HEADING = re.compile(r"\W{0,20}epoch[ :#\[]{0,3}(\d{1,7})", re.IGNORECASE)
_TRAINING = vocabulary.any_of(*vocabulary.TRAINING)
_EVALUATION = re.compile(
    vocabulary.any_of(*vocabulary.EVALUATION).pattern + r"|\bval\b|\bmAP", re.I
)
_NOT_TRAINING = re.compile(
    r"download|cach|reading|scanning|loading|\bmap\b(?![@\d])|filter|tokeniz|extract|fetch|generating"
    r"|sanity|saving|preprocess|convert|upload|finding|\.(bin|json|pth?|safetensors|zip|txt)\b",
    re.IGNORECASE,
)
_TRAINING_METRIC = re.compile(r"v_num|train|(?<![a-z_])loss", re.IGNORECASE)
_CONTEXT = 300


@dataclass(slots=True)
class _Bar:
    line: int
    total: int
    seconds: float
    resolution: float
    phase: Phase | None
    epoch: int | None
    counts_epochs: bool


def parse(lines: Sequence[Line]) -> Iterator[Parsed]:
    bars = _finished_bars(lines)
    repeats = Counter((bar.phase, bar.total) for bar in bars if not bar.counts_epochs)
    training = any(bar.phase == "train" for bar in bars)
    unlabelled = [total for (phase, total), n in repeats.items() if phase is None and n > 1]
    guessed = False
    for bar in bars:
        once = repeats[bar.phase, bar.total] == 1
        alone = once and bar.epoch is None
        # A single bar of 50 steps titled `Epoch 50` counts epochs, and was retitled at each.
        retitled = once and bar.total > 2 and bar.epoch in (bar.total, bar.total - 1)
        if bar.counts_epochs or retitled:
            yield ParseWarning(bar.line, "this bar counts epochs, so it gives only their mean")
            each = bar.seconds / bar.total
            yield Duration(bar.line, "train", each, None, "mean_epoch", "a bar over epochs")
        elif alone and bar.phase != "eval":
            if bar.phase or not (training or unlabelled):
                yield Duration(bar.line, "train", bar.seconds, bar.resolution, "unknown", "one bar")
        else:
            is_training = bar.phase is None and not training and bar.total == unlabelled[0]
            phase = bar.phase or ("train" if is_training else "eval")
            if bar.phase is None and not guessed:
                guessed = True
                yield ParseWarning(bar.line, f"these bars have no label; assuming {phase} here")
            yield Epoch(bar.line, phase, bar.seconds, bar.resolution, bar.epoch, bar.total)


def _finished_bars(lines: Sequence[Line]) -> list[_Bar]:
    bars: list[_Bar] = []
    # By bar length: how often step N was followed by "Epoch N", as in a bar over epochs.
    numbered: Counter[int] = Counter()
    drawn: tuple[int, int] | None = None
    redrawing = False
    for number, text in lines:
        start = 0
        for found in _BAR.finditer(text) if "<" in text else ():
            done, total = int(found["done"]), int(found["total"])
            before = text[max(start, found.start() - _CONTEXT) : found.start()]
            postfix, _, after = text[found.end() : found.end() + _CONTEXT].partition("]")
            start, drawn = found.end(), (done, total)
            numbered[total] += _prints_own_epoch(after, done)
            if done != total or not total:
                redrawing = False
            elif bar := _bar(number, found, before, postfix, numbered[total] > 1):
                if bars and _is_redraw(bars[-1], bar, redrawing):
                    bars.pop()
                elif len(bars) > 1 and bar.epoch is not None and _is_redraw(bars[-2], bar, False):
                    # Lightning draws the epoch's bar again once its validation has ended.
                    bars.pop(-2)
                bars.append(bar)
                redrawing = True
        if not start and drawn and drawn[0] < drawn[1]:
            numbered[drawn[1]] += _prints_own_epoch(text, drawn[0])
            drawn = None
    return bars


def _prints_own_epoch(text: str, done: int) -> bool:
    heading = _EPOCH_HEADING.match(text)
    return bool(heading and done and "%" not in text[:40] and abs(int(heading[1]) - done) <= 1)


def _is_redraw(earlier: _Bar, later: _Bar, redrawing: bool) -> bool:
    same_bar = (earlier.total, earlier.phase, earlier.epoch) == (
        later.total,
        later.phase,
        later.epoch,
    )
    return same_bar and (later.epoch is not None or (redrawing and earlier.line == later.line))


def _bar(line: int, found: re.Match[str], before: str, postfix: str, numbered: bool) -> _Bar | None:
    """`before` may begin with the end of the bar that this one was drawn over."""
    title = _PERCENT.sub("", before).rpartition("]  ")[2]
    epochs = list(_EPOCH.finditer(title))
    if epochs and "=" in title[: epochs[-1].start()]:
        title = title[epochs[-1].start() :]
    unit, total = found["unit"] or "", int(found["total"])
    seconds, resolution = values.clock_seconds(found["elapsed"]), 1.0
    if not seconds and (rate := float(found["rate"] or 0)):
        seconds, resolution = total * rate if unit.startswith("s/") else total / rate, 0.01
    if not 1e-6 < seconds < 1e8 or _NOT_TRAINING.search(title) or "B/s" in unit:
        return None
    label = re.sub(r"\w+ ?[=:] ?-?\d[\d.e+-]*", "", title)
    phase: Phase | None = None
    if _EVALUATION.search(label) and not _TRAINING.search(label):
        phase = "eval"
    elif _TRAINING.search(title) or _TRAINING_METRIC.search(postfix):
        phase = "train"
    elif _EVALUATION.search(postfix) or "val_" in postfix:
        phase = "eval"
    elif epochs:
        phase = "train"
    epoch = int(epochs[-1][1] or epochs[-1][2]) if epochs else None
    titled_epochs = epoch is None and (numbered or "epochs" in label.lower())
    over_epochs = titled_epochs or "epoch" in unit.lower()
    return _Bar(line, total, round(seconds, 6), resolution, phase, epoch, over_epochs)
