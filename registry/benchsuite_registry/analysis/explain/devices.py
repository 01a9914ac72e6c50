"""When an accelerator beats the CPU."""

import math
from collections.abc import Sequence

Sweep = Sequence[tuple[int, float]]


def crossover(cpu: Sweep, accelerator: Sweep) -> int | None:
    """The least batch size from which the accelerator is faster at every size that both ran."""
    on_cpu, start = dict(cpu), None
    for size, seconds in sorted(accelerator):
        if size in on_cpu:
            start = (start or size) if seconds < on_cpu[size] else None
    return start


def payback_calls(cpu: tuple[float, float], accelerator: tuple[float, float]) -> int | None:
    """From each side's first and warm call: the calls after which the accelerator is ahead."""
    if accelerator[1] >= cpu[1]:
        return None
    return 1 + max(0, math.floor((accelerator[0] - cpu[0]) / (cpu[1] - accelerator[1])) + 1)
