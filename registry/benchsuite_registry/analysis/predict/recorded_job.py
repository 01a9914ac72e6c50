"""A job that was watched or profiled: the work of its model, and the rest of its step."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from benchsuite_registry.analysis.diagnosis.evidence import StepEvidence
from benchsuite_registry.analysis.gpu_trace.gpu_step import GpuStep, KernelTime, StepPart
from benchsuite_registry.analysis.predict.keras_count import graph_pass
from benchsuite_registry.analysis.results.pooling import grouped
from benchsuite_registry.analysis.scale.components import LAUNCH, STRICT_FP32
from benchsuite_registry.analysis.scale.device import DeviceModel
from benchsuite_registry.analysis.scale.hardware import has_tf32
from benchsuite_registry.analysis.scale.jobs import score_jobs
from benchsuite_registry.analysis.scale.step_time import TimeEstimate, step_time
from benchsuite_runner.errors import InputError
from benchsuite_runner.launches import launches_of
from benchsuite_runner.protocol import Linear, PassCount
from benchsuite_runner.protocol.measuring import NOTHING
from benchsuite_runner.trace import MAIN_THREAD, OperatorCall

HostWork = Literal["loader", "preprocessing", "launches", "communication", "copies", "other"]

_HOST_WORK: dict[str, HostWork] = {
    **dict.fromkeys(("loader", "data"), "loader"),
    **dict.fromkeys(("queued", "launches", "optimizer", "synchronization"), "launches"),
    "preprocessing": "preprocessing",
    "communication": "communication",
    "copy": "copies",
}
# Less than this share of a step is no sign that the GPU waits for it.
_NEGLIGIBLE = 0.05
# A convolution with fewer FLOP for each byte than this runs as a depthwise one does.
_DEPTHWISE_INTENSITY = 4
_MOST_FP64 = 0.2


class WorkPart(NamedTuple):
    """`work` is that of a whole step, as a batch of 1. `seconds` are what it took."""

    work: PassCount
    precision: str
    seconds: float


class StepFloor(NamedTuple):
    """What the host's own work or the loader's workers need for a step, beside the device.

    It could be up to `doubt_seconds` longer.
    """

    seconds: float
    cause: HostWork
    is_in_workers: bool
    doubt_seconds: float = 0.0


@dataclass(frozen=True)
class RecordedJob:
    """A mean step on `device`. `host` has what is not the model's part, and so does not shrink.

    No step is shorter than `floor`. With `has_kernels`, the parts are the GPU's kernels alone,
    and the waits for their launches are in `host`.
    """

    name: str
    device: DeviceModel
    step_seconds: float
    parts: Sequence[WorkPart]
    host: Mapping[HostWork, float]
    floor: StepFloor
    trains: bool
    has_kernels: bool
    notes: Sequence[str]

    @property
    def model_seconds(self) -> float:
        return sum(part.seconds for part in self.parts)

    @property
    def host_seconds(self) -> float:
        return max(self.step_seconds - self.model_seconds, 0.0)


def part_time(part: WorkPart, device: DeviceModel, trains: bool) -> TimeEstimate:
    return step_time([part.work], 1, part.precision, device, gradient_bytes=float(trains))


def kernel_seconds(time: TimeEstimate) -> float:
    """Without the wait for launches."""
    return time.seconds * math.sqrt(1 - time.host_share)


def recorded_job(
    name: str, evidence: StepEvidence, device: DeviceModel, precision: str | None = None
) -> RecordedJob:
    """`precision` is for a job whose kernels were not recorded, since only they show it."""
    step, gpu = evidence.step_seconds, evidence.gpu
    if not step:
        raise InputError(f"no step of {name} was seen; `benchsuite explain` says what it did")
    # Evaluation between the steps is more of the same work.
    computing = evidence.per_step(i for i in evidence.during_steps if i.arithmetic) or 0
    passes = max(computing / evidence.model_seconds, 1) if evidence.model_seconds else 1
    floor = StepFloor(_worker_seconds(evidence), "loader", is_in_workers=True)
    host: dict[HostWork, float] = defaultdict(float)
    if gpu:
        parts = list(_kernel_parts(gpu, device, min(passes * gpu.seconds_in("arithmetic"), step)))
        for part in gpu.parts:
            host[_host_work(part)] += part.seconds * (part.state != "arithmetic")
        cost = gpu.profiler_seconds * evidence.is_sampled
        host["launches"] = max(host["launches"] - cost, 0)
        floor = max(floor, _floor_on_a_gpu(gpu, device, step, cost))
    else:
        work = _counted_work(name, evidence, passes)
        is_graph = evidence.facts.framework == "tensorflow"
        parts = [WorkPart(work, precision or ("tf32" if is_graph else "fp32"), computing)]
        for interval in (i for i in evidence.during_steps if not i.arithmetic):
            kind = _HOST_WORK.get(interval.activity, "other")
            host["other" if kind == "launches" else kind] += evidence.per_step([interval]) or 0
    if not sum(part.seconds for part in parts):
        raise InputError(f"no arithmetic of a model was seen in {name}, so no device would help")
    floor = floor._replace(seconds=min(floor.seconds, step))
    notes, trains = list(_notes(evidence, floor, precision)), evidence.facts.training
    return RecordedJob(name, device, step, parts, host, floor, trains, bool(gpu), notes)


def _host_work(part: StepPart) -> HostWork:
    return _HOST_WORK.get(part.cause if part.state == "idle" else part.state, "other")


def _worker_seconds(evidence: StepEvidence) -> float:
    """What one of the loader's workers spends on each step, unseen behind the model."""
    steps, busy = evidence.trace.steps, defaultdict[str, float](float)
    for sample in evidence.trace.samples if len(steps) > 1 else ():
        is_loading = evidence.readings[sample.stack].activity == "data"
        if is_loading and sample.thread != MAIN_THREAD:
            end = min(sample.start + sample.seconds, steps[-1].time)
            busy[sample.thread] += max(end - max(sample.start, steps[0].time), 0)
    # A loader starts new processes in each epoch. Of other threads, some only pass batches on.
    loader = evidence.facts.main_loader
    working = sum(seconds > max(busy.values()) / 4 for seconds in busy.values())
    count = (loader and loader.workers) or working
    return sum(busy.values()) / count / (len(steps) - 1) if busy and count else 0.0


