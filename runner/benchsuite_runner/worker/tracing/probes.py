"""Timing for the short measurements that follow the watching."""

import os
import sys
from collections.abc import Callable
from time import perf_counter

from benchsuite_runner.script_trace import DeviceLimits

Timed = Callable[[], object]

STREAMED_FLOATS = 2**24
_LAUNCHES = 200


def best_seconds(action: Timed, wait: Timed, budget_seconds: float = 0.15) -> float:
    """The fastest of at least two calls."""
    times: list[float] = []
    while len(times) < 2 or sum(times) < budget_seconds:
        began = perf_counter()
        action()
        wait()
        times.append(perf_counter() - began)
    return min(times)


def matrix_side(device: str) -> int:
    return 1024 if device == "cpu" else 4096


def measure_limits(
    device: str, matmul: Timed, add_in_place: Timed, tiny: Timed, wait: Timed
) -> DeviceLimits:
    """`add_in_place` reads two arrays of `STREAMED_FLOATS` and writes one."""

    def launches() -> None:
        for _ in range(_LAUNCHES):
            tiny()

    return DeviceLimits(
        flops=2 * matrix_side(device) ** 3 / best_seconds(matmul, wait, 0.4),
        bytes_per_second=3 * 4 * STREAMED_FLOATS / best_seconds(add_in_place, wait),
        launch_seconds=best_seconds(launches, wait, 0.03) / _LAUNCHES,
    )


def usable_cpus() -> int:
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
