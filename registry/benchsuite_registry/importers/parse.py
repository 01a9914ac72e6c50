"""Reads a paste: every format looks through it, and what they find is sorted into records."""

import statistics
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from benchsuite_registry.importers import inference
from benchsuite_registry.importers.decoding import lines_of
from benchsuite_registry.importers.grouping import Grouper, series
from benchsuite_registry.importers.parsed import Doubt, Duration, Hardware, Pass, Record, Timing
from benchsuite_registry.importers.parsers import every_format
from benchsuite_runner.errors import InputError

_SHOWN_DOUBTS = 50


@dataclass
class Paste:
    records: list[Record]
    warnings: list[str]


def read_paste(data: bytes) -> Paste:
    lines = lines_of(data)
    if any('"format_version"' in line.text[:2000] for line in lines[:20]):
        raise InputError("this is a bundle; `benchsuite ingest` stores it")
    found = [finding for form in every_format() for finding in form.parse(lines)]
    doubts = [finding for finding in found if isinstance(finding, Doubt)]
    if records := [finding for finding in found if isinstance(finding, Record)]:
        for record in records:
            for timing in record.timings:
                timing.stated.setdefault("device", inference.device_of(record))
                timing.stated.setdefault("variant", "stock")
        return Paste(records, _warnings(doubts))
    hardware = [finding for finding in found if isinstance(finding, Hardware)]
    passes = _without_echoes([finding for finding in found if isinstance(finding, Pass)])
    durations = [Timing(f.phase, durations=[f]) for f in found if isinstance(f, Duration)]
    grouper = Grouper(lines)
    records = grouper.records([*hardware, *series(passes, hardware), *durations])
    if not records:
        failed = any("NVIDIA-SMI has failed" in line.text for line in lines[:1000])
        reasons = ["nvidia-smi found no working driver"] * failed + _warnings(doubts)[:3]
        forms = ", ".join(form.FORM for form in every_format())
        because = f" ({'; '.join(reasons)})" if reasons else ""
        raise InputError(
            f"there is no hardware or timing to read{because}. Understood are: {forms}"
        )
    doubts += [*grouper.doubts, *inference.settle_durations(records)]
    inference.settle_settings(records, lines, grouper)
    return Paste(records, _warnings(doubts))


def _without_echoes(passes: list[Pass]) -> list[Pass]:
    """A script may print each epoch's time below the bar that has already shown it."""
    drawn = [one for one in passes if one.steps or one.samples or one.framework]
    nearby = (
        {one.line + offset for one in drawn for offset in range(4)}
        if len(drawn) < len(passes)
        else set()
    )
    return drawn + [
        one
        for one in passes
        if not (one.steps or one.samples or one.framework) and one.line not in nearby
    ]


def _warnings(doubts: Iterable[Doubt]) -> list[str]:
    texts = [f"line {d.line}: {d.text}" for d in sorted(doubts, key=lambda doubt: doubt.line)]
    more = len(texts) - _SHOWN_DOUBTS
    return texts[:_SHOWN_DOUBTS] + [f"and {more:,} more like these"] * (more > 0)


def includes_warmup(timing: Timing, place: int) -> bool | None:
    """A log that starts at a later epoch may have been cut there, or resumed there."""
    one = timing.passes[place]
    if not one.resolution:
        numbers = [other.epoch for other in timing.passes[:2]]
        return None if one.epoch is None else one.epoch == (0 if 0 in numbers else 1)
    if place:
        return False
    return True if one.epoch in (None, 0, 1) else None


def timing_json(timing: Timing) -> dict[str, Any]:
    seconds = [one.seconds for one in timing.passes]
    whole = [one.seconds for one in timing.passes if not one.cut_short]
    return {
        "phase": timing.phase,
        "epoch_seconds": seconds,
        "mean_epoch_seconds": timing.duration("mean_epoch")
        or (statistics.fmean(whole) if whole else None),
        "total_seconds": timing.duration("total"),
        "unknown_seconds": timing.duration("unknown"),
        "steps_per_epoch": timing.steps,
        "samples_per_epoch": timing.passes[0].samples if timing.passes else None,
        **{key: timing.stated.get(key) for key in ("device", "variant", "framework")},
        **{key: timing.stated.get(key) for key in ("workload", "batch_size")},
        "lines": timing.lines,
    }


def paste_json(paste: Paste) -> dict[str, Any]:
    return {
        "records": [
            {
                "hardware": record.fingerprint.summary(),
                "hardware_lines": [
                    {"form": found.form, "first": found.first, "last": found.last}
                    for found in record.hardware
                ],
                "timings": [timing_json(timing) for timing in record.timings],
            }
            for record in paste.records
        ],
        "warnings": paste.warnings,
    }
