"""Rates that no hardware reaches. They are generous on purpose: a higher result is wrong."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from benchsuite_runner.schema.fingerprint import Fingerprint

# Two 512-bit fused multiply-adds a cycle at 7.8 GHz.
_CORE_FLOPS = 5e11
# Matrix units (AMX, SME) do 16-bit arithmetic up to this much faster.
_MATRIX_UNIT_GAIN = 16
# Apple's matrix units take fp32 too, and belong to no core.
_APPLE_FLOPS = 1e13
_GPU_FLOPS, _GPU_HALF_FLOPS = 5e14, 1e16
_CORE_BYTES_PER_SECOND, _GPU_BYTES_PER_SECOND = 3e11, 5e13
_UNKNOWN_CORES = 512


def _cores(fingerprint: Fingerprint) -> int:
    return fingerprint.usable_cpus or _UNKNOWN_CORES


def flops_ceiling(fingerprint: Fingerprint, device: str | None, precision: str | None) -> float:
    """For one device. What is unknown is assumed to be the faster choice."""
    if device != "cpu":
        return _GPU_FLOPS if precision == "fp32" else _GPU_HALF_FLOPS
    gain = 1 if precision == "fp32" else _MATRIX_UNIT_GAIN
    apple = _APPLE_FLOPS if fingerprint.cpu.vendor == "Apple" else 0
    return gain * (_cores(fingerprint) * _CORE_FLOPS + apple)


def bandwidth_ceiling(fingerprint: Fingerprint, device: str | None) -> float:
    if device != "cpu":
        return _GPU_BYTES_PER_SECOND
    return _cores(fingerprint) * _CORE_BYTES_PER_SECOND
