"""Reads a paste: every format looks through it, and what they find is sorted into records."""

import statistics
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from benchsuite_registry.importers import inference
from benchsuite_registry.importers.decoding import lines_of
from benchsuite_registry.importers.grouping import Grouper, group_epochs
from benchsuite_registry.importers.parsed import (
    Duration,
    Epoch,
    Hardware,
    LogTiming,
    ParseWarning,
    PasteRecord,
)
from benchsuite_registry.importers.parsers import all_parsers
from benchsuite_runner.errors import InputError

_MAX_WARNINGS = 50


@dataclass
class Paste:
    records: list[PasteRecord]
    warnings: list[str]


def read_paste(data: bytes) -> Paste:
    lines = lines_of(data)
    if any('"format_version"' in line.text[:2000] for line in lines[:20]):
        raise InputError("this is a bundle; `benchsuite ingest` stores it")
    found = [item for form in all_parsers() for item in form.parse(lines)]
    warnings = [item for item in found if isinstance(item, ParseWarning)]
    if records := [item for item in found if isinstance(item, PasteRecord)]:
        for record in records:
            for timing in record.timings:
                timing.settings.setdefault("device", inference.device_of(record))
                timing.settings.setdefault("variant", "stock")
        return Paste(records, _warnings(warnings))
    hardware = [item for item in found if isinstance(item, Hardware)]
    epochs = _without_duplicates([item for item in found if isinstance(item, Epoch)])
    durations = [LogTiming(f.phase, durations=[f]) for f in found if isinstance(f, Duration)]
    grouper = Grouper(lines)
    records = grouper.records([*hardware, *group_epochs(epochs, hardware), *durations])
    if not records:
        failed = any("NVIDIA-SMI has failed" in line.text for line in lines[:1000])
        reasons = ["nvidia-smi found no working driver"] * failed + _warnings(warnings)[:3]
        forms = ", ".join(form.NAME for form in all_parsers())
        because = f" ({'; '.join(reasons)})" if reasons else ""
        raise InputError(
            f"there is no hardware or timing to read{because}. Understood are: {forms}"
        )
    warnings += [*grouper.warnings, *inference.classify_durations(records)]
    inference.infer_settings(records, lines, grouper)
    return Paste(records, _warnings(warnings))


def _without_duplicates(epochs: list[Epoch]) -> list[Epoch]:
    """A script may print each epoch's time below the bar that has already shown it."""
    drawn = [one for one in epochs if one.steps or one.samples or one.framework]
    nearby = (
        {one.line + offset for one in drawn for offset in range(4)}
        if len(drawn) < len(epochs)
        else set()
    )
    return drawn + [
        one
        for one in epochs
        if not (one.steps or one.samples or one.framework) and one.line not in nearby
    ]


def _warnings(warnings: Iterable[ParseWarning]) -> list[str]:
    texts = [f"line {d.line}: {d.text}" for d in sorted(warnings, key=lambda warning: warning.line)]
    more = len(texts) - _MAX_WARNINGS
    return texts[:_MAX_WARNINGS] + [f"and {more:,} more like these"] * (more > 0)


def includes_warmup(timing: LogTiming, index: int) -> bool | None:
    """A log that starts at a later epoch may have been cut there, or resumed there."""
    one = timing.epochs[index]
    if not one.resolution:
        numbers = [other.epoch for other in timing.epochs[:2]]
        return None if one.epoch is None else one.epoch == (0 if 0 in numbers else 1)
    if index:
        return False
    return True if one.epoch in (None, 0, 1) else None


def timing_json(timing: LogTiming) -> dict[str, Any]:
    seconds = [one.seconds for one in timing.epochs]
    whole = [one.seconds for one in timing.epochs if not one.incomplete]
    return {
        "phase": timing.phase,
        "epoch_seconds": seconds,
        "mean_epoch_seconds": timing.duration("mean_epoch")
        or (statistics.fmean(whole) if whole else None),
        "total_seconds": timing.duration("total"),
        "unknown_seconds": timing.duration("unknown"),
        "steps_per_epoch": timing.steps,
        "samples_per_epoch": timing.epochs[0].samples if timing.epochs else None,
        **{key: timing.settings.get(key) for key in ("device", "variant", "framework")},
        **{key: timing.settings.get(key) for key in ("workload", "batch_size")},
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
