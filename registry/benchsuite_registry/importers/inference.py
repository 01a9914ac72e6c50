"""Infers what a paste does not state: what a duration covers, and a log's settings."""

import math
import re
import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence

from benchsuite_registry.importers import parsed
from benchsuite_registry.importers.grouping import Grouper

_NEAR_MEAN, _MIN_TOTAL, _MAX_TOTAL = math.log(1.25), 0.95, 1.6
_HEADING_LINES = 2
_IPEX = re.compile(r"\bipex\b|extension[ _-]for[ _-]pytorch", re.IGNORECASE | re.ASCII)
_WITHOUT = re.compile(
    r"without|w/o|\bno\b|\bnot\b|なし|無し|未使用|不使用|без|\bsans\b|\bohne\b", re.I
)
_MULTI_GPU = re.compile(r"multi.?gpu|マルチ.?gpu|data.?parallel|\bddp\b|mirrored", re.IGNORECASE)
_TORCH = re.compile(r"torch|lightning|v_num|yolo", re.IGNORECASE)


def classify_durations(records: Sequence[parsed.PasteRecord]) -> Iterator[parsed.ParseWarning]:
    """Attach each duration to its log, and decide whether it is an epoch or a total."""
    meanings: dict[str, set[parsed.DurationKind]] = defaultdict(set)
    unclassified: list[parsed.Duration] = []
    for record in records:
        logs = [timing for timing in record.timings if timing.epochs]
        for timing in [timing for timing in record.timings if not timing.epochs]:
            (duration,) = timing.durations
            same_phase = [log for log in logs if log.phase == duration.phase]
            log = min(same_phase, key=lambda log: _distance(log, duration), default=None)
            if log:
                log.durations.append(duration)
                record.timings = [other for other in record.timings if other is not timing]
            if duration.kind == "unknown" and log:
                duration.kind = _kind_by_log(duration, log)
                meanings[duration.label] |= {duration.kind} - {"unknown"}
            if duration.kind == "unknown":
                unclassified.append(duration)
    for duration in unclassified:
        if len(kinds := meanings[duration.label]) == 1:
            (duration.kind,) = kinds
            meaning = "one epoch" if duration.kind == "mean_epoch" else "a total"
            text = f"assuming that this time is {meaning}, like the same label next to a log"
        else:
            text = (
                "this time may be an epoch or a total, so it is stored but not compared; "
                "add `per epoch` or `total` to its label"
            )
        yield parsed.ParseWarning(duration.line, text)


def _distance(log: parsed.LogTiming, duration: parsed.Duration) -> int:
    return max(log.epochs[0].line - duration.line, duration.line - log.epochs[-1].line, 0)


def _kind_by_log(duration: parsed.Duration, log: parsed.LogTiming) -> parsed.DurationKind:
    seconds = [one.seconds for one in log.epochs]
    from_mean = abs(math.log(duration.seconds / statistics.fmean(seconds)))
    if len(seconds) > 1 and _MIN_TOTAL <= duration.seconds / sum(seconds) <= _MAX_TOTAL:
        return "total"
    # With a single epoch, the mean equals the total, so the label's meaning stays unknown.
    return "mean_epoch" if len(seconds) > 1 and from_mean < _NEAR_MEAN else "unknown"


def infer_settings(
    records: Sequence[parsed.PasteRecord], lines: Sequence[parsed.Line], grouper: Grouper
) -> None:
    """Takes the device from the hardware, and the variant from the heading above the log."""
    names_torch = any(_TORCH.search(line.text[:2000]) for line in lines[:5000])
    previous_end = 0
    for record in records:
        spans = [(found.first, found.last) for found in record.hardware]
        spans += [(numbers[0], numbers[-1]) for t in record.timings if (numbers := t.lines)]
        heading = _heading(grouper, previous_end, min(spans)[0])
        for timing in record.timings:
            first = timing.lines[0]
            above = max((last for _, last in spans if last < first), default=previous_end)
            own = _heading(grouper, above, first)
            if _IPEX.search(own) or _MULTI_GPU.search(own):
                heading = own
            framework = timing.epochs[0].framework if timing.epochs else None
            multi_gpu = bool(_MULTI_GPU.search(heading)) and len(record.fingerprint.gpus) > 1
            ipex = _IPEX.search(heading) and not _WITHOUT.search(heading)
            timing.settings = {
                "framework": framework or ("torch" if names_torch else None),
                "device": device_of(record),
                "device_count": len(record.fingerprint.gpus) if multi_gpu else 1,
                "precision": "tf32" if _uses_tf32(grouper.between(previous_end, first)) else None,
                "variant": "ipex" if ipex else None if multi_gpu else "stock",
            }
        previous_end = max(last for _, last in spans)


def _uses_tf32(lines: Sequence[parsed.Line]) -> bool:
    return any("TensorFloat-32 will be used" in line.text[:500] for line in lines)


def _heading(grouper: Grouper, after: int, before: int) -> str:
    texts = (line.text[:300] for line in grouper.between(after, before))
    # Skip table borders, and package lists: an installed package may not be in use.
    prose = [text for text in texts if not text.lstrip().startswith(("+-", "[pip", "[conda"))]
    return " ".join(prose[-_HEADING_LINES:])


def device_of(record: parsed.PasteRecord) -> str | None:
    hardware = record.fingerprint
    if not hardware.gpus:
        return "cpu" if hardware.cpu.model or hardware.cpu.logical_cpus else None
    if hardware.platform.os == "macos" or (hardware.gpus[0].model or "").startswith("Apple"):
        return "mps"
    return "xpu" if "Intel" in (hardware.gpus[0].model or "") else "cuda"
