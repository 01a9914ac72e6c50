"""The memory of a job on a device. Every answer on whether a model fits comes from here."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

from benchsuite_registry.analysis.predict.target import Target
from benchsuite_registry.catalogue.spec import GpuSpec
from benchsuite_runner.options import MAX_BATCH
from benchsuite_runner.protocol import Linear, ModelCount, StepCount
from benchsuite_runner.suite.memory import GIB, usable_bytes

# NVIDIA's server cards with GDDR memory keep their error correction in a sixteenth of it.
_ECC, _AFTER_ECC = re.compile(r"^(Tesla T4|A2|A10[GM]?|A16|A40|L4|L20|L40[SG]?)\b"), 15 / 16


class MemoryParts(NamedTuple):
    """Bytes. `activations` is all else that the peak holds, so that the parts add up to it."""

    weights: float
    gradients: float
    optimizer: float
    key_value_cache: float
    activations: float


class JobMemory(NamedTuple):
    """Bytes of each card. `usable` and `largest_batch` are None if the device's memory is unknown.

    `is_split` says that several cards hold some layers each, and so work one after another.
    """

    parts: MemoryParts
    usable: float | None
    largest_batch: int | None
    is_split: bool = False

    @property
    def needed(self) -> float:
        return sum(self.parts)

    @property
    def fits(self) -> bool | None:
        return None if self.usable is None else round(self.needed) <= self.usable


def job_memory(model: ModelCount, batch_size: int, target: Target) -> JobMemory:
    """Several cards each take a part of the batch. If that does not fit, they share the layers."""
    step, cards = model.steps[target.kernels], target.device.count
    parts = _parts(step, math.ceil(batch_size / cards))
    if (usable := usable_on(target)) is None:
        return JobMemory(parts, None, None)
    if cards == 1:
        return JobMemory(parts, usable, _largest_batch(step.peak_bytes, usable))
    # Each card also keeps a copy of the gradients, to send.
    sent = step.gradient_bytes
    parts = parts._replace(gradients=parts.gradients + sent)
    # The activations are not divided: the largest of them, the logits, are all on one card.
    lasting = step.weight_bytes + step.gradient_bytes + step.optimizer_bytes
    elsewhere = lasting * (cards - 1) / cards
    # Each layer's key-value cache is on that layer's card.
    cache_elsewhere = step.cache_bytes_per_sample * (cards - 1) / cards
    split_peaks = [Linear(a, max(b - cache_elsewhere, 0)) for a, b in step.peak_bytes]
    largest = max(
        min(cards * _largest_batch(step.peak_bytes, usable - sent), MAX_BATCH),
        _largest_batch(split_peaks, usable + elsewhere),
    )
    whole = _parts(step, batch_size)
    split = whole._replace(
        weights=whole.weights / cards,
        gradients=whole.gradients / cards,
        key_value_cache=whole.key_value_cache / cards,
        optimizer=whole.optimizer - step.optimizer_bytes * (cards - 1) / cards,
    )
    is_split = sum(parts) > usable and sum(split) < sum(parts)
    return JobMemory(split if is_split else parts, usable, largest, is_split)


def usable_on(target: Target) -> float | None:
    gib, spec = target.device.memory_gib, target.device.spec
    # A driver reports what is left, and the catalogue what is sold.
    if gib and isinstance(spec, GpuSpec) and gib == spec.memory_gib and _ECC.search(spec.name):
        gib *= _AFTER_ECC
    return usable_bytes(gib * GIB, target.memory_kind) if gib else None


def _parts(step: StepCount, batch_size: int) -> MemoryParts:
    cache = step.cache_bytes_per_sample * batch_size
    known = step.weight_bytes + step.gradient_bytes + step.optimizer_bytes + cache
    rest = max(step.peak_at(batch_size) - known, 0)
    # At a small batch the peak comes in the optimiser's update, when no activations are left.
    update = rest if rest <= step.update_bytes + 1 else 0
    optimizer = step.optimizer_bytes + update
    return MemoryParts(step.weight_bytes, step.gradient_bytes, optimizer, cache, rest - update)


def _largest_batch(peaks: Sequence[Linear], usable: float) -> int:
    """0 if not even one sample fits."""
    if any(line.at(1) > usable for line in peaks):
        return 0
    growing = [line for line in peaks if line.per_sample > 0]
    return min([MAX_BATCH, *(math.floor((usable - a) / b) for a, b in growing)])
