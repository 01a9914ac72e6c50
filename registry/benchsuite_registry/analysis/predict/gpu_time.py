"""A step's time on a GPU, from its counted work, the card's specifications and its place.

The specifications give the shape: how this model compares with an ordinary training step on this
card. The card's place on the scale, from whatever is known of it, gives that ordinary step's time.
"""

import math
from typing import NamedTuple

from benchsuite_registry.analysis.scale.step_model import SHARED_BYTES_PER_SECOND
from benchsuite_registry.catalogue.spec import GpuSpec
from benchsuite_runner.protocol import PassCount

# The ordinary step is ResNet-50's training on one image of 224×224, in a large batch.
_ORDINARY_FLOP, _ORDINARY_BYTES = 24.3e9, 0.78e9
# Shares of the peak rates. They are assumed: fitted to the public tables, they exceed 1.
_CONVOLUTION_SHARE, _MATMUL_SHARE, _BANDWIDTH_SHARE = 0.7, 0.65, 0.8
# In a matrix product, tensor cores gain their peak's factor to this power.
_MATMUL_POWER = 0.9


class Calibration(NamedTuple):
    """Fitted to public timings by benchmarks/predict_devices.py."""

    # The ordinary step on the scale's reference card.
    ordinary_seconds: float = 1.7e-3
    # In a convolution, tensor cores gain their peak's factor to this power.
    convolution_power: float = 0.464
    # What 16 bits gain on AMD's and Intel's GPUs, which pack two operations into one.
    plain_half_gain: float = 1.72
    launch_seconds: float = 2.66e-5
    work_sd: float = 0.24
    host_sd: float = 0.298
    # The further doubt of other makers' GPUs, whose libraries vary more.
    maker_sd: float = 0.425


class TimeEstimate(NamedTuple):
    seconds: float
    log_sd: float


class GpuEvidence(NamedTuple):
    """A card, and its speed on the scale with that logarithm's deviation."""

    spec: GpuSpec
    speed: float
    log_sd: float


def pass_time(
    work: PassCount, batch_size: int, precision: str, gpu: GpuEvidence, fitted: Calibration
) -> TimeEstimate:
    amounts = (
        line.at(batch_size) for line in (work.convolution_flop, work.matmul_flop, work.bytes_moved)
    )
    ordinary = _ideal_seconds(gpu.spec, "fp32", fitted, _ORDINARY_FLOP, 0, _ORDINARY_BYTES)
    working = _ideal_seconds(gpu.spec, precision, fitted, *amounts)
    working *= fitted.ordinary_seconds / gpu.speed / ordinary
    seconds = math.hypot(working, work.launches * fitted.launch_seconds)
    share = (working / seconds) ** 2
    variance = share * (fitted.work_sd**2 + gpu.log_sd**2) + (1 - share) * fitted.host_sd**2
    variance += fitted.maker_sd**2 * (gpu.spec.maker != "NVIDIA")
    return TimeEstimate(seconds, math.sqrt(variance))


def _ideal_seconds(
    spec: GpuSpec,
    precision: str,
    fitted: Calibration,
    convolutions: float,
    others: float,
    moved: float,
) -> float:
    """By PyTorch's defaults, `fp32` allows TF32 in convolutions and not in matrix products."""
    is_half = precision in ("bf16", "fp16")
    factor = spec.half_factor if is_half else spec.tf32_factor
    is_packed = is_half and spec.maker not in ("NVIDIA", "Apple")
    convolution_gain = matmul_gain = fitted.plain_half_gain if is_packed else 1.0
    if factor:
        convolution_gain = (1.5 * factor) ** fitted.convolution_power
        matmul_gain = 1.0 if precision == "fp32" else (1.5 * factor) ** _MATMUL_POWER
    arithmetic = convolutions / (_CONVOLUTION_SHARE * convolution_gain)
    arithmetic += others / (_MATMUL_SHARE * matmul_gain)
    bandwidth = _BANDWIDTH_SHARE * (spec.bytes_per_second or SHARED_BYTES_PER_SECOND)
    return float(arithmetic / spec.flops + moved / bandwidth)
