"""A bundle as rows of the index."""

import math
from typing import Any

from benchsuite_registry.analysis.derive import derive
from benchsuite_registry.analysis.naming import search_text
from benchsuite_registry.analysis.records import framework_version
from benchsuite_runner.hardware.identity import machine_id, machine_name
from benchsuite_runner.schema.bundle import Bundle
from benchsuite_runner.schema.case import Case
from benchsuite_runner.suite.workloads import WORKLOADS

Row = dict[str, Any]

_CASE_COLUMNS = (
    "gpu_model",
    "workload",
    "workload_digest",
    "framework",
    "device",
    "device_count",
    "threads",
    "variant",
    "precision",
    "batch_size",
    "status",
    "reason",
)


def run_row(bundle: Bundle, bundle_id: str, label: str | None) -> Row:
    hardware = bundle.fingerprint
    name = machine_name(hardware)
    models = [model for model in (hardware.cpu.model, *(g.model for g in hardware.gpus)) if model]
    return {
        **hardware.summary(),
        **{f"{key}_version": item.version for key, item in hardware.software.frameworks.items()},
        "run_id": bundle.run_id,
        "bundle_id": bundle_id,
        "started_at": bundle.started_at and bundle.started_at.replace(tzinfo=None).isoformat(),
        "label": label,
        "image": hardware.software.image,
        "host_id": bundle.host_id,
        "machine_id": machine_id(bundle),
        "machine": name,
        "origin": bundle.origin,
        "source": bundle.source and bundle.source.name,
        "caveats": bundle.caveats,
        "suite_version": bundle.suite_version,
        "profile": bundle.plan and bundle.plan.profile,
        "complete": bundle.complete,
        "results": len(bundle.cases),
        "os": hardware.platform.os,
        "default_threads": hardware.default_threads,
        "search_text": search_text(name, models, label),
    }


def result_row(bundle: Bundle, case: Case) -> Row:
    """The columns that differ between the cases of one run. Those left out are NULL."""
    figures, workload = derive(bundle, case), WORKLOADS.get(case.workload)
    row = {
        **{name: getattr(case, name) for name in _CASE_COLUMNS},
        **vars(figures),
        "run_id": bundle.run_id,
        "framework_version": framework_version(bundle, case),
        "own_flag": figures.flags[0] if figures.flags else None,
        "log_seconds": math.log(figures.seconds) if figures.seconds else None,
    }
    if workload and workload.rate_unit:
        row |= {"rate_scale": workload.rate_scale, "rate_unit": workload.rate_unit}
    del row["flags"], row["seconds"]
    return {name: value for name, value in row.items() if value is not None}
