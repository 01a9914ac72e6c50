"""Keeps a step's time independent of how long the training has lasted.

As a network memorises its batches and its units die, gradients and Adam's averages decay into
denormal numbers, which halve the speed of some CPUs. GPUs have no penalty, and TensorFlow flushes
them to zero.
"""

from collections.abc import Callable
from typing import Any

import torch

# A larger model's steps are too slow for its timing to last that long.
_MOST_WEIGHTS = 2**23


def training_restart(optimizer: Any) -> Callable[[], None] | None:
    """A function that restores the weights as they are now, and clears the optimiser's state."""
    weights = [w for group in optimizer.param_groups for w in group["params"]] if optimizer else []
    if not weights or not weights[0].is_cpu or any(map(torch.nn.parameter.is_lazy, weights)):
        return None
    if sum(weight.numel() for weight in weights) > _MOST_WEIGHTS:
        return None
    initial = [weight.detach().clone() for weight in weights]

    def restart() -> None:
        with torch.no_grad():
            for weight, values in zip(weights, initial, strict=True):
                weight.copy_(values)
            for state in optimizer.state.values():
                for name in state.keys() & {"step", "exp_avg", "exp_avg_sq"}:
                    state[name] *= 0

    return restart
