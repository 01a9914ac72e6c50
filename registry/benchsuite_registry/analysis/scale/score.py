"""The speed score: how fast a device trains two standard jobs, as a multiple of one GPU's speed."""

import math
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from benchsuite_registry.analysis.results.pooling import grouped
from benchsuite_registry.analysis.scale.components import FloatArray
from benchsuite_registry.analysis.scale.device import Basis, DeviceModel, usual_device
from benchsuite_registry.analysis.scale.hardware import kernels_of
from benchsuite_registry.analysis.scale.jobs import CountedJob, score_jobs
from benchsuite_registry.analysis.scale.step_time import (
    Z,
    device_variance,
    misfit_variance,
    step_times,
)
from benchsuite_registry.catalogue.gpus import all_gpus

REFERENCE_GPU = "GeForce RTX 3090"
PRECISIONS = ("fp32", "fp16", "bf16")
# A score whose interval spans more than this is not shown as a figure.
_WIDEST_SPAN = 10
# The rest of a job's misfit is the same on the reference GPU, and so leaves the ratio alone.
_OWN_MISFIT = 0.5


class SpeedScore(NamedTuple):
    """`step_seconds` is set where the score is that of one job."""

    device: DeviceModel
    precision: str
    speed: float
    log_sd: float
    basis: Basis
    step_seconds: float | None = None

    @property
    def low(self) -> float:
        return self.speed * math.exp(-Z * self.log_sd)

    @property
    def high(self) -> float:
        return self.speed * math.exp(Z * self.log_sd)

    @property
    def is_known(self) -> bool:
        return 2 * Z * self.log_sd <= math.log(_WIDEST_SPAN)

    def to_json(self) -> dict[str, Any]:
        device, is_known = self.device, self.is_known
        return {
            "machine_id": device.machine_id,
            "machine": device.machine,
            "device": device.device,
            "device_count": device.count,
            "speed": self.speed if is_known else None,
            "low": self.low,
            "high": self.high,
            "basis": self.basis,
            "source": ", ".join(device.sources) or None,
            "step_seconds": self.step_seconds if is_known else None,
            "memory_gib": device.memory_gib,
        }


def reference_device() -> DeviceModel:
    return usual_device(all_gpus()[REFERENCE_GPU], "cuda")


def log_seconds(
    jobs: Sequence[tuple[CountedJob, int]], precision: str, devices: Sequence[DeviceModel]
) -> tuple[FloatArray, FloatArray]:
    """The mean logarithm of the jobs' steps, each with that batch on a card, and its deviation."""
    found = [
        step_times([job.work], batch_size, precision, devices, job.gradient_bytes)
        for job, batch_size in jobs
    ]
    shares = np.mean([each.shares for each in found], axis=0)
    variance = device_variance(devices, shares) + np.mean([e.other_sd for e in found], axis=0) ** 2
    variance += _OWN_MISFIT * misfit_variance(devices, shares) / len(jobs)
    return np.log([each.seconds for each in found]).mean(0), np.sqrt(variance)


def _fuses_attention(device: DeviceModel) -> bool:
    """BERT's, in training. A CPU's fused kernel takes no dropout."""
    return kernels_of(device.device, device.spec) in ("cuda", "cuda-no-flash", "xpu")


@cache
def _reference_log_seconds(precision: str) -> float:
    jobs = score_jobs(precision, fuses_attention=True)
    return float(log_seconds(jobs, precision, [reference_device()])[0][0])


def speed_scores(
    devices: Sequence[DeviceModel], precision: str = "fp32", unit_precision: str | None = None
) -> list[SpeedScore]:
    """The reference GPU has 1 in `unit_precision`, which is `precision` unless it is given."""
    found = {}
    for same in grouped(devices, _fuses_attention):
        times, sds = log_seconds(score_jobs(precision, _fuses_attention(same[0])), precision, same)
        speeds = np.exp(_reference_log_seconds(unit_precision or precision) - times)
        for device, speed, sd in zip(same, speeds.tolist(), sds.tolist(), strict=True):
            found[device] = SpeedScore(device, precision, device.count * speed, sd, device.basis)
    return [found[device] for device in devices]


def order_of(score: SpeedScore) -> tuple[bool, float, str]:
    """Fastest first, and the unknown last. Rounding keeps equal scores in the order of names."""
    return not score.is_known, -round(math.log(score.speed), 9), score.device.title


class Shortfall(NamedTuple):
    """How many times slower a card is than its model usually is, and at least."""

    card: str
    factor: float
    least_factor: float