def _floor_on_a_gpu(
    gpu: GpuStep, device: DeviceModel, step: float, profiler_seconds: float
) -> StepFloor:
    if gpu.loader_has_workers and gpu.lost_to("loader") > _NEGLIGIBLE * gpu.seconds:
        # The workers already set the pace, so a faster GPU only waits longer.
        return StepFloor(step, "loader", is_in_workers=True)
    launching = most = gpu.launching_seconds - profiler_seconds
    usual = min(gpu.launches * math.exp(device.log_costs[LAUNCH]), launching)
    waiting = sum(p.seconds for p in gpu.caused_by("launches", "optimizer") if p.state == "idle")
    if waiting < _NEGLIGIBLE * gpu.seconds:
        # A host that is far ahead waits inside its launches, once the GPU's queue is full.
        launching = usual
    elif waiting - gpu.profiler_seconds < _NEGLIGIBLE * gpu.seconds:
        # Without the profiler the host keeps up, and the trace does not show by how much.
        launching = math.sqrt(usual * max(gpu.launching_seconds - gpu.profiler_seconds, usual))
    own: dict[HostWork, float] = defaultdict(float)
    for cause, seconds in gpu.host_seconds.items():
        if (kind := _HOST_WORK.get(cause, "other")) not in ("launches", "communication"):
            own[kind] += seconds
    # Work outside the model is named first, since it is easier to shorten than the launches.
    main = max(own, key=own.__getitem__) if sum(own.values()) > launching / 2 else "launches"
    return StepFloor(sum(own.values()) + launching, main, False, most - launching)


def _kernel_parts(gpu: GpuStep, device: DeviceModel, seconds: float) -> Iterator[WorkPart]:
    """A trace has no FLOP, so each kind's work is what would take that long on its GPU."""
    whole = gpu.kernel_seconds()
    if gpu.kernel_seconds(lambda each: each.precision == "fp64") > _MOST_FP64 * whole:
        raise InputError("this job computes in fp64, for which benchsuite has no estimates")
    for same in grouped(gpu.kernels, lambda each: _kind_of(each, device)):
        (kind, precision), took = _kind_of(same[0], device), sum(each.seconds for each in same)
        launches, low, high = round(sum(each.calls for each in same)), -25.0, 15.0
        for _ in range(25):
            work = _usual_work(kind, precision, math.exp(middle := (low + high) / 2), launches)
            time = part_time(WorkPart(work, precision, took), device, gpu.training)
            low, high = (middle, high) if kernel_seconds(time) < took else (low, middle)
        if took:
            yield WorkPart(work, precision, seconds * took / whole)


