"""Chooses the results that say how fast a device trains, and groups them by device."""

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from benchsuite_registry.analysis.results.pooling import grouped
from benchsuite_registry.analysis.results.records import Machine, Timing
from benchsuite_registry.analysis.scale.public_tables import PUBLIC_TABLES
from benchsuite_registry.catalogue.names import gpu_of
from benchsuite_registry.catalogue.spec import GpuSpec
from benchsuite_runner.hardware.names import short_gpu_name
from benchsuite_runner.suite.workloads import WORKLOADS

# Standard deviations of logarithms. A setup is all that makes one machine differ from another with
# the same card. A figure's is mostly how a job suits a device, and little of it is noise.
MEASURED_SETUP_SD, _REPORTED_SETUP_SD = 0.15, 0.3
FIGURE_SD, _LOOSE_SD = 0.25, 0.6
# A report's fixed cost may include loading its data. That of several GPUs includes sharing weights.
MEASURED_HOST_SD, _REPORTED_HOST_SD, _SEVERAL_GPUS_HOST_SD = 0.5, 0.8, 2.0


class ScaleJob(NamedTuple):
    """A suite's workload at any batch size, or exactly one piece of other work."""

    workload: str
    framework: str | None
    details: Hashable = None


class ScaleFigure(NamedTuple):
    """`tensor_gain` is the device's, where this figure was timed with its tensor cores off."""

    job: ScaleJob
    log_seconds: float
    log_batch: float
    tensor_gain: float
    sd: float
    has_fixed_cost: bool


@dataclass(frozen=True)
class DeviceResults:
    """One machine's CPU, or its card, or several cards that worked together."""

    machine: Machine
    device: str
    device_count: int
    gpu_model: str | None
    spec: GpuSpec | None
    timings: Sequence[Timing]

    @property
    def key(self) -> Hashable:
        return self.machine.machine_id, self.device, self.device_count, self.gpu_model

    @property
    def title(self) -> str:
        cards, title = len(self.machine.gpu_models or ()), self.machine.title
        if self.device == "cpu":
            return f"CPU of {title}" if cards else title
        if self.machine.origin == "measured" and cards > self.device_count:
            return f"{self.device_count}× {short_gpu_name(self.gpu_model or 'GPU')} of {title}"
        return title

    @property
    def is_public_table(self) -> bool:
        return self.machine.source in PUBLIC_TABLES

    @property
    def setup_sd(self) -> float:
        if table := PUBLIC_TABLES.get(self.machine.source or ""):
            return table.setup_sd
        return MEASURED_SETUP_SD if self.machine.origin == "measured" else _REPORTED_SETUP_SD

    @property
    def host_sd(self) -> float:
        if self.device_count > 1:
            return _SEVERAL_GPUS_HOST_SD
        is_report = self.machine.origin == "reported" and not self.is_public_table
        return _REPORTED_HOST_SD if is_report else MEASURED_HOST_SD

    @property
    def figures(self) -> list[ScaleFigure]:
        return [self._figure(timing) for timing in self.timings]

    def _figure(self, timing: Timing) -> ScaleFigure:
        table, is_matmul = PUBLIC_TABLES.get(self.machine.source or ""), bool(timing.rate)
        job = job_of(timing)
        # Reports and users' own models use the frameworks' defaults, which allow TF32.
        tf32_is_off = timing.is_measured and timing.is_current and timing.precision == "fp32"
        return ScaleFigure(
            job,
            timing.estimate.log_mean,
            0 if job.details else math.log(timing.batch_size or 1),
            tensor_gain(self.spec) if tf32_is_off else 0,
            _LOOSE_SD
            if is_matmul or self.device_count > 1
            else table.figure_sd
            if table
            else FIGURE_SD,
            not is_matmul and timing.measure != "score",
        )


def job_of(timing: Timing) -> ScaleJob:
    if timing.is_current and timing.measure == "step" and (timing.batch_size or timing.rate):
        return ScaleJob(timing.workload, timing.framework)
    details = timing.batch_size, timing.workload_digest, timing.measure
    return ScaleJob(timing.workload, timing.framework, details)


def tensor_gain(spec: GpuSpec | None) -> float:
    """A logarithm. Tensor cores come 1.5 times nearer to their peak than plain ones do."""
    return math.log(1.5 * spec.tf32_factor) if spec and spec.tf32_factor else 0.0


def device_results(
    timings: Iterable[Timing], machines: Mapping[str, Machine]
) -> list[DeviceResults]:
    """`timings` are pooled, one for each case."""
    found = []
    usable = filter(_shows_training_speed, timings)
    for same in grouped(usable, lambda t: (t.machine_id, t.device, t.device_count, t.gpu_model)):
        first, machine = same[0], machines[same[0].machine_id]
        counts = {timing.threads or 0 for timing in same}
        threads = machine.default_threads if machine.default_threads in counts else max(counts)
        same = [timing for timing in same if (timing.threads or 0) == threads]
        spec = spec_of(machine, first) if first.device != "cpu" else None
        count, model = first.device_count, first.gpu_model
        found.append(DeviceResults(machine, first.device or "", count, model, spec, same))
    return found


def spec_of(machine: Machine, timing: Timing | None = None) -> GpuSpec | None:
    """The one card that did the work. Several cards are never taken for one."""
    models = list(machine.gpu_models or ())
    is_one_card = timing.device_count == 1 if timing and timing.is_measured else len(models) == 1
    if not is_one_card or (timing and timing.device_count > 1):
        return None
    model = (timing and timing.gpu_model) or next(iter(models), None)
    memory = dict(zip(models, machine.gpu_memory_mib or (), strict=False))
    return gpu_of(model, memory.get(model))


def _shows_training_speed(timing: Timing) -> bool:
    workload = WORKLOADS.get(timing.workload)
    is_model = workload is None or workload.has_precisions
    is_steady = timing.measure in ("step", "epoch", "score") and timing.basis != "first_epoch"
    variants = (
        "stock",
        None,
        *(("data-parallel", "distributed") if timing.device != "cpu" else ()),
    )
    is_usual = timing.variant in variants and timing.precision in ("fp32", "tf32", None)
    is_usable = timing.log_mean is not None and not timing.flags and timing.device is not None
    return is_model and is_steady and is_usual and is_usable
