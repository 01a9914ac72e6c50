"""The fingerprint on Windows, from py-cpuinfo and the kernel's processor records."""

import ctypes
import platform
import struct
import sys
import sysconfig
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import psutil

from benchsuite_runner.hardware.cpuinfo import instruction_sets
from benchsuite_runner.hardware.names import architecture_name, tidy
from benchsuite_runner.schema.fingerprint import (
    Cache,
    CacheKind,
    Cpu,
    Fingerprint,
    Limits,
    Platform,
)

_CORE, _CACHE, _PACKAGE, _ALL_RELATIONS = 0, 2, 3, 0xFFFF
_CACHE_KINDS: tuple[CacheKind, ...] = ("unified", "instruction", "data")


def read() -> Fingerprint:
    import cpuinfo

    allowed: list[int] = []
    if sys.platform == "win32":
        allowed = psutil.Process().cpu_affinity() or []
    fingerprint = describe(cpuinfo.get_cpu_info(), _processor_records(), allowed)
    fingerprint.memory_gib = round(psutil.virtual_memory().total / 2**30, 3)
    fingerprint.cpu.architecture = architecture_name(platform.machine()) or None
    fingerprint.platform.os_version = platform.version() or None
    on_arm = fingerprint.cpu.architecture == "aarch64"
    fingerprint.platform.emulated = on_arm and sysconfig.get_platform() == "win-amd64"
    return fingerprint


def describe(info: dict[str, Any], records: bytes, allowed: list[int]) -> Fingerprint:
    """`records` is what GetLogicalProcessorInformationEx returns on 64-bit Windows."""
    cores: list[tuple[int, int]] = []
    caches: dict[tuple[int, int], list[int]] = defaultdict(list)
    sockets = 0
    for relation, body in _split(records):
        if relation == _PACKAGE:
            sockets += 1
        elif relation == _CORE:
            cores.append((body[1], struct.unpack_from("<Q", body, 24)[0]))
        elif relation == _CACHE:
            level, _, _, size, kind = struct.unpack_from("<BBHII", body)
            if kind < len(_CACHE_KINDS) and size >= 1024:
                caches[level, kind].append(size // 1024)
    best_class = max((efficiency for efficiency, _ in cores), default=0)
    small = sum(efficiency < best_class for efficiency, _ in cores)
    cpu = Cpu(
        model=tidy(info.get("brand_raw", "")) or None,
        vendor=info.get("vendor_id_raw") or None,
        sockets=sockets or None,
        physical_cores=len(cores) or None,
        logical_cpus=sum(mask.bit_count() for _, mask in cores) or info.get("count"),
        performance_cores=len(cores) - small if small else None,
        efficiency_cores=small or None,
        caches=[
            Cache(level=level, kind=_CACHE_KINDS[kind], total_kib=sum(each), instances=len(each))
            for (level, kind), each in sorted(caches.items())
        ],
        instruction_sets=instruction_sets(info.get("flags", [])),
    )
    limits = Limits()
    # Affinity describes one group of 64 CPUs only, and so nothing on a larger machine.
    if allowed and (cpu.logical_cpus or 0) <= 64:
        allowed_mask = sum(1 << number for number in allowed)
        usable = sum(bool(mask & allowed_mask) for _, mask in cores)
        limits = Limits(affinity_cpus=len(allowed), affinity_cores=usable or None)
    # Windows itself runs on Hyper-V by default, so the hypervisor flag says nothing.
    return Fingerprint(cpu=cpu, limits=limits, platform=Platform(os="windows"))


def _split(records: bytes) -> Iterator[tuple[int, bytes]]:
    offset = 0
    while offset + 8 <= len(records):
        relation, size = struct.unpack_from("<II", records, offset)
        yield relation, records[offset + 8 : offset + size]
        offset += max(size, 8)


def _processor_records() -> bytes:
    if sys.platform != "win32" or sys.maxsize < 2**32:
        return b""
    query = ctypes.windll.kernel32.GetLogicalProcessorInformationEx
    size = ctypes.c_ulong()
    query(_ALL_RELATIONS, None, ctypes.byref(size))
    buffer = ctypes.create_string_buffer(size.value)
    return buffer.raw if query(_ALL_RELATIONS, buffer, ctypes.byref(size)) else b""
