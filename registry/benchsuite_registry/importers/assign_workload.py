"""Assigns a workload to each timing: a custom one, unless the user names one of the suite."""

import difflib
import hashlib
import json
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass

from benchsuite_registry.importers.parse import Paste
from benchsuite_registry.importers.parsed import LogTiming, PasteRecord
from benchsuite_runner.errors import InputError
from benchsuite_runner.suite.workloads import CUSTOM_PREFIX, WORKLOADS, Workload

UNNAMED_WORKLOAD = f"{CUSTOM_PREFIX}import-"
_EVALUATION_OF = {"resnet18-train": "resnet18-infer"}


@dataclass(frozen=True)
class Overrides:
    """Values from the user that apply to every timing in the paste."""

    workload: str | None = None
    framework: str | None = None
    device: str | None = None
    batch_size: int | None = None

    def __post_init__(self) -> None:
        """Rejects an unknown workload even if the paste has no timings."""
        if self.workload:
            workload_name(self.workload)


def digest(*facts: object) -> str:
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()[:16]


def record_digest(record: PasteRecord) -> str:
    """Covers only the hardware, label and figures, so encoding and options do not change it."""
    figures = [
        (t.phase, t.steps, [one.seconds for one in t.epochs], [one.seconds for one in t.durations])
        for t in record.timings
    ]
    return digest(record.fingerprint.summary(), record.label, figures)


def paste_digest(paste: Paste) -> str:
    return digest(sorted(map(record_digest, paste.records)))[:8]


def workload_name(typed: str) -> str:
    if typed.lower().startswith(CUSTOM_PREFIX):
        own = typed[len(CUSTOM_PREFIX) :].strip()
        if re.fullmatch(r".{1,80}", own) and own.isprintable():
            return CUSTOM_PREFIX + own
        raise InputError("a custom workload is named custom/NAME, with up to 80 characters")
    name = typed.strip().lower().replace("_", "-")
    known = [key for key, workload in WORKLOADS.items() if workload.network]
    if name not in known:
        close = difflib.get_close_matches(name, known, n=1)
        hint = f"did you mean {close[0]}? " if close else ""
        raise InputError(
            f"a log cannot be imported as workload {typed[:80]!r}; {hint}choose from "
            f"{', '.join(known)}, or use custom/NAME"
        )
    return name


def assign_workloads(paste: Paste, overrides: Overrides) -> None:
    """Fill in each timing's workload and batch size, and add the warnings that go with them."""
    custom_name = UNNAMED_WORKLOAD + paste_digest(paste)
    warnings: list[str] = []
    for record in paste.records:
        for timing in record.timings:
            settings = timing.settings
            for key in ("framework", "device"):
                settings[key] = getattr(overrides, key) or settings.get(key)
            if overrides.batch_size and timing.phase == "train":
                if (stated := settings.get("batch_size")) not in (None, overrides.batch_size):
                    warnings.append(f"line {timing.lines[0]}: this log states batch {stated}")
                settings["batch_size"] = overrides.batch_size
            if named := settings.get("workload") or overrides.workload:
                warnings += _assign(timing, workload_name(named), from_csv="workload" in settings)
            else:
                warnings += _suggestion(timing)
                # Logs with different step counts are different workloads.
                steps = f"-{timing.steps}-steps" if timing.steps else ""
                settings["workload"] = f"{custom_name}-{timing.phase}{steps}"
            unused_gpus = len(record.fingerprint.gpus) > 1 and settings.get("device_count", 1) == 1
            if settings["device"] is None:
                warnings.append("the device is unknown; set it")
            elif settings["device"] != "cpu" and unused_gpus:
                warnings.append("several GPUs are listed; assuming that the log used one")
    paste.warnings += dict.fromkeys(warnings)


def batch_for(workload: Workload, steps: int | None) -> int | None:
    sizes = (*workload.batch_sizes, *workload.full_batch_sizes)
    return next((size for size in sizes if steps and workload.steps_per_epoch(size) == steps), None)


def _suggestion(timing: LogTiming) -> Iterator[str]:
    names = [n for n, w in WORKLOADS.items() if w.kind != "infer" and batch_for(w, timing.steps)]
    if names and timing.phase == "train":
        yield (
            f"{timing.steps:,} steps per epoch fits {' and '.join(names)}, but the workload is "
            "taken as a custom one; if the log ran that, set the workload"
        )


def check_steps(workload: Workload, batch_size: int, steps: int) -> Iterator[str]:
    expected = workload.steps_per_epoch(batch_size)
    if expected is None or abs(expected - steps) <= 1:
        return
    counts = f"{workload.name} has {expected:,} steps at batch {batch_size}, and the log {steps:,}"
    if fitting := batch_for(workload, steps):
        raise InputError(f"{counts}, which is batch {fitting}; correct the batch size")
    yield f"{counts}; check the batch size, unless the log used another amount of data"


def _assign(timing: LogTiming, name: str, *, from_csv: bool) -> Iterator[str]:
    """Sets the workload and the batch size, and yields warnings."""
    settings = timing.settings
    workload = WORKLOADS.get(name)
    if not from_csv and (timing.phase == "eval") != bool(workload and workload.kind == "infer"):
        workload = WORKLOADS.get(_EVALUATION_OF.get(name, "")) if timing.phase == "eval" else None
        if workload is None or (timing.steps and not batch_for(workload, timing.steps)):
            custom_name = CUSTOM_PREFIX + name.removeprefix(CUSTOM_PREFIX)
            settings["workload"] = f"{custom_name}-{timing.phase}"
            return
    settings["workload"] = workload.name if workload else name
    if workload is None:
        return
    usual = workload.batch_sizes[0] if len(workload.batch_sizes) == 1 else None
    batch_size = settings.get("batch_size") or (
        batch_for(workload, timing.steps) if timing.steps else usual
    )
    settings["batch_size"] = batch_size
    samples = timing.epochs[0].samples if timing.epochs else None
    if batch_size is None:
        source = f"{timing.steps:,} steps per epoch" if timing.steps else "the text"
        yield f"cannot tell {workload.name}'s batch size from {source}; set the batch size"
    elif timing.steps:
        yield from check_steps(workload, batch_size, timing.steps)
    else:
        steps = math.ceil(samples / batch_size) if samples else workload.steps_per_epoch(batch_size)
        settings["assumed_steps"] = steps
        if steps:
            yield f"no step count is given; assuming {steps:,} steps of batch {batch_size}"
    if settings["framework"] is None:
        yield "the framework is unknown; set it to compare this result"
