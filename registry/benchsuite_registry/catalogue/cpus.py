"""Every CPU in the catalogue, and an estimate of any other from its fingerprint."""

from __future__ import annotations

import re
from dataclasses import replace
from functools import cache, lru_cache
from typing import TYPE_CHECKING

from benchsuite_registry.catalogue.cpu_names import CpuKey, cpu_key
from benchsuite_registry.catalogue.names import gpu_of
from benchsuite_registry.catalogue.spec import CpuSpec
from benchsuite_registry.catalogue.table import CPU_TABLE, number, rows_of
from benchsuite_runner.hardware.names import short_cpu_name

if TYPE_CHECKING:
    from benchsuite_runner.schema.fingerprint import Cpu, Fingerprint

# Words that a maker adds to the name of the same chip.
_SAME_CHIP = frozenset({"pro", "mobile", "laptop", "desktop"})
# A core's fp32 FLOP a cycle, by the first of these extensions that it has.
_FLOP_PER_CYCLE = (("avx512f", 64), ("avx2", 32), ("avx", 16), ("asimd", 16), ("sse4_2", 8))
_WIDE_ARM_CORES = re.compile(r"Apple|Neoverse-V|Cortex-X")
_NARROW_ARM_CORES = re.compile(r"Cortex-A(\d|[135]\d|7[23])$|eMAG")
_BF16_FACTORS = (("amx_bf16", 16.0), ("avx512_bf16", 2.0), ("bf16", 2.0))
# Assumed. All cores hold a share of the highest clock, or a little more than the one in the name.
_HIGHEST_CLOCK_SHARE, _NAMED_CLOCK_GAIN, _USUAL_GHZ = 0.75, 1.15, 2.6
# Assumed. One core cannot use all of a socket's bandwidth, and many cores share it.
_MOST_BYTES_PER_CORE, _BYTES_PER_SOCKET, _LEAST_BYTES_PER_CORE = 1.2e10, 5e10, 4e9
_BYTES_OF_A_BOARD = 1.5e10


@cache
def all_cpus() -> dict[str, CpuSpec]:
    return {
        row["name"]: CpuSpec(
            row["name"],
            row["maker"],
            row["architecture"],
            int(row["cores"]),
            int(row["efficiency_cores"] or 0),
            float(row["gflops"]) * 1e9,
            float(row["gb_per_second"]) * 1e9,
            int(row["year"]) if row["year"] else None,
            number(row["watts"]),
            number(row["half_factor"]),
            threads=int(row["threads"]),
        )
        for row in rows_of(CPU_TABLE)
    }


@cache
def _with_digits(digits: str) -> list[tuple[CpuKey, CpuSpec]]:
    """The newest first. Only these names are parsed, to answer quickly."""
    specs = (spec for name, spec in all_cpus().items() if digits in name)
    newest = sorted(specs, key=lambda spec: -(spec.year or 0))
    return [(key, spec) for spec in newest if (key := cpu_key(spec.name))]


def cpus_named(name: str) -> list[CpuSpec]:
    """The CPUs that have the name's number and all its words, the newest first."""
    if (key := cpu_key(name)) is None or (not key.family and re.fullmatch(r"\d{3}", key.number)):
        return []
    asked = key.family - _SAME_CHIP
    alike = _with_digits(re.findall(r"\d{2,3}", key.number)[0])
    fitting = [
        (k.family, spec) for k, spec in alike if k.number == key.number and asked <= k.family
    ]
    fitting.sort(key=lambda each: each[0] & _SAME_CHIP != key.family & _SAME_CHIP)
    return [spec for _, spec in fitting]


@lru_cache(4096)
def cpu_named(name: str) -> CpuSpec | None:
    return next(iter(cpus_named(name)), None)


def cpu_of(fingerprint: Fingerprint) -> CpuSpec | None:
    """The cores that a run could use. None where neither the model nor the cores are known."""
    cpu, known = fingerprint.cpu, cpu_named(fingerprint.cpu.model or "")
    has_count = bool(cpu.physical_cores or fingerprint.limits.affinity_cores)
    # Without the topology, two logical CPUs are taken for one core.
    cores = fingerprint.usable_cores if has_count else -(-(fingerprint.usable_cpus or 0) // 2)
    if known is None:
        return _estimated(cpu, cores) if cores else None
    # WSL shows all the threads of a CPU with two kinds of core, but miscounts its cores.
    has_all_threads = fingerprint.usable_cpus == known.threads and cores < known.cores
    if cores in (0, known.cores) or has_all_threads:
        return known
    share = cores / known.cores
    return replace(
        known,
        cores=cores,
        efficiency_cores=int(share * known.efficiency_cores),
        threads=fingerprint.usable_cpus,
        flops=share * known.flops,
        bytes_per_second=min(known.bytes_per_second * max(share, 1), cores * _MOST_BYTES_PER_CORE),
        is_estimated=True,
    )


def _estimated(cpu: Cpu, cores: int) -> CpuSpec:
    name, have = short_cpu_name(cpu.model or "unnamed CPU"), set(cpu.instruction_sets)
    text = f"{name} {cpu.vendor}"
    maker = next((maker for maker in ("Intel", "AMD", "Apple") if maker in text), cpu.vendor or "")
    is_arm = cpu.architecture == "aarch64" or name.startswith(("Cortex", "ARM"))
    usual = 16 if is_arm else 32
    per_cycle = next((flop for flag, flop in _FLOP_PER_CYCLE if flag in have), usual)
    # Of the CPUs with AVX-512, only Xeons are sure to have two units of that width.
    if (per_cycle == 64 and "Xeon" not in name) or _WIDE_ARM_CORES.search(name):
        per_cycle = 32
    elif _NARROW_ARM_CORES.search(name):
        per_cycle = 8
    if cpu.max_mhz:
        ghz = _HIGHEST_CLOCK_SHARE * cpu.max_mhz / 1000
    elif clock := re.search(r"(\d\.\d+) ?GHz", cpu.model or ""):
        ghz = _NAMED_CLOCK_GAIN * float(clock[1]) or _USUAL_GHZ
    else:
        ghz = _USUAL_GHZ
    small = min(cpu.efficiency_cores or 0, cores) if cores == cpu.physical_cores else 0
    shared = max(_BYTES_PER_SOCKET * (cpu.sockets or 1), cores * _LEAST_BYTES_PER_CORE)
    if maker == "Apple" and (chip := gpu_of(name)):
        shared = chip.bytes_per_second or shared
    elif name.startswith("Cortex"):
        shared = _BYTES_OF_A_BOARD
    return CpuSpec(
        name,
        maker,
        cpu.architecture or "",
        cores,
        small,
        (cores - small / 2) * per_cycle * ghz * 1e9,
        min(shared, cores * _MOST_BYTES_PER_CORE),
        half_factor=next((factor for flag, factor in _BF16_FACTORS if flag in have), None),
        is_estimated=True,
    )