def _kind_of(kernel: KernelTime, device: DeviceModel) -> tuple[str, str]:
    if not kernel.is_heavy:
        return "other", "fp32"
    kind = "convolution" if kernel.kind == "convolution" else "matrix"
    if kernel.precision == "half":
        return kind, "bf16" if "bf16" in kernel.kernel.lower() else "fp16"
    if kernel.precision == "tf32":
        return kind, "tf32"
    # PyTorch allows TF32 in convolutions by default, and an older card could not show that.
    return kind, STRICT_FP32 if has_tf32(device.spec) else "fp32"


def _usual_work(kind: str, precision: str, size: float, launches: int) -> PassCount:
    """With as many bytes for each FLOP as ResNet-50's convolutions or BERT's products have."""
    (images, images_batch), (text, text_batch) = score_jobs(precision, fuses_attention=True)

    def scaled(line: Linear, batch_size: int) -> Linear:
        return Linear(0, size * line.at(batch_size))

    if kind == "convolution":
        flop, moved = images.work.convolution_flop, images.work.convolution_bytes
        flop, moved = scaled(flop, images_batch), scaled(moved, images_batch)
        return PassCount(flop, NOTHING, moved, launches, convolution_bytes=moved)
    moved = scaled(text.work.matmul_bytes, text_batch)
    if kind == "matrix":
        flop = scaled(text.work.matmul_flop, text_batch)
        return PassCount(NOTHING, flop, moved, launches, matmul_bytes=moved)
    return PassCount(NOTHING, NOTHING, moved, launches)


def _counted_work(name: str, evidence: StepEvidence, passes: float) -> PassCount:
    calls = [call for call in evidence.calls if call.stack is not None or not call.name]
    if not calls:
        raise InputError(
            f"the operators of {name} could not be counted, as happens in a compiled model; "
            "run it without compiling, or name the model with --model"
        )
    if evidence.facts.framework == "tensorflow":
        work = graph_pass([(call.flop, call.bytes_moved, 0) for call in calls], 1 / passes)
        return replace(work, launches=round(passes * work.launches))
    if not evidence.facts.operators_complete:
        passes *= max((evidence.model_seconds or 0) / (evidence.kernel_seconds or math.inf), 1)
    heavy = [call for call in calls if call.flop]
    convolutions = [call for call in heavy if "conv" in call.name]
    depthwise = [c for c in convolutions if c.flop < _DEPTHWISE_INTENSITY * c.bytes_moved]
    products = [call for call in heavy if "conv" not in call.name]
    # On a GPU, an optimiser updates all the weights in a few launches.
    launched = (c for c in calls if evidence.readings[c.stack or 0].activity != "optimizer")

    def flop(chosen: Sequence[OperatorCall]) -> Linear:
        return Linear(0, passes * sum(call.flop for call in chosen))

    def moved(chosen: Sequence[OperatorCall]) -> Linear:
        return Linear(0, passes * sum(call.bytes_moved for call in chosen))

    return PassCount(
        flop(convolutions),
        flop(products),
        moved(calls),
        round(passes * sum(launches_of(call.name, call.bytes_moved) for call in launched)),
        convolution_bytes=moved(convolutions),
        matmul_bytes=moved(products),
        depthwise_flop=flop(depthwise),
    )


def _notes(evidence: StepEvidence, floor: StepFloor, precision: str | None) -> Iterator[str]:
    gpu, facts = evidence.gpu, evidence.facts
    is_unseen = facts.framework == "tensorflow" or (gpu and gpu.loader_has_workers)
    if is_unseen and not (floor.is_in_workers and floor.seconds):
        yield "Loading that runs beside the model was not seen, and a faster GPU may wait for it."
    if gpu and not evidence.is_sampled and gpu.profiler_idle_seconds > _NEGLIGIBLE * gpu.seconds:
        share = gpu.profiler_idle_seconds / gpu.seconds
        yield f"About {share:.0%} of the recorded step is the profiler's own cost, which is kept."
    if len(evidence.ranks) > 1 or (gpu and gpu.collective_seconds):
        yield "Each rank gets one such device, and communication takes as long as it did."
    if not (gpu or precision):
        yield "The model is taken to compute in fp32; if it uses 16 bits, add --precision."
    if not (gpu or facts.operators_complete):
        yield "A step has too many operators to record, so its work is a rough guess."
    if evidence.competed_for_cpus:
        yield "Other programs were using this machine, so the host's time may be too long."
