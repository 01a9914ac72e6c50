"""Flags that depend on one run only. A flagged result is kept, but never ranked."""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING

from benchsuite_registry.catalogue.cpus import cpu_named, cpu_of
from benchsuite_registry.catalogue.names import gpu_of
from benchsuite_runner.hardware.ceilings import bandwidth_ceiling, flops_ceiling
from benchsuite_runner.schema.series import SeriesKey
from benchsuite_runner.suite.digests import workload_digest
from benchsuite_runner.suite.graph import forward_flop
from benchsuite_runner.suite.workloads import CUSTOM_PREFIX, WORKLOADS

if TYPE_CHECKING:
    from benchsuite_runner.schema.case import Case
    from benchsuite_runner.schema.fingerprint import Fingerprint

UNKNOWN_DIGEST = "unknown_digest"
IMPLAUSIBLE = "implausible"
# Another result of the same run and device is implausible, so its clock or its name is wrong.
IMPLAUSIBLE_RUN = "implausible_run"
MEMORY_SPILL = "gpu_memory_spill"

# Winograd convolutions, and kernels larger than a tiny image, skip arithmetic.
_SKIPPED_ARITHMETIC, _SKIPPED_IN_LARGE_IMAGES, _LARGE_IMAGE_FLOP = 9, 5, 3e9
# How far a device may pass the catalogue's peak. A laptop's GPU is listed at its lowest power.
_CPU_PEAK_MARGIN, _GPU_PEAK_MARGIN = 2, 3
_MIN_OPERATION_SECONDS = 1e-8
_MIN_STEP_SECONDS = 1e-6
_MAX_STEP_SECONDS = 1e5
# The driver and CUDA's context need at least the rest of a card's memory.
_MAX_TENSOR_SHARE = 0.95


def is_current(case: Case | SeriesKey) -> bool:
    """Whether this is the suite's workload as this release defines it, or is reported as such."""
    if case.workload not in WORKLOADS or case.workload_digest is None:
        return case.workload in WORKLOADS
    current = workload_digest(case.workload, case.variant, case.framework, case.device)
    return case.workload_digest == current


def flags_of(case: Case, fingerprint: Fingerprint, step_seconds: float | None) -> list[str]:
    if not case.workload.startswith(CUSTOM_PREFIX):
        if not is_current(case):
            return [UNKNOWN_DIGEST]
        if step_seconds and not _shortest(case, fingerprint) <= step_seconds <= _MAX_STEP_SECONDS:
            return [IMPLAUSIBLE]
    return [MEMORY_SPILL] if spill_evidence(case, fingerprint) else []


def spill_evidence(case: Case, fingerprint: Fingerprint) -> str | None:
    """Why the case's GPU memory seems to have spilled into RAM, as Windows and WSL allow."""
    card = next((gpu for gpu in fingerprint.gpus if gpu.model == case.gpu_model), None)
    if fingerprint.platform.os not in ("windows", "wsl") or not (card and card.memory_mib):
        return None
    peak_mib = max((one.peak_memory_mib or 0 for one in case.rounds), default=0)
    if peak_mib > _MAX_TENSOR_SHARE * card.memory_mib:
        return f"its tensors took {peak_mib:,.0f} MiB, on a card of {card.memory_mib:,} MiB"
    seen = [gpu for one in case.rounds if one.conditions for gpu in one.conditions.gpus]
    limit = card.power_limit_watts
    if not (limit and seen):
        return None
    full = all((gpu.memory_mib or 0) > 0.97 * card.memory_mib for gpu in seen)
    waiting = all((gpu.load or 0) > 0.9 and 0 < (gpu.watts or 0) < 0.4 * limit for gpu in seen)
    if full and waiting:
        return f"the card's memory was full, and it drew only {seen[0].watts:.0f} of {limit:.0f} W"
    return None


def _shortest(case: Case, fingerprint: Fingerprint) -> float:
    unit = WORKLOADS[case.workload].rate_unit
    if unit == "op/s":
        return _MIN_OPERATION_SECONDS
    if unit == "B/s":
        return 1e9 / bandwidth_ceiling(fingerprint, case.device)
    flops = flops_ceiling(fingerprint, case.device, case.precision)
    flops = case.device_count * min(flops, _model_ceiling(case, fingerprint) or flops)
    if unit == "FLOP/s":
        return 1e9 / flops
    flop = _sample_flop(case.workload)
    skipped = _SKIPPED_IN_LARGE_IMAGES if flop > _LARGE_IMAGE_FLOP else _SKIPPED_ARITHMETIC
    return max(flop * (case.batch_size or 1) / skipped / flops, _MIN_STEP_SECONDS)


def _model_ceiling(case: Case, fingerprint: Fingerprint) -> float | None:
    """The FLOP/s that this model of device cannot pass, if the catalogue has its matrix units."""
    is_half = case.precision not in ("fp32", "tf32")
    if case.device == "cpu":
        whole = cpu_named(fingerprint.cpu.model or "")
        if not (whole and (usable := cpu_of(fingerprint))):
            return None
        gain = is_half and whole.half_factor
        return _CPU_PEAK_MARGIN * max(whole.flops, usable.flops) * (gain or 1)
    models = {case.gpu_model} if case.gpu_model else {gpu.model for gpu in fingerprint.gpus}
    card = gpu_of(models.pop()) if case.device and len(models) == 1 else None
    if card is None or card.architecture == "M5":
        return None
    half = max(card.half_factor or 1, card.plain_half_factor) if is_half else 1
    factor = max(half, card.tf32_factor or 1, card.fp32_matrix_factor)
    return _GPU_PEAK_MARGIN * card.flops * card.dies * factor


@cache
def _sample_flop(name: str) -> float:
    workload = WORKLOADS[name]
    passes = 1 if workload.kind == "infer" else 3
    return passes * forward_flop(workload.network()) if workload.network else 0
