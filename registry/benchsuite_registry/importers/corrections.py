"""A reported bundle as text fields that a person can correct."""

import re
from collections.abc import Mapping
from typing import Any

from benchsuite_registry.importers import values
from benchsuite_registry.importers.assign_workload import batch_for, check_steps, workload_name
from benchsuite_runner.errors import InputError
from benchsuite_runner.options import check_label, whole_number
from benchsuite_runner.schema.bundle import Bundle
from benchsuite_runner.schema.case import MAX_OBSERVATIONS, Case, Observation
from benchsuite_runner.schema.fingerprint import Gpu
from benchsuite_runner.schema.reading import read_bundle
from benchsuite_runner.suite.workloads import WORKLOADS

# A case's number, or None for the machine, and the field's name.
Field = tuple[int | None, str]
TIMES = {
    "epoch": "Epochs",
    "mean_epoch": "Mean epoch",
    "step": "One step",
    "total": "Whole run",
    "unknown": "Not compared",
}
_CAVEAT = "It was corrected by hand after the import."
_MAX_GPUS, _MAX_COUNT = 64, 10**9


def fields_of(bundle: Bundle) -> dict[Field, str]:
    hardware, gpus = bundle.fingerprint, bundle.fingerprint.gpus
    fields: dict[Field, object] = {
        (None, "label"): bundle.label,
        (None, "cpu"): hardware.cpu.model,
        (None, "gpu"): gpus[0].model if gpus else None,
        (None, "gpu_count"): len(gpus),
    }
    for number, case in enumerate(bundle.cases):
        for name in ("workload", "framework", "device", "batch_size", "steps_per_epoch"):
            fields[number, name] = getattr(case, name)
        for kind in TIMES:
            times = (f"{seen.seconds:.9g}" for seen in case.observations if seen.kind == kind)
            fields[number, kind] = " ".join(times)
    return {field: str(value or "") for field, value in fields.items()}


def corrected(bundle: Bundle, typed: Mapping[Field, str]) -> Bundle:
    """Fields that are left out, or typed as they were, stay exactly as they are."""
    read = fields_of(bundle)
    changes = {field: text.strip() for field, text in typed.items() if text.strip() != read[field]}
    new = bundle.model_copy(deep=True)
    if (None, "label") in changes:
        check_label(label := changes.pop((None, "label")))
        new.label = label or None
    if not changes:
        return new
    if bundle.origin != "reported":
        raise InputError("a measured run cannot be corrected, only renamed or withdrawn")
    _correct_hardware(new, {name: text for (case, name), text in changes.items() if case is None})
    for number, case in enumerate(new.cases):
        _correct_case(case, {name: text for (n, name), text in changes.items() if n == number})
        models = {gpu.model for gpu in new.fingerprint.gpus}
        case.gpu_model = models.pop() if len(models) == 1 and case.device != "cpu" else None
    new.caveats = list(dict.fromkeys([*new.caveats, _CAVEAT]))
    return read_bundle(new.to_json().encode()).bundle


def _correct_hardware(bundle: Bundle, changes: Mapping[str, str]) -> None:
    hardware = bundle.fingerprint
    if "cpu" in changes:
        hardware.cpu.model = values.name(changes["cpu"])
    if not changes.keys() & {"gpu", "gpu_count"}:
        return
    # Another model's memory and limits do not carry over.
    first = hardware.gpus[0] if hardware.gpus else Gpu()
    first = Gpu(model=values.name(changes["gpu"])) if "gpu" in changes else first
    count = max(len(hardware.gpus), 1) if first.model else 0
    if first.model and changes.get("gpu_count"):
        count = whole_number(changes["gpu_count"], "the number of GPUs", _MAX_GPUS)
    hardware.gpus, hardware.gpu_count = [first] * count, count or None
    for case in bundle.cases:
        case.device_count = min(case.device_count, max(count, 1))


def _correct_case(case: Case, changes: Mapping[str, str]) -> None:
    new: dict[str, Any] = {}
    for name, text in changes.items():
        if name in TIMES:
            others = [seen for seen in case.observations if seen.kind != name]
            case.observations = [*_observations(case, name, text), *others]
        elif name == "workload":
            new[name] = workload_name(text)
        elif name in ("batch_size", "steps_per_epoch") and text:
            new[name] = whole_number(text, f"the {name.replace('_', ' ')}", _MAX_COUNT)
        else:
            new[name] = text or None
    vars(case).update(new)
    if changes and not case.observations:
        raise InputError("a log needs at least one time")
    if new and (workload := WORKLOADS.get(case.workload)) and case.steps_per_epoch:
        case.batch_size = case.batch_size or batch_for(workload, case.steps_per_epoch)
        if case.batch_size:
            list(check_steps(workload, case.batch_size, case.steps_per_epoch))


def _observations(case: Case, kind: str, text: str) -> list[Observation]:
    words = re.split(r"[,;]?\s+|;", text) if text else []
    if len(words) > MAX_OBSERVATIONS // 2:
        raise InputError(f"type at most {MAX_OBSERVATIONS // 2:,} times")
    first = next((seen for seen in case.observations if seen.kind == kind), None)
    found = []
    for number, word in enumerate(words):
        if not re.fullmatch(r"[0-9]{1,8}(\.[0-9]{1,12})?(e-0[1-6])?", word) or float(word) < 1e-6:
            raise InputError(
                f"{word[:30]!r} is not a time; type seconds such as 61.5, with spaces between them"
            )
        has_warmup = (first.includes_warmup if first else True) if number == 0 else False
        fields = {"kind": kind, "includes_warmup": has_warmup if kind == "epoch" else None}
        found.append(Observation.model_validate({**fields, "seconds": float(word)}))
    return found
