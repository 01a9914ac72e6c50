"""The model behind the scale. Everything here is a logarithm.

A step takes as long as its fixed cost or its work, whichever is longer, with a smooth change from
one to the other. The fixed cost is a job's times a host's, and the work is a job's over a device's
speed. So a small model on a fast GPU says much about the host and little about the GPU.
"""

import math
from functools import cache

import numpy as np
from numpy.typing import NDArray

from benchsuite_registry.analysis.scale.figures import ScaleJob, tensor_gain
from benchsuite_registry.catalogue.spec import GpuSpec
from benchsuite_runner.suite.workloads import WORKLOADS

Vector = NDArray[np.float64]

# Errors follow Student's t, so that a figure far from the others has little weight.
DEGREES = 4
NO_FIXED_COST = -50.0
_LAYER_SECONDS = {"infer": 2.5e-5, "train": 1e-4, "dqn": 1e-4}
# An integrated GPU's depends on the computer. This is two channels of DDR5.
SHARED_BYTES_PER_SECOND = 8e10

# What a card's speed is regressed on, with each coefficient's mean and deviation before any data.
SPEC_PRIORS = {
    "flops": (0.5, 0.25),
    "bandwidth": (0.5, 0.25),
    "tensor cores": (0.4, 0.2),
    "AMD": (0.0, 0.7),
    "Apple": (0.0, 0.7),
    "Intel": (0.0, 0.7),
}


def spec_features(spec: GpuSpec) -> dict[str, float]:
    return {
        "flops": math.log(spec.flops / 2e13),
        "bandwidth": math.log((spec.bytes_per_second or SHARED_BYTES_PER_SECOND) / 6e11),
        "tensor cores": tensor_gain(spec),
        **({spec.maker: 1.0} if spec.maker in SPEC_PRIORS else {}),
    }


def step_time(fixed: Vector, work: Vector) -> tuple[Vector, Vector]:
    """The time, and the work's share in it."""
    total = np.logaddexp(2 * fixed, 2 * work)
    return total / 2, np.exp(2 * work - total)


def robust_weight(standard_errors: Vector) -> Vector:
    return (DEGREES + 1) / (DEGREES + standard_errors**2)


def log_likelihood(standard_errors: Vector) -> Vector:
    return -(DEGREES + 1) / 2 * np.log1p(standard_errors**2 / DEGREES)


@cache
def usual_fixed_cost(job: ScaleJob) -> float | None:
    """A first guess for a network of the suite, from the number of its layers."""
    workload = None if job.details else WORKLOADS[job.workload]
    if workload is None or workload.network is None:
        return None
    return math.log(_LAYER_SECONDS[workload.kind] * len(workload.network()))
