"""A bundle as rows of the index."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import MISSING, fields
from typing import TYPE_CHECKING, Any

from benchsuite_registry.analysis.compare.naming import search_text
from benchsuite_registry.analysis.results.derive import derive_all
from benchsuite_registry.analysis.results.records import Timing, cpu_spec_text, timing_of
from benchsuite_runner.hardware.identity import machine_id, machine_name
from benchsuite_runner.suite.workloads import WORKLOADS

if TYPE_CHECKING:
    from benchsuite_runner.schema.bundle import Bundle

Row = dict[str, Any]

# The fields of a Timing that the index stores, in order.
TIMING_COLUMNS = tuple(field.name for field in fields(Timing) if field.default is MISSING)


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
        "cpu_spec_text": cpu_spec_text(hardware),
        "search_text": search_text(name, models, label),
    }


def result_rows(bundle: Bundle) -> Iterator[Row]:
    """Columns that are left out are NULL, or come from the run's row."""
    machine = machine_id(bundle)
    for case, figures in zip(bundle.cases, derive_all(bundle), strict=True):
        timing, workload = timing_of(bundle, machine, case, figures), WORKLOADS.get(case.workload)
        row = {
            **vars(figures),
            **{name: getattr(timing, name) for name in TIMING_COLUMNS},
            "reason": case.reason,
            "framework_version": timing.framework_version,
            "own_flag": figures.flags[0] if figures.flags else None,
        }
        if workload and workload.rate_unit:
            row |= {"rate_scale": workload.rate_scale, "rate_unit": workload.rate_unit}
        yield {name: value for name, value in row.items() if value is not None}
