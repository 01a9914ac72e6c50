"""What makes two results comparable: a hash of a workload and of the one recipe that it ran."""

import hashlib
import json
from functools import cache
from pathlib import Path

from benchsuite_runner.suite.recipes import recipe
from benchsuite_runner.suite.workloads import WORKLOADS


@cache
def workload_digest(
    workload: str,
    variant: str | None = "stock",
    framework: str | None = "torch",
    device: str | None = "cpu",
) -> str | None:
    """None for a workload that this release does not have.

    The first release hashed all of a variant's recipes together. Work that has not changed since
    keeps that digest, which released_digests.json lists with the hashes that it stands for.
    """
    if workload not in WORKLOADS:
        return None
    found = content_hash(workload, variant or "stock", framework, device)
    return _released_digests().get(found, found)


def content_hash(workload: str, variant: str, framework: str | None, device: str | None) -> str:
    used = json.dumps([variant, recipe(variant, framework, device)], sort_keys=True)
    return hashlib.sha256((_definition(workload) + used).encode()).hexdigest()[:16]


@cache
def reference_output(workload: str) -> list[float] | None:
    """What the untrained network gives for the fixed input, computed once in float64."""
    outputs: dict[str, list[float]] = json.loads(_read("references.json"))
    return outputs.get(workload)


@cache
def _released_digests() -> dict[str, str]:
    released = json.loads(_read("released_digests.json"))
    return {found: digest for digest, hashes in released.items() for found in hashes}


def _read(name: str) -> bytes:
    return Path(__file__).with_name(name).read_bytes()


@cache
def _definition(workload: str) -> str:
    return json.dumps(WORKLOADS[workload].definition(), sort_keys=True)
