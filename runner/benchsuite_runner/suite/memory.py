"""Which of a workload's accelerator batch sizes fit in a device's memory."""

import math

from benchsuite_runner.suite.graph import weight_count
from benchsuite_runner.suite.workloads import Workload

_FLOAT_BYTES = 4
# The rest is left to the desktop, to the driver and to the convolutions' workspaces.
_USABLE_SHARE, _RESERVED_BYTES = 0.8, 2**29


def estimated_bytes(workload: Workload, batch_size: int) -> int:
    """A generous estimate of a step's tensors in fp32, which holds for both frameworks."""
    assert workload.network
    layers = workload.network()
    outputs = [math.prod(layer["shape"]) for layer in layers]
    # The input, output and gradient of the largest layer exist together.
    values = 3 * max(outputs)
    if workload.kind == "infer":
        return _FLOAT_BYTES * (weight_count(layers) + batch_size * values)
    values += sum(outputs)
    for layer in layers:
        if layer["op"] == "causal_attention":
            # Query, key, value and their mix. Keras also keeps the scores and their softmax.
            length, width = layer["shape"]
            values += 4 * length * width + 2 * layer["heads"] * length**2
    # Each weight has a gradient and two averages of Adam's.
    return _FLOAT_BYTES * (4 * weight_count(layers) + batch_size * values)


def usable_bytes(accelerator_bytes: float) -> float:
    return _USABLE_SHARE * accelerator_bytes - _RESERVED_BYTES


def fitting_batch_sizes(workload: Workload, memory_bytes: float) -> list[int]:
    usable = usable_bytes(memory_bytes)
    sizes = workload.accelerator_batch_sizes
    return [size for size in sizes if estimated_bytes(workload, size) <= usable]
