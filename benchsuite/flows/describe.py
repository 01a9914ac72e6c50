"""The JSON of the commands that describe a machine, the suite or a run."""

from pathlib import Path
from typing import Any

from benchsuite_registry.analysis.compare.variants import gains
from benchsuite_registry.analysis.results.derive import Figures, derive
from benchsuite_registry.analysis.results.records import timings_of
from benchsuite_runner.fingerprint.collect import read_fingerprint
from benchsuite_runner.hardware.identity import configuration_id, machine_id, machine_name
from benchsuite_runner.manager.discovery import add_installed_versions
from benchsuite_runner.schema.bundle import Bundle
from benchsuite_runner.schema.fingerprint import Fingerprint
from benchsuite_runner.suite.digests import workload_digest
from benchsuite_runner.suite.graph import weight_count
from benchsuite_runner.suite.profiles import PROFILES
from benchsuite_runner.suite.recipes import variants_of
from benchsuite_runner.suite.workloads import WORKLOADS


def fingerprint_of(root: Path | None) -> Fingerprint:
    fingerprint = read_fingerprint(root)
    if root is None:
        add_installed_versions(fingerprint)
    return fingerprint


def fingerprint_json(fingerprint: Fingerprint) -> dict[str, Any]:
    return {
        "machine_id": configuration_id(fingerprint),
        "machine": machine_name(fingerprint),
        "summary": fingerprint.summary(),
        **fingerprint.model_dump(mode="json"),
    }


def workloads_json() -> list[dict[str, Any]]:
    return [
        {
            "workload": name,
            "summary": workload.summary,
            "workload_digest": workload_digest(name),
            "trainable_weights": weight_count(workload.network()) if workload.network else None,
            "batch_sizes": list(workload.batch_sizes),
            "accelerator_batch_sizes": list(workload.accelerator_batch_sizes),
            "steps_per_epoch": workload.steps_per_epoch(min(workload.batch_sizes, default=None)),
            "variants": list(variants_of(workload)),
            "profiles": [key for key, profile in PROFILES.items() if name in profile.frameworks],
        }
        for name, workload in WORKLOADS.items()
    ]


def _token_figures(figures: Figures) -> dict[str, float | None]:
    return {name: getattr(figures, name) for name in ("tokens_per_second", "first_token_seconds")}


def run_json(bundle: Bundle, path: Path | None, log: Path | None) -> dict[str, Any]:
    timings = timings_of(bundle)
    return {
        "run_id": bundle.run_id,
        "machine_id": machine_id(bundle),
        "machine": machine_name(bundle.fingerprint),
        "label": bundle.label,
        "complete": bundle.complete,
        "bundle": path and str(path),
        "log": log and str(log),
        "results": [
            {**timing.describe(), "rounds": len(case.rounds), "reason": case.reason}
            | _token_figures(derive(bundle, case))
            for case, timing in zip(bundle.cases, timings, strict=True)
        ],
        "variants": [gain.to_json() for gain in gains(timings)],
    }
