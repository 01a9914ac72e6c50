"""What makes two results comparable: a hash of the workload's definition and variant's recipes."""

import hashlib
import json
from functools import cache
from pathlib import Path

from benchsuite_runner.suite.recipes import RECIPES
from benchsuite_runner.suite.workloads import WORKLOADS


@cache
def workload_digest(workload: str, variant: str) -> str | None:
    """None for a workload that this release does not have."""
    if workload not in WORKLOADS:
        return None
    recipes = json.dumps(RECIPES[variant], sort_keys=True)
    return hashlib.sha256((_definition(workload) + recipes).encode()).hexdigest()[:16]


@cache
def reference_output(workload: str) -> list[float] | None:
    """What the untrained network gives for the fixed input, computed once in float64."""
    text = Path(__file__).with_name("references.json").read_text(encoding="utf-8")
    outputs: dict[str, list[float]] = json.loads(text)
    return outputs.get(workload)


@cache
def _definition(workload: str) -> str:
    return json.dumps(WORKLOADS[workload].definition(), sort_keys=True)
