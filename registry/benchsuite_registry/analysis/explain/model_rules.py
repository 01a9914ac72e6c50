"""Causes that show in a model."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from benchsuite_registry.analysis import formatting
from benchsuite_registry.analysis.explain.remedies import (
    DENORMAL_SHARE,
    FLUSH_DENORMALS,
    RemedyResult,
)
from benchsuite_registry.analysis.finding import Finding
from benchsuite_registry.analysis.roofline import Breakdown, Roofline
from benchsuite_runner.protocol import ModelProfile

_COLD_FACTOR = 3
_WORTHWHILE_GAIN = 1.3
_EMULATED = 3
_LARGE_SHARE = 0.25


@dataclass
class ProfileContext:
    profile: ModelProfile
    breakdown: Breakdown | None = None
    roofline: Roofline | None = None
    tried: Mapping[str, RemedyResult] = field(default_factory=dict)

    def gain(self, remedy: str) -> RemedyResult | None:
        """The remedy, if every round showed it to be worth taking."""
        tried = self.tried.get(remedy)
        return (
            tried
            if tried and tried.least > 1.1 and tried.ratio.speedup >= _WORTHWHILE_GAIN
            else None
        )


def _measured(tried: RemedyResult) -> str:
    return f"Without it the step is {formatting.speedup(tried.ratio)} faster."


def tiny_operations(context: ProfileContext) -> Finding | None:
    profile, breakdown = context.profile, context.breakdown
    if breakdown is None or breakdown.bound != "overhead" or context.profile.anomaly_detection:
        return None
    return Finding(
        "tiny-operations",
        f"{breakdown.share('overhead'):.0%} of a step of "
        f"{formatting.duration(profile.step_seconds)} goes into "
        f"starting its {len(profile.operations):,} operations and the calls around them, "
        "not into their work.",
        "Do more in each call: a larger batch, or compilation. A faster GPU will not "
        "help, and may lose to the CPU.",
        saves=breakdown.share("overhead"),
    )


def cold_call(context: ProfileContext) -> Finding | None:
    first, warm = context.profile.first_step_seconds, context.profile.step_seconds
    if first < _COLD_FACTOR * warm or first - warm < 0.01:
        return None
    return Finding(
        "cold-call",
        f"The first call took {formatting.duration(first)} and a warm one "
        f"{formatting.duration(warm)}: {formatting.duration(first - warm)} is a one-time cost.",
        "Call the model once before you time it, and keep the process alive between inputs.",
        fault=False,
    )


def debug_switch(context: ProfileContext) -> Finding | None:
    profile = context.profile
    if profile.anomaly_detection:
        tried = context.gain("no-anomaly-detection")
        return Finding(
            "debug-switch",
            "Anomaly detection is on inside the step. "
            + (_measured(tried) if tried else "It costs little here."),
            "Call torch.autograd.set_detect_anomaly(False) after your imports; one of "
            "them may turn it on.",
            fault=bool(tried),
            saves=tried.saved if tried else None,
        )
    if profile.launch_blocking and profile.device == "cuda":
        evidence = (
            "CUDA_LAUNCH_BLOCKING=1 is set inside the step, so every operation is waited for."
        )
        return Finding("debug-switch", evidence, "Unset it, also where an import sets it.")
    return None


def recurrent_dropout(context: ProfileContext) -> Finding | None:
    if not (layers := context.profile.recurrent_dropout_layers) or not context.profile.training:
        return None
    tried = context.gain("no-recurrent-dropout")
    return Finding(
        "recurrent-dropout",
        f"recurrent_dropout is set in {formatting.count(layers, 'layer')}, which rules out "
        "the fast kernel and cuDNN. "
        + (_measured(tried) if tried else "Its cost was not confirmed."),
        "Set recurrent_dropout=0, and put dropout between the layers.",
        fault=bool(tried),
        saves=tried.saved if tried else None,
    )


def denormal_weights(context: ProfileContext) -> Finding | None:
    """Many processors have no penalty, so finding them is not enough."""
    share = context.profile.denormal_share
    found = f"{share:.1%} of the weights are denormal."
    if tried := context.gain("no-denormals"):
        evidence = f"{found} {_measured(tried)}"
        return Finding("denormal-weights", evidence, FLUSH_DENORMALS, saves=tried.saved)
    if (
        "no-denormals" in context.tried
        or share <= DENORMAL_SHARE
        or context.profile.device != "cpu"
    ):
        return None
    evidence = f"{found} Some CPUs multiply them very slowly; the cost here was not measured."
    return Finding("denormal-weights", evidence, FLUSH_DENORMALS, fault=False)


def emulated_half_precision(context: ProfileContext) -> Finding | None:
    if (slowdown := context.profile.half_slowdown or 0) < _EMULATED:
        return None
    tried = context.gain("fp32")
    return Finding(
        "emulated-half-precision",
        f"It computes in 16 bits, in which this CPU multiplies matrices "
        f"{formatting.times(slowdown)} slower than in fp32. " + (_measured(tried) if tried else ""),
        "Use model.float(), and no autocast, on the CPU.",
        saves=tried.saved if tried else None,
    )


def slow_loader(context: ProfileContext) -> Finding | None:
    waiting = (context.profile.loaded_step_seconds or 0) - context.profile.step_seconds
    share = waiting / (context.profile.loaded_step_seconds or 1)
    # It is the difference of two timings, so a smaller share can be noise.
    if share < 2 * _LARGE_SHARE:
        return None
    return Finding(
        "slow-loader",
        f"Each step waits {formatting.duration(waiting)} for its batch, {share:.0%} of its time.",
        "Give the loader more workers (in tf.data, a parallel map and prefetch), or "
        "prepare the data once.",
        saves=share,
    )


def float_upload(context: ProfileContext) -> Finding | None:
    share = context.breakdown.share("transfer") if context.breakdown else 0
    if share < _LARGE_SHARE or not context.profile.float_batch:
        return None
    return Finding(
        "float-upload",
        f"Copying {context.profile.batch_bytes / 2**20:.1f} MiB of floats to the device is "
        f"{share:.0%} of a step.",
        "Copy bytes from pinned memory, and convert them on the device.",
        saves=0.75 * share,
    )


def unsynchronised_timing(context: ProfileContext) -> Finding | None:
    if (share := context.profile.unwaited_share) < 0.5 or context.profile.device == "cpu":
        return None
    return Finding(
        "unsynchronised-timing",
        f"A call returns while {share:.0%} of its work is still queued, so a timer around "
        "it reads too low.",
        "Wait for the device, as with torch.cuda.synchronize(), before you read the clock.",
        fault=False,
    )


def memory_bandwidth_limit(context: ProfileContext) -> Finding | None:
    breakdown, roofline, profile = context.breakdown, context.roofline, context.profile
    if not (breakdown and roofline) or breakdown.bound != "memory" or breakdown.efficiency < 0.25:
        return None
    moved = sum(operation[1] for operation in profile.operations) / profile.step_seconds
    return Finding(
        "memory-bandwidth-limit",
        f"It moves {formatting.rate(moved, 'B/s')}, where this device was measured at "
        f"{formatting.rate(roofline.bytes_per_second, 'B/s')}. Nothing is wrong.",
        "Move fewer bytes for each sample: a larger batch, smaller weights, or fused operations.",
        fault=False,
    )


def unexplained_slowness(context: ProfileContext) -> Finding | None:
    breakdown = context.breakdown
    if (
        breakdown is None
        or breakdown.bound not in ("compute", "memory")
        or breakdown.efficiency > 0.05
    ):
        return None
    return Finding(
        "unexplained-slowness",
        f"Its arithmetic and memory traffic account for only {breakdown.efficiency:.1%} of a step.",
        "Profile it: look for Python, disk or network work in the step, or a layer with "
        "no fast kernel.",
        saves=1 - breakdown.efficiency,
    )
