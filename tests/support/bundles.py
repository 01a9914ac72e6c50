"""Made-up bundles for tests and benchmarks. None of this is a measurement."""

import json
import uuid

from benchsuite_registry.store.sources import Item
from benchsuite_runner.schema.reading import read_bundle
from benchsuite_runner.suite.digests import workload_digest
from benchsuite_runner.suite.workloads import WORKLOADS

WOBBLE = (1.0, 1.01, 0.99, 1.005, 0.995)


def one_round(seconds, **changes):
    return {
        "setup_seconds": 0.5,
        "first_step_seconds": 3 * seconds,
        "cold": False,
        "warmup": [[1, 1.5 * seconds], [2, 2 * seconds]],
        "settled": True,
        "blocks": [[2, 2 * seconds]] * 3,
        **changes,
    }


def case(workload="resnet18-train", seconds=1.0, *, wobble=WOBBLE, variant="stock", **changes):
    known = WORKLOADS.get(workload)
    probe = {"size": 1024} if known and known.kind == "probe" else {}
    return {
        "workload": workload,
        "workload_digest": workload_digest(
            workload, variant, changes.get("framework", "torch"), changes.get("device", "cpu")
        )
        or "0" * 16,
        "framework": "torch",
        "device": "cpu",
        "variant": variant,
        "precision": "fp32",
        "batch_size": min(known.batch_sizes, default=None) if known else 8,
        "threads": 4,
        "rounds": [one_round(seconds * factor, **probe) for factor in wobble],
        **changes,
    }


def bundle(*cases, cpu="Testium 9000", gpus=(), torch="2.13.0", driver=None, **changes):
    return {
        "format_version": 1,
        "suite_version": 1,
        "origin": "measured",
        "run_id": uuid.uuid4().hex,
        "started_at": "2026-01-01T00:00:00Z",
        "fingerprint": {
            "cpu": {"model": cpu, "physical_cores": 4, "logical_cpus": 8},
            "memory_gib": 15.5,
            "gpus": [{"model": model, "memory_mib": 8192} for model in gpus],
            "gpu_count": len(gpus),
            "driver_version": driver,
            "platform": {"os": "linux"},
            "software": {"frameworks": {"torch": {"version": torch}}},
        },
        "cases": list(cases) or [case()],
        **changes,
    }


def encoded(document):
    return json.dumps(document).encode()


def parsed(document):
    return read_bundle(encoded(document)).bundle


def write(path, document):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(encoded(document))
    return path


def put(store, *documents):
    """Ingest, and return what happened to each."""
    items = [Item(f"bundle {n}", encoded(document)) for n, document in enumerate(documents)]
    return [receipt.error or receipt.action for receipt in store.ingest(items)]
