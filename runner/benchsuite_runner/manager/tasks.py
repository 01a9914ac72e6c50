"""Groups cases by their process-wide settings, and writes the job that a worker reads."""

import json
import random
import uuid
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from benchsuite_runner.manager.environment import worker_environment
from benchsuite_runner.manager.plan import Machine
from benchsuite_runner.schema.case import CUSTOM_PREFIX, CaseKey
from benchsuite_runner.suite import recipes
from benchsuite_runner.suite.digests import reference_output

COLD_WORKLOAD = "facenet-infer"

# Where the last cache is unknown, as on a GPU, assume one of the largest.
_ASSUMED_CACHE_BYTES = 128 * 2**20
_ASSUMED_MEMORY_GIB = 4


def recipe_of(key: CaseKey) -> recipes.Recipe:
    assert key.variant and key.framework and key.device
    return recipes.recipe(key.variant, key.framework, key.device) or {}


def _has_ranks(key: CaseKey) -> bool:
    return recipe_of(key).get("replicas") == "DistributedDataParallel"


def sets_of(keys: Iterable[CaseKey]) -> list[list[CaseKey]]:
    """The cases that can share a worker."""
    sets: dict[object, list[CaseKey]] = {}
    for key in keys:
        recipe = recipe_of(key)
        switches = [recipe.get(name) for name in ("environment", "flush_denormals", "ipex")]
        # Ranks that disagreed about one case would be out of step for the next. A user's model
        # runs with the framework's defaults, and may change them.
        is_custom = key.workload.startswith(CUSTOM_PREFIX)
        alone = key.identity() if _has_ranks(key) or is_custom else None
        where = (key.framework, key.device, key.device_index, key.device_count, key.threads)
        sets.setdefault((where, json.dumps(switches), alone), []).append(key)
    return list(sets.values())


def shuffled(keys: Sequence[CaseKey], rng: random.Random) -> list[CaseKey]:
    """A random order, but for the case whose cold first call is the point."""
    order = rng.sample(list(keys), len(keys))
    if cold := [key for key in keys if key.workload == COLD_WORKLOAD]:
        order.remove(cold[0])
        order.insert(0, cold[0])
    return order


def jobs_for(
    keys: Sequence[CaseKey], machine: Machine, scratch: Path
) -> tuple[list[dict[str, Any]], dict[str, str]]:
    """A job for each process (several only for DistributedDataParallel), and the environment."""
    first, recipe = keys[0], recipe_of(keys[0])
    assert first.threads
    indices = [device.index for device in machine.accelerators(first)][: first.device_count]
    indices = indices or list(range(first.device_count))
    ranks = first.device_count if _has_ranks(first) else 1
    threads = max(1, first.threads // ranks)
    job = {
        "task": "measure",
        "framework": first.framework,
        "device": first.device,
        "threads": threads,
        "flush_denormals": recipe.get("flush_denormals", False),
        "ranks": ranks,
        "rendezvous": str(scratch / uuid.uuid4().hex),
        "cases": [case_spec(key, machine) for key in keys],
    }
    shares = [[index] for index in indices] if ranks > 1 else [indices]
    jobs = [{**job, "rank": rank, "device_indices": share} for rank, share in enumerate(shares)]
    return jobs, worker_environment(scratch, first.device, threads) | recipe.get("environment", {})


def case_spec(key: CaseKey, machine: Machine) -> dict[str, Any]:
    fingerprint = machine.fingerprint
    memory_bytes = (fingerprint.usable_memory_gib or _ASSUMED_MEMORY_GIB) * 2**30
    cache_bytes = _ASSUMED_CACHE_BYTES
    last = max(fingerprint.cpu.caches, key=lambda cache: cache.level, default=None)
    # Apple's system-level cache is listed nowhere.
    if key.device == "cpu" and last and fingerprint.cpu.vendor != "Apple":
        cache_bytes = last.total_kib * 1024
    return {
        "workload": machine.workload(key.workload).definition(),
        "recipe": recipe_of(key),
        "xla": all(device.xla for device in machine.accelerators(key)[: key.device_count]),
        "precision": key.precision,
        "batch_size": key.batch_size,
        "reference": reference_output(key.workload),
        "tolerance": recipes.TOLERANCES[key.precision or "fp32"],
        "cache_bytes": cache_bytes,
        "memory_bytes": memory_bytes,
    }
