"""A counted model's time and memory on a device, from the best evidence that the device has."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from benchsuite_registry.analysis.predict import memory
from benchsuite_registry.analysis.predict.extrapolation import LEAST_ROWS, extrapolate
from benchsuite_registry.analysis.predict.gpu_time import (
    Calibration,
    GpuEvidence,
    TimeEstimate,
    pass_time,
)
from benchsuite_registry.analysis.predict.prediction import Prediction, cost, memory_bytes
from benchsuite_registry.analysis.results.records import Timing
from benchsuite_registry.analysis.roofline import Size, suite_size
from benchsuite_registry.analysis.scale.scale import Place, Z
from benchsuite_runner.errors import InputError
from benchsuite_runner.protocol import Linear, ModelCount, ModelProfile, PassCount, StepCount

# A job with less arithmetic than this shows a device's fixed cost, and not its rate.
_LEAST_FLOP = 1e9
# Where only a rate of arithmetic is known: the bytes a second that usually go with one FLOP/s,
# the cost of a launch, and how far a model may be from that.
_BYTES_PER_FLOP, _LAUNCH_SECONDS, _RATE_SD = 0.3, 1e-5, 0.45


@dataclass(frozen=True)
class TargetDevice:
    """`timings` are its own results, in the model's framework where it has those."""

    machine_id: str
    title: str
    device: str
    threads: int | None
    memory_gib: float | None
    place: Place | None
    timings: Sequence[Timing] = ()
    price_per_hour: float | None = None
    memory_is_assumed: bool = False


@dataclass(frozen=True)
class Question:
    """`digest` finds results of the very same model."""

    model: ModelCount
    batch_size: int
    samples: int | None = None
    framework: str = "torch"
    digest: str | None = None


class _StepEstimate(NamedTuple):
    basis: str
    time: TimeEstimate
    first_pass_share: float = 1.0


def has_evidence(target: TargetDevice) -> bool:
    return bool(target.place and target.place.spec) or bool(_rates(target))


def device_warnings(targets: Sequence[TargetDevice], precision: str) -> list[str]:
    def is_slow(target: TargetDevice) -> bool:
        spec = target.place and target.place.spec
        is_before_ampere = spec and spec.maker == "NVIDIA" and not spec.tf32_factor
        return target.device == "cpu" or bool(is_before_ampere and precision == "bf16")

    return [
        f"{target.title} may have no native {precision}, and would then be far slower."
        for target in targets
        if precision in ("bf16", "fp16") and is_slow(target)
    ] + [
        f"{target.title} is taken with the most memory sold; for less, write it as in 'm3 8gb'."
        for target in targets
        if target.memory_is_assumed
    ]


def predict_on(question: Question, target: TargetDevice) -> Prediction:
    model, size = question.model, question.batch_size
    step = model.steps[target.device]
    basis, (seconds, log_sd), first_share = (
        _measured_there(question, target)
        or _from_own_timings(question, step, target)
        or _from_rates(question, step, target)
    )
    epoch = question.samples and seconds * math.ceil(question.samples / size)
    need = step.peak_at(size)
    usable = memory.usable_bytes(target.device, target.memory_gib) if target.memory_gib else None
    fits = None if usable is None else need <= usable
    return Prediction(
        target.machine_id,
        target.title,
        target.device,
        target.threads,
        basis,
        seconds,
        seconds * math.exp(-Z * log_sd),
        seconds * math.exp(Z * log_sd),
        epoch,
        fits,
        cost(epoch, target.price_per_hour),
        samples_per_second=size / seconds,
        tokens_per_second=model.tokens and size * (model.new_tokens or model.tokens) / seconds,
        first_token_seconds=seconds * first_share if model.new_tokens else None,
        memory_gib=need / memory.GIB,
        memory_parts_gib={
            k: v / memory.GIB for k, v in memory.memory_need(step, size)._asdict().items()
        },
        device_memory_gib=target.memory_gib,
        largest_batch=None if usable is None else memory.largest_batch(step, usable),
        ways_to_fit=memory.ways_to_fit(model, step, size, usable) if usable and not fits else [],
    )


def _from_rates(question: Question, step: StepCount, target: TargetDevice) -> _StepEstimate:
    if not has_evidence(target):
        raise InputError(
            f"{target.title} has run neither this very model nor a large network of the suite; "
            "`benchsuite run` there measures it"
        )
    passes = [_pass_time(work, question, target) for work in step.passes]
    parts = [work.repeats * time.seconds for work, time in zip(step.passes, passes, strict=True)]
    log_sd = sum(part * time.log_sd for part, time in zip(parts, passes, strict=True)) / sum(parts)
    basis = target.place.basis if target.place and target.place.spec else "measured"
    time = TimeEstimate(sum(parts), log_sd)
    return _StepEstimate("predicted" if basis == "measured" else basis, time, parts[0] / sum(parts))


