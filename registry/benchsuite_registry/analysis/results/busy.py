"""Whether other work took CPUs that a benchmark needed."""

from __future__ import annotations

import statistics
from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from benchsuite_runner.schema.case import Conditions
    from benchsuite_runner.schema.fingerprint import Fingerprint

_LEAST_CPUS = 0.3


def median_other_load(conditions: Iterable[Conditions | None]) -> float:
    """In CPUs. It includes what other guests of the host took."""
    loads = [c.competing_load for c in conditions if c and c.other_load is not None]
    return statistics.median(loads or [0.0])


def usable_physical_cores(hardware: Fingerprint) -> int:
    return hardware.limits.affinity_cores or hardware.cpu.physical_cores or 1


def is_busy(other_load: float, hardware: Fingerprint) -> bool:
    spare = usable_physical_cores(hardware) - 0.8 * hardware.default_threads
    return other_load > max(spare, _LEAST_CPUS)
