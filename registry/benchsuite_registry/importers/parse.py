"""Parses a paste: runs every parser over it, and groups the results by machine."""

import statistics
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from benchsuite_registry.importers import inference, parsed
from benchsuite_registry.importers.decoding import lines_of
from benchsuite_registry.importers.grouping import Grouper, group_epochs
from benchsuite_registry.importers.parsers import all_parsers
from benchsuite_runner.errors import InputError

_MAX_WARNINGS = 50


@dataclass
class Paste:
    records: list[parsed.PasteRecord]
    warnings: list[str]


def read_paste(data: bytes) -> Paste:
    lines = lines_of(data)
    if any('"format_version"' in line.text[:2000] for line in lines[:20]):
        raise InputError("this is a bundle; store it with `benchsuite ingest`")
    found = [item for parser in all_parsers() for item in parser.parse(lines)]
    warnings = [item for item in found if isinstance(item, parsed.ParseWarning)]
    if records := [item for item in found if isinstance(item, parsed.PasteRecord)]:
        for record in records:
            for timing in record.timings:
                timing.settings.setdefault("device", inference.device_of(record))
                timing.settings.setdefault("variant", "stock")
        return Paste(records, _messages(warnings))
    hardware = [item for item in found if isinstance(item, parsed.Hardware)]
    epochs = _without_duplicates([item for item in found if isinstance(item, parsed.Epoch)])
    durations = (item for item in found if isinstance(item, parsed.Duration))
    timings = [parsed.LogTiming(one.phase, durations=[one]) for one in durations]
    grouper = Grouper(lines)
    records = grouper.records([*hardware, *group_epochs(epochs, hardware), *timings])
    if not records:
        reasons = _messages(warnings)[:3]
        if any("NVIDIA-SMI has failed" in line.text for line in lines[:1000]):
            reasons.insert(0, "nvidia-smi found no working driver")
        why = f" ({'; '.join(reasons)})" if reasons else ""
        formats = ", ".join(parser.NAME for parser in all_parsers())
        raise InputError(f"no hardware or timing was found{why}. Supported formats: {formats}")
    warnings += [*grouper.warnings, *inference.classify_durations(records)]
    inference.infer_settings(records, lines, grouper)
    return Paste(records, _messages(warnings))


def _without_duplicates(epochs: list[parsed.Epoch]) -> list[parsed.Epoch]:
    """A script may print each epoch's time below the progress bar that already shows it."""
    from_bars = [one for one in epochs if one.steps or one.samples or one.framework]
    printed = [one for one in epochs if not (one.steps or one.samples or one.framework)]
    if not printed:
        return from_bars
    near_a_bar = {one.line + offset for one in from_bars for offset in range(4)}
    return from_bars + [one for one in printed if one.line not in near_a_bar]


def _messages(warnings: Iterable[parsed.ParseWarning]) -> list[str]:
    texts = [f"line {w.line}: {w.text}" for w in sorted(warnings, key=lambda w: w.line)]
    if len(texts) > _MAX_WARNINGS:
        texts[_MAX_WARNINGS:] = [f"and {len(texts) - _MAX_WARNINGS:,} more warnings"]
    return texts


def timing_json(timing: parsed.LogTiming) -> dict[str, Any]:
    seconds = [one.seconds for one in timing.epochs]
    complete = [one.seconds for one in timing.epochs if not one.incomplete]
    mean = statistics.fmean(complete) if complete else None
    return {
        "phase": timing.phase,
        "epoch_seconds": seconds,
        "mean_epoch_seconds": timing.duration("mean_epoch") or mean,
        "total_seconds": timing.duration("total"),
        "unknown_seconds": timing.duration("unknown"),
        "steps_per_epoch": timing.steps,
        "samples_per_epoch": timing.epochs[0].samples if timing.epochs else None,
        **{key: timing.settings.get(key) for key in ("device", "variant", "framework")},
        **{key: timing.settings.get(key) for key in ("workload", "batch_size")},
        "lines": timing.lines,
    }


def paste_json(paste: Paste) -> dict[str, Any]:
    records = [
        {
            "hardware": record.fingerprint.summary(),
            "hardware_lines": [
                {"form": dump.form, "first": dump.first, "last": dump.last}
                for dump in record.hardware
            ],
            "timings": [timing_json(timing) for timing in record.timings],
        }
        for record in paste.records
    ]
    return {"records": records, "warnings": paste.warnings}
