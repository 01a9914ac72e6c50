"""Decides which job each timing is filed under. Only the user can say that it is the suite's."""

import difflib
import hashlib
import json
import math
import re
from dataclasses import dataclass

from benchsuite_registry.importers.parse import Paste
from benchsuite_registry.importers.parsed import LogTiming, PasteRecord
from benchsuite_runner.errors import InputError
from benchsuite_runner.schema.case import CUSTOM_PREFIX
from benchsuite_runner.suite.workloads import WORKLOADS, Workload

_EVALUATION_OF = {"resnet18-train": "resnet18-infer"}


@dataclass(frozen=True)
class Overrides:
    """What the user says of every timing in the paste."""

    workload: str | None = None
    framework: str | None = None
    device: str | None = None
    batch_size: int | None = None


def digest(*facts: object) -> str:
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()[:16]


def record_digest(record: PasteRecord) -> str:
    """Of the facts alone, so that it is the same however the text was saved or filed."""
    figures = [
        (t.phase, t.steps, [one.seconds for one in t.epochs], [one.seconds for one in t.durations])
        for t in record.timings
    ]
    return digest(record.fingerprint.summary(), record.label, figures)


def paste_digest(paste: Paste) -> str:
    return digest(sorted(map(record_digest, paste.records)))[:8]


def workload_named(typed: str) -> str:
    if typed.lower().startswith(CUSTOM_PREFIX):
        own = typed[len(CUSTOM_PREFIX) :].strip()
        if re.fullmatch(r".{1,80}", own) and own.isprintable():
            return CUSTOM_PREFIX + own
        raise InputError("a job of your own is named custom/NAME, with up to 80 characters")
    name = typed.strip().lower().replace("_", "-")
    known = [key for key, workload in WORKLOADS.items() if workload.network]
    if name not in known:
        close = difflib.get_close_matches(name, known, n=1)
        hint = f"did you mean {close[0]}? " if close else ""
        raise InputError(
            f"a log cannot be of the workload {typed[:80]!r}; {hint}choose from "
            f"{', '.join(known)}, or name your own job custom/NAME"
        )
    return name


def assign_workloads(paste: Paste, overrides: Overrides) -> None:
    """Fill in each timing's workload and batch size, and add the warnings that go with them."""
    custom_name = f"{CUSTOM_PREFIX}import-{paste_digest(paste)}"
    said: list[str | None] = []
    for record in paste.records:
        for timing in record.timings:
            settings = timing.settings
            for key in ("framework", "device"):
                settings[key] = getattr(overrides, key) or settings.get(key)
            if overrides.batch_size and timing.phase == "train":
                settings["batch_size"] = overrides.batch_size
            if named := settings.get("workload") or overrides.workload:
                said += _assign(timing, workload_named(named), from_csv="workload" in settings)
            else:
                said.append(_suggestion(timing))
                settings["workload"] = _custom_workload(custom_name, timing)
            if settings["device"] not in ("cpu", None) and record.fingerprint.gpus:
                several = len(record.fingerprint.gpus) > 1 and settings.get("device_count", 1) == 1
                said.append("several GPUs are listed; the log is taken to have used one" * several)
            said.append("the device is not stated; --device says it" * (settings["device"] is None))
    paste.warnings += dict.fromkeys(filter(None, said))


def _custom_workload(job: str, timing: LogTiming) -> str:
    """Logs of different lengths are different jobs."""
    return f"{job}-{timing.phase}" + (f"-{timing.steps}-steps" if timing.steps else "")


def _batch_for(workload: Workload, steps: int | None) -> int | None:
    sizes = (*workload.batch_sizes, *workload.full_batch_sizes)
    return next((size for size in sizes if steps and workload.steps_per_epoch(size) == steps), None)


def _suggestion(timing: LogTiming) -> str | None:
    fitting = [
        name
        for name, workload in WORKLOADS.items()
        if _batch_for(workload, timing.steps)
        and (workload.kind == "infer") == (timing.phase == "eval")
    ]
    if not fitting or timing.phase == "eval":
        return None
    return (
        f"{timing.steps:,} steps an epoch fits {' and '.join(fitting)}; if the log is of that "
        "job, say so with --workload. Until then it is filed as a job of your own"
    )


def _assign(timing: LogTiming, name: str, *, from_csv: bool) -> list[str | None]:
    settings = timing.settings
    workload = WORKLOADS.get(name)
    if not from_csv and (timing.phase == "eval") != bool(workload and workload.kind == "infer"):
        workload = WORKLOADS.get(_EVALUATION_OF.get(name, "")) if timing.phase == "eval" else None
        if workload is None or (timing.steps and not _batch_for(workload, timing.steps)):
            settings["workload"] = (
                f"{CUSTOM_PREFIX}{name.removeprefix(CUSTOM_PREFIX)}-{timing.phase}"
            )
            return []
    settings["workload"] = workload.name if workload else name
    if workload is None:
        return []
    warnings: list[str | None] = []
    usual = workload.batch_sizes[0] if len(workload.batch_sizes) == 1 else None
    batch_size = settings.get("batch_size") or (
        _batch_for(workload, timing.steps) if timing.steps else usual
    )
    settings["batch_size"] = batch_size
    samples = timing.epochs[0].samples if timing.epochs else None
    if batch_size is None:
        length = f"{timing.steps:,} steps an epoch" if timing.steps else "the text"
        warnings.append(
            f"{length} does not show the batch size of {workload.name}, so it is compared with "
            "nothing until --batch says it"
        )
    elif not timing.steps:
        steps = math.ceil(samples / batch_size) if samples else workload.steps_per_epoch(batch_size)
        settings["assumed_steps"] = steps
        if steps:
            warnings.append(
                f"with no step count, {workload.name} is taken as {steps:,} steps "
                f"of batch {batch_size}"
            )
    if settings["framework"] is None:
        warnings.append(
            "the framework is not stated, so it is compared with nothing until --framework says it"
        )
    return warnings
