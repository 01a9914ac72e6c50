"""What a paste implies but does not state: what a duration is of, and how a log was run."""

import math
import re
import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence

from benchsuite_registry.importers.decoding import Line
from benchsuite_registry.importers.grouping import Grouper
from benchsuite_registry.importers.parsed import Doubt, Duration, DurationKind, Record, Timing

_NEAR_MEAN, _LEAST_TOTAL, _MOST_TOTAL = math.log(1.25), 0.95, 1.6
_HEADING_LINES = 2
_IPEX = re.compile(r"\bipex\b|extension[ _-]for[ _-]pytorch", re.IGNORECASE | re.ASCII)
_WITHOUT = re.compile(
    r"without|w/o|\bno\b|\bnot\b|なし|無し|未使用|不使用|без|\bsans\b|\bohne\b", re.I
)
_SEVERAL = re.compile(r"multi.?gpu|マルチ.?gpu|data.?parallel|\bddp\b|mirrored", re.IGNORECASE)
_TORCH = re.compile(r"torch|lightning|v_num|yolo", re.IGNORECASE)


def settle_durations(records: Sequence[Record]) -> Iterator[Doubt]:
    """Join each duration to its log, and say whether it is an epoch or a total."""
    meanings: dict[str, set[DurationKind]] = defaultdict(set)
    open_questions: list[Duration] = []
    for record in records:
        logs = [timing for timing in record.timings if timing.passes]
        for timing in [timing for timing in record.timings if not timing.passes]:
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
                open_questions.append(duration)
    for duration in open_questions:
        if len(kinds := meanings[duration.label]) == 1:
            (duration.kind,) = kinds
            what = "an epoch" if duration.kind == "mean_epoch" else "a total"
            yield Doubt(
                duration.line, f"this time is taken as {what}, as its label is beside a log"
            )
        else:
            yield Doubt(
                duration.line,
                "nothing says whether this time is an epoch or a total, so it is kept but not "
                "compared; put `per epoch` or `total` in its label",
            )


def _distance(log: Timing, duration: Duration) -> int:
    return max(log.passes[0].line - duration.line, duration.line - log.passes[-1].line, 0)


def _kind_by_log(duration: Duration, log: Timing) -> DurationKind:
    seconds = [one.seconds for one in log.passes]
    from_mean = abs(math.log(duration.seconds / statistics.fmean(seconds)))
    if len(seconds) > 1 and _LEAST_TOTAL <= duration.seconds / sum(seconds) <= _MOST_TOTAL:
        return "total"
    # Beside a single epoch the two are the same, and tell nothing of the label.
    return "mean_epoch" if len(seconds) > 1 and from_mean < _NEAR_MEAN else "unknown"


def settle_settings(records: Sequence[Record], lines: Sequence[Line], grouper: Grouper) -> None:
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
            if _IPEX.search(own) or _SEVERAL.search(own):
                heading = own
            framework = timing.passes[0].framework if timing.passes else None
            several = bool(_SEVERAL.search(heading)) and len(record.fingerprint.gpus) > 1
            ipex = _IPEX.search(heading) and not _WITHOUT.search(heading)
            timing.stated = {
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


def device_of(record: Record) -> str | None:
    hardware = record.fingerprint
    if not hardware.gpus:
        return "cpu" if hardware.cpu.model or hardware.cpu.logical_cpus else None
    if hardware.platform.os == "macos" or (hardware.gpus[0].model or "").startswith("Apple"):
        return "mps"
    return "xpu" if "Intel" in (hardware.gpus[0].model or "") else "cuda"
