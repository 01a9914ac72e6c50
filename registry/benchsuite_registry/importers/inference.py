"""What a paste implies but does not state: what a duration is of, and how a log was run."""

import math
import re
import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence

from benchsuite_registry.importers.decoding import Line
from benchsuite_registry.importers.grouping import Grouper
from benchsuite_registry.importers.parsed import (
    Duration,
    DurationKind,
    LogTiming,
    ParseWarning,
    PasteRecord,
)

_NEAR_MEAN, _MIN_TOTAL, _MAX_TOTAL = math.log(1.25), 0.95, 1.6
_HEADING_LINES = 2
_IPEX = re.compile(r"\bipex\b|extension[ _-]for[ _-]pytorch", re.IGNORECASE | re.ASCII)
_WITHOUT = re.compile(
    r"without|w/o|\bno\b|\bnot\b|なし|無し|未使用|不使用|без|\bsans\b|\bohne\b", re.I
)
_MULTI_GPU = re.compile(r"multi.?gpu|マルチ.?gpu|data.?parallel|\bddp\b|mirrored", re.IGNORECASE)
_TORCH = re.compile(r"torch|lightning|v_num|yolo", re.IGNORECASE)


def classify_durations(records: Sequence[PasteRecord]) -> Iterator[ParseWarning]:
    """Join each duration to its log, and say whether it is an epoch or a total."""
    meanings: dict[str, set[DurationKind]] = defaultdict(set)
    unclassified: list[Duration] = []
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
            what = "an epoch" if duration.kind == "mean_epoch" else "a total"
            yield ParseWarning(
                duration.line, f"this time is taken as {what}, as its label is beside a log"
            )
        else:
            yield ParseWarning(
                duration.line,
                "nothing says whether this time is an epoch or a total, so it is kept but not "
                "compared; put `per epoch` or `total` in its label",
            )


def _distance(log: LogTiming, duration: Duration) -> int:
    return max(log.epochs[0].line - duration.line, duration.line - log.epochs[-1].line, 0)


def _kind_by_log(duration: Duration, log: LogTiming) -> DurationKind:
    seconds = [one.seconds for one in log.epochs]
    from_mean = abs(math.log(duration.seconds / statistics.fmean(seconds)))
    if len(seconds) > 1 and _MIN_TOTAL <= duration.seconds / sum(seconds) <= _MAX_TOTAL:
        return "total"
    # Beside a single epoch the two are the same, and tell nothing of the label.
    return "mean_epoch" if len(seconds) > 1 and from_mean < _NEAR_MEAN else "unknown"


def infer_settings(records: Sequence[PasteRecord], lines: Sequence[Line], grouper: Grouper) -> None:
    """The device from the hardware; the variant from the heading above a machine or a log."""
    names_torch = any(_TORCH.search(line.text[:2000]) for line in lines[:5000])
    previous_end = 0
    for record in records:
        spans = [(found.first, found.last) for found in record.hardware]
        spans += [(lines_[0], lines_[-1]) for timing in record.timings if (lines_ := timing.lines)]
        heading = _heading(grouper, previous_end, min(spans)[0])
        for timing in record.timings:
            first = timing.lines[0]
            above = max((last for _, last in spans if last < first), default=previous_end)
            own = _heading(grouper, above, first)
            if _IPEX.search(own) or _MULTI_GPU.search(own):
                heading = own
            framework = timing.epochs[0].framework if timing.epochs else None
            several = bool(_MULTI_GPU.search(heading)) and len(record.fingerprint.gpus) > 1
            ipex = _IPEX.search(heading) and not _WITHOUT.search(heading)
            timing.settings = {
                "framework": framework or ("torch" if names_torch else None),
                "device": device_of(record),
                "device_count": len(record.fingerprint.gpus) if several else 1,
                "precision": "tf32" if _uses_tf32(grouper.between(previous_end, first)) else None,
                "variant": "ipex" if ipex else None if several else "stock",
            }
        previous_end = max(last for _, last in spans)


def _uses_tf32(lines: Sequence[Line]) -> bool:
    return any("TensorFloat-32 will be used" in line.text[:500] for line in lines)


def _heading(grouper: Grouper, after: int, before: int) -> str:
    texts = (line.text[:300] for line in grouper.between(after, before))
    # Table borders are no prose, and an installed package is not one in use.
    prose = [text for text in texts if not text.lstrip().startswith(("+-", "[pip", "[conda"))]
    return " ".join(prose[-_HEADING_LINES:])


def device_of(record: PasteRecord) -> str | None:
    hardware = record.fingerprint
    if not hardware.gpus:
        return "cpu" if hardware.cpu.model or hardware.cpu.logical_cpus else None
    if hardware.platform.os == "macos" or (hardware.gpus[0].model or "").startswith("Apple"):
        return "mps"
    return "xpu" if "Intel" in (hardware.gpus[0].model or "") else "cuda"
