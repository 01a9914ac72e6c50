"""The progress bars of tqdm and Ultralytics, and the trainers that draw them."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from benchsuite_registry.importers.bars.drawings import BarDrawing, drawings_in
from benchsuite_registry.importers.bars.tracking import BarTracker, TrackedBar
from benchsuite_registry.importers.bars.trainer_lines import headings_in, metrics_in, plans_in
from benchsuite_registry.importers.bars.whole_run import UNSTEADY, WholeRuns
from benchsuite_registry.importers.parsed import Duration, Epoch, Line, Parsed, ParseWarning, Phase

NAME = "tqdm, Lightning, Ultralytics, Trainer, torchtune, diffusers and kohya logs"

_EPOCH_HEADING = re.compile(r"\W{0,20}epoch[ :#\[]{0,3}(\d{1,7})", re.IGNORECASE)
_MAX_TITLE_LENGTH = 200
# ComfyUI, Forge, Fooocus and Stable Diffusion web UI draw a bar with no title for each image.
_GENERATES_IMAGES = (
    *("got prompt", "Prompt executed in", "Requested to load", "Total progress:", "[Sampler]"),
    *("loaded completely", "loaded partially"),
)


@dataclass(slots=True)
class _Bar:
    """A finished one. `drawn` is its clock and its rate as they were printed."""

    line: int
    total: int
    seconds: float
    resolution: float
    phase: Phase | None
    epoch: int | None
    counts_epochs: bool
    drawn: str


def parse(lines: Sequence[Line]) -> Iterator[Parsed]:
    plans, metrics, headings = plans_in(lines), metrics_in(lines), headings_in(lines)
    tracker = BarTracker(keeps_clock=bool(plans or metrics or headings))
    bars = _finished_bars(lines, tracker)
    runs = WholeRuns(tracker.bars, plans, metrics, headings)
    if tracker.bars and any(text.startswith(_GENERATES_IMAGES) for _, text in lines):
        for image in (bar for bar in bars if bar.phase is None):
            yield ParseWarning(image.line, "this bar generates an image, so it is not stored")
        bars = [bar for bar in bars if bar.phase]
        tracker.bars = [bar for bar in tracker.bars if bar.last.title().phase]
    yield from (found := list(runs.parsed()))
    # Beside such a run, bars with no title evaluate or draw samples.
    lengths = {bar.total for bar in runs.bars}
    yield from _epochs([b for b in bars if b.total not in lengths and (b.phase or not found)])
    unfinished = [bar for bar in tracker.bars if not bar.is_finished and bar.total not in lengths]
    for bar in unfinished:
        yield from _estimate(bar, is_alone=not (bars or found))


def _epochs(bars: Sequence[_Bar]) -> Iterator[Parsed]:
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


def _estimate(bar: TrackedBar, *, is_alone: bool) -> Iterator[Parsed]:
    title, line, step = bar.last.title(), bar.last.line, bar.steady_step_seconds()
    if title.is_other_work or title.phase == "eval" or not bar.last.done:
        return
    seconds = bar.epoch_seconds(bar.total) if bar.total else None
    if (
        seconds
        and 1e-6 < seconds < 1e8
        and title.epoch is not None
        and "epoch" not in bar.last.unit.lower()
    ):
        yield Epoch(line, "train", seconds, 1.0, title.epoch, bar.total, estimated=True)
    elif not step or not 1e-6 < step * bar.total < 1e8:
        yield from [ParseWarning(line, UNSTEADY)] if is_alone else []
    elif "epoch" in bar.last.unit.lower() or (
        title.epoch is None and "epoch" in title.text.lower()
    ):
        yield ParseWarning(line, "this bar counts epochs, so it gives only their mean")
        yield Duration(line, "train", step, None, "mean_epoch", "a bar over epochs")
    elif is_alone and (title.phase or not title.text):
        yield ParseWarning(
            line, "this bar may cover several epochs, so it gives only a step's time"
        )
        yield Duration(line, "train", round(step, 6), None, "step", "an unfinished bar")


def _finished_bars(lines: Sequence[Line], tracker: BarTracker) -> list[_Bar]:
    bars: list[_Bar] = []
    # By bar length: how often step N was followed by "Epoch N", as in a bar over epochs.
    numbered: Counter[int] = Counter()
    latest: BarDrawing | None = None
    redrawing, above = False, ""
    for line in lines:
        has_bar = False
        for latest in drawings_in(line, above):
            has_bar = True
            tracker.add(latest)
            numbered[latest.total] += _prints_own_epoch(latest.after, latest.done)
            if latest.done != latest.total or not latest.total:
                redrawing = False
            elif bar := _bar(latest, numbered[latest.total] > 1):
                if bars and _is_redraw(bars[-1], bar, redrawing):
                    # torchtune draws it again after it has saved a checkpoint.
                    bar = bars[-1] if latest.is_torchtunes else bar
                    bars.pop()
                elif len(bars) > 1 and bar.epoch is not None and _is_redraw(bars[-2], bar, False):
                    # Lightning draws the epoch's bar again once its validation has ended.
                    bars.pop(-2)
                bars.append(bar)
                redrawing = True
        if not has_bar:
            if latest and latest.done < latest.total:
                numbered[latest.total] += _prints_own_epoch(line.text, latest.done)
            latest, above = None, line.text if len(line.text) < _MAX_TITLE_LENGTH else ""
    return bars


def _prints_own_epoch(text: str, done: int) -> bool:
    heading = _EPOCH_HEADING.match(text)
    return bool(heading and done and "%" not in text[:40] and abs(int(heading[1]) - done) <= 1)


def _is_redraw(earlier: _Bar, later: _Bar, redrawing: bool) -> bool:
    if (earlier.total, earlier.phase, earlier.epoch) != (later.total, later.phase, later.epoch):
        return False
    # A paste puts each drawing on a line of its own.
    is_repeated = later.line == earlier.line + 1 and later.drawn == earlier.drawn
    return later.epoch is not None or (redrawing and (earlier.line == later.line or is_repeated))


def _bar(drawing: BarDrawing, numbered: bool) -> _Bar | None:
    title, total, unit = drawing.title(), drawing.total, drawing.unit
    seconds, resolution = drawing.seconds, 0.1 if drawing.found["elapsed"].endswith("s") else 1.0
    if not seconds and drawing.step_seconds:
        seconds, resolution = total * drawing.step_seconds, 0.01
    if not 1e-6 < seconds < 1e8 or title.is_other_work:
        return None
    titled_epochs = title.epoch is None and (numbered or "epochs" in title.text.lower())
    over_epochs = titled_epochs or "epoch" in unit.lower()
    figures = total, round(seconds, 6), resolution
    return _Bar(drawing.line, *figures, title.phase, title.epoch, over_epochs, drawing.found[0])
