"""Groups the cases that can share a worker, and says where and how that worker runs."""

import json
import uuid
from collections.abc import Hashable, Iterable
from pathlib import Path
from typing import Literal

from benchsuite_runner.manager.environment import user_settings, worker_environment
from benchsuite_runner.manager.local_machine import PlannedCase
from benchsuite_runner.protocol import Placement

# `benchmark` sets the thread count. `user` leaves it to the framework and the user's variables.
# `clean` is `benchmark` without any of the user's variables that affect speed.
EnvironmentMode = Literal["benchmark", "user", "clean"]


def _has_ranks(case: PlannedCase) -> bool:
    return case.recipe.get("replicas") == "DistributedDataParallel"


def worker_key(case: PlannedCase) -> Hashable:
    """Equal for cases that can be loaded in one worker."""
    switches = [case.recipe.get(name) for name in ("environment", "flush_denormals", "ipex")]
    # Ranks that disagreed about one case would be out of step for the next. A user's model runs
    # with the framework's defaults, and may change them. PyTorch's compiler has one cache for a
    # function, and runs it uncompiled after a few models.
    compiles = case.framework == "torch" and case.recipe.get("compile")
    alone = case if _has_ranks(case) or case.workload.kind == "custom" or compiles else None
    where = case.key.model_dump_json(exclude={"workload", "variant", "precision", "batch_size"})
    return where, json.dumps(switches), alone


def worker_groups(cases: Iterable[PlannedCase]) -> list[list[PlannedCase]]:
    groups: dict[Hashable, list[PlannedCase]] = {}
    for case in cases:
        groups.setdefault(worker_key(case), []).append(case)
    return list(groups.values())


def worker_setup(
    case: PlannedCase, scratch: Path, mode: EnvironmentMode = "benchmark"
) -> tuple[list[Placement], dict[str, str | None]]:
    """One placement for each process, and the changes to their environment. None unsets."""
    key = case.key
    assert key.threads and key.device
    indices = [device.index for device in case.accelerators] or list(range(key.device_count))
    shares = [[index] for index in indices] if _has_ranks(case) else [indices]
    threads = None if mode == "user" else max(1, key.threads // len(shares))
    rendezvous = str(scratch / uuid.uuid4().hex)
    placements = [
        Placement(
            device=key.device,
            device_indices=share,
            threads=threads,
            flush_denormals=case.recipe.get("flush_denormals", False),
            rank=rank,
            ranks=len(shares),
            rendezvous=rendezvous,
        )
        for rank, share in enumerate(shares)
    ]
    unset = dict.fromkeys(user_settings() if mode == "clean" else ())
    changes = worker_environment(scratch, key.device, threads) | case.recipe.get("environment", {})
    return placements, {**unset, **changes}
