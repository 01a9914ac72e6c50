"""Machine ids and names. Machines count as identical if the fields that are hashed match."""

from __future__ import annotations

import hashlib
import json
import math
from collections import Counter
from typing import TYPE_CHECKING

from benchsuite_runner.hardware.names import (
    model_key,
    names_only_a_family,
    short_cpu_name,
    short_gpu_name,
)

if TYPE_CHECKING:
    from benchsuite_runner.schema.bundle import Bundle
    from benchsuite_runner.schema.fingerprint import Fingerprint

_NOMINAL_GIB = sorted(
    {2**n for n in range(15)} | {3 * 2**n for n in range(14)} | {10, 18, 20, 36, 40, 80, 160}
)
_VECTORS = {"amx_tile": "AMX", "avx512f": "AVX-512", "avx2": "AVX2", "avx": "AVX"}


def nominal_gib(gib: float | None) -> int | None:
    """The size as sold: firmware and the kernel reserve a varying part of it."""
    if gib is None:
        return None
    return next((size for size in _NOMINAL_GIB if size >= 0.99 * gib), math.ceil(gib))


def configuration_id(fingerprint: Fingerprint) -> str:
    cpu, quota = fingerprint.cpu, fingerprint.limits.cpu_quota
    gpus = [
        (model_key(gpu.model or ""), nominal_gib(gpu.memory_mib and gpu.memory_mib / 1024) or 0)
        for gpu in fingerprint.gpus
    ]
    return _hash(
        model_key(cpu.model or ""),
        [cpu.architecture, cpu.sockets, cpu.physical_cores, cpu.logical_cpus],
        [fingerprint.usable_cpus, fingerprint.usable_cores],
        round(quota, 2) if quota and quota < 1 else None,
        nominal_gib(fingerprint.memory_gib),
        sorted(gpus),
        fingerprint.platform.os,
        bool(fingerprint.platform.emulated),
        *_generation(fingerprint),
    )


def _hides_its_model(fingerprint: Fingerprint) -> bool:
    model = fingerprint.cpu.model
    return bool(fingerprint.platform.virtual_machine and model and names_only_a_family(model))


def _widest_vectors(fingerprint: Fingerprint) -> str | None:
    have = fingerprint.cpu.instruction_sets
    return next((name for flag, name in _VECTORS.items() if flag in have), None)


def _generation(fingerprint: Fingerprint) -> list[object]:
    """What tells processors apart where their name does not."""
    if not _hides_its_model(fingerprint):
        return []
    caches = [(c.level, c.kind, c.total_kib // (c.instances or 1)) for c in fingerprint.cpu.caches]
    return [_widest_vectors(fingerprint), sorted(caches)]


def machine_id(bundle: Bundle) -> str:
    if bundle.origin == "reported" and bundle.source:
        return _hash("reported", bundle.source.name, bundle.source.place)
    return configuration_id(bundle.fingerprint)


def machine_name(fingerprint: Fingerprint) -> str:
    """A name for people, such as `2× Tesla T4 + Intel Xeon @ 2.00GHz`."""
    models = Counter(short_gpu_name(gpu.model or "unnamed GPU") for gpu in fingerprint.gpus)
    parts = [name if count == 1 else f"{count}× {name}" for name, count in models.items()]
    cpu = fingerprint.cpu
    if cpu.model and short_cpu_name(cpu.model) not in parts:
        parts.append(short_cpu_name(cpu.model))
    notes = []
    usable = fingerprint.usable_cpus
    if usable and cpu.logical_cpus and usable < cpu.logical_cpus:
        notes.append(f"{usable} of {cpu.logical_cpus} CPUs")
    elif usable and fingerprint.platform.virtual_machine and fingerprint.platform.os == "linux":
        notes.append(f"{usable} vCPU{'s' if usable > 1 else ''}")
    if _hides_its_model(fingerprint) and (vectors := _widest_vectors(fingerprint)):
        notes.append(vectors)
    if system := {"wsl": "WSL", "windows": "Windows"}.get(fingerprint.platform.os or ""):
        notes.append(system)
    if fingerprint.platform.emulated:
        notes.append("emulated")
    return (" + ".join(parts) or "unnamed hardware") + (f" ({', '.join(notes)})" if notes else "")


def _hash(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16]
