"""Whether a counted step fits in a device's memory, and what would make it fit."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from benchsuite_runner.options import MAX_BATCH
from benchsuite_runner.protocol import ModelCount, StepCount

GIB = 2**30
# Beside the tensors: a GPU's context or the framework's process, and the allocator's free blocks.
_RESERVED_BYTES, _FRAGMENTATION = (
    {"cuda": 0.6 * GIB, "xpu": 0.6 * GIB, "cpu": 1.5 * GIB, "mps": 0},
    1.1,
)
# What macOS lets the GPU have.
_METAL_SHARE = 0.7
# Rough shares of the activations that remain, and the bytes of a weight in 4 bits with its scales.
_AFTER_AUTOCAST, _AFTER_CHECKPOINTING, _FOUR_BITS = 0.65, 0.3, 0.6


class MemoryNeed(NamedTuple):
    """Bytes. `activations` is all else that the peak holds, so that the parts add up to it."""

    weights: float
    gradients: float
    optimizer: float
    key_value_cache: float
    activations: float


def memory_need(step: StepCount, batch_size: int) -> MemoryNeed:
    cache = step.cache_bytes_per_sample * batch_size
    known = step.weight_bytes, step.gradient_bytes, step.optimizer_bytes, cache
    return MemoryNeed(*known, max(step.peak_at(batch_size) - sum(known), 0))


def usable_bytes(device: str, memory_gib: float) -> float:
    """For tensors."""
    share = _METAL_SHARE if device == "mps" else 1
    return (share * memory_gib * GIB - _RESERVED_BYTES[device]) / _FRAGMENTATION


def largest_batch(step: StepCount, usable: float) -> int:
    """0 if not even one sample fits."""
    if step.peak_at(1) > usable:
        return 0
    growing = [line for line in step.peak_bytes if line.per_sample > 0]
    return min([MAX_BATCH, *(math.floor((usable - a) / b) for a, b in growing)])


def ways_to_fit(model: ModelCount, step: StepCount, batch_size: int, usable: float) -> list[str]:
    """Only the first is counted. The others are rough."""
    ways = []
    if most := largest_batch(step, usable):
        accumulating = ", with gradient accumulation" if model.task == "train" else ""
        ways.append(f"a batch of {most}{accumulating}")
    for size in dict.fromkeys((batch_size, 1)):
        at = "" if size == batch_size else ", at batch 1"
        changes = _changes(model, memory_need(step, size))
        ways += [
            f"{name}{at} (roughly {need / GIB:.1f} GiB)" for name, need in changes if need <= usable
        ]
        if ways:
            break
    return ways[:3] or ["a device with more memory, or several"]


def _changes(model: ModelCount, need: MemoryNeed) -> Iterator[tuple[str, float]]:
    is_full, total = model.precision in ("fp32", "tf32"), sum(need)
    half = 0.5 if is_full else 1
    activations = need.activations * (_AFTER_AUTOCAST if is_full else 1)
    in_four_bits = _FOUR_BITS * model.weights
    if model.task != "train":
        yield from [("bf16", total / 2)] if is_full else []
        yield "4-bit weights", in_four_bits + half * (total - need.weights)
        return
    without_activations = total - need.activations
    yield from [("bf16", without_activations + activations)] if is_full else []
    yield "gradient checkpointing", without_activations + _AFTER_CHECKPOINTING * need.activations
    has_lora = model.trained_weights < model.weights / 2
    if not has_lora:
        # The copy that Adam's update makes goes away too.
        activations = max(activations - need.gradients, 0.1 * activations)
        yield "LoRA in bf16", 2 * model.weights + activations
    yield (
        "LoRA on 4-bit weights, with checkpointing",
        in_four_bits + _AFTER_CHECKPOINTING * activations,
    )