def _pass_time(work: PassCount, question: Question, target: TargetDevice) -> TimeEstimate:
    size, place = question.batch_size, target.place
    if place and place.spec:
        gpu = GpuEvidence(place.spec, place.speed, place.log_sd)
        return pass_time(work, size, question.model.precision, gpu, Calibration())
    flops = statistics.median_high(_rates(target))
    measured = (t.rate[0] for t in target.timings if t.workload == "membw" and t.rate)
    bandwidth = max(measured, default=_BYTES_PER_FLOP * flops)
    arithmetic = (work.convolution_flop.at(size) + work.matmul_flop.at(size)) / flops
    # The networks' rate already holds their activations' traffic, but not that of large weights.
    seconds = math.hypot(arithmetic, work.bytes_moved.at(0) / bandwidth)
    return TimeEstimate(seconds + work.launches * _LAUNCH_SECONDS, _RATE_SD)


def _suite_rows(target: TargetDevice) -> list[tuple[Timing, Size]]:
    usable = (t for t in target.timings if t.is_current and t.measure == "step" and not t.flags)
    return [(timing, size) for timing in usable if (size := suite_size(timing.job))]


def _rates(target: TargetDevice) -> list[float]:
    rows = _suite_rows(target)
    return [size.flop / timing.estimate.value for timing, size in rows if size.flop >= _LEAST_FLOP]


def _measured_there(question: Question, target: TargetDevice) -> _StepEstimate | None:
    model, size = question.model, question.batch_size
    wanted = question.digest, question.framework, size, model.precision
    for timing in (t for t in target.timings if t.is_measured and t.log_mean is not None):
        if (
            timing.workload_digest,
            timing.framework,
            timing.batch_size,
            timing.precision,
        ) == wanted:
            margin = timing.estimate_across_runs.log_margin(0.9)
            time = TimeEstimate(timing.estimate.value, (margin or Z * _RATE_SD) / Z)
            return _StepEstimate(
                "measured there", time, (timing.first_token_seconds or 0) / time.seconds
            )
    return None


def _from_own_timings(
    question: Question, step: StepCount, target: TargetDevice
) -> _StepEstimate | None:
    model, size = question.model, question.batch_size
    rows = [(t, known) for t, known in _suite_rows(target) if t.is_measured]
    # On a catalogued GPU these timings have set its place, which allows for its tensor cores.
    if (
        len(rows) < LEAST_ROWS
        or model.precision != "fp32"
        or model.new_tokens
        or target.device != "cpu"
    ):
        return None
    (work,) = step.passes
    flop = work.convolution_flop.at(size) + work.matmul_flop.at(size)
    query = [flop, work.outputs.at(size), model.trained_weights or model.weights]
    known = [list(vars(each).values()) for _, each in rows]
    guess = extrapolate(known, [timing.estimate.value for timing, _ in rows], [query])
    seconds = float(guess.seconds[0])
    return _StepEstimate("predicted", TimeEstimate(seconds, math.log(guess.high[0] / seconds) / Z))


def count_from_profile(profile: ModelProfile, devices: Sequence[str]) -> ModelCount:
    """For TensorFlow, which has no meta device. All of a step is taken to grow with the batch."""
    size, operations = profile.batch_size, profile.operations
    flop, moved = (sum(operation[n] for operation in operations) / size for n in (0, 1))
    outputs = sum(operation[2] for operation in operations if operation[0]) / size
    # TensorFlow allows TF32 everywhere, as PyTorch does in convolutions. A graph launches cheaply.
    work = PassCount(
        Linear(0, flop), Linear(0, 0), Linear(0, moved), Linear(0, outputs), len(operations) // 4
    )
    weights = 4 * profile.weights
    gradients = weights * profile.training
    fixed = weights + 3 * gradients
    peak = Linear(fixed, max(memory_bytes(profile) - fixed, 0) / size)
    step = StepCount([work], [peak], weights, gradients, 2 * gradients)
    return ModelCount(
        "train" if profile.training else "infer",
        "fp32",
        size,
        profile.weights,
        profile.weights * profile.training,
        dict.fromkeys(devices, step),
        epoch_samples=profile.epoch_samples,
    )
