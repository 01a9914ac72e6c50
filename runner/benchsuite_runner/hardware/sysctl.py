"""Reads a Mac's `sysctl` values."""

import re
from collections.abc import Mapping

from benchsuite_runner.hardware.cpuinfo import instruction_sets
from benchsuite_runner.schema.fingerprint import Cache, CacheKind, Cpu, Fingerprint, Platform

_FLAGS = {
    "neon": "asimd",
    "arm.FEAT_FP16": "fphp",
    "arm.FEAT_BF16": "bf16",
    "arm.FEAT_I8MM": "i8mm",
    "arm.FEAT_SME": "sme",
    "sse4_2": "sse4_2",
    "avx1_0": "avx",
    "avx2_0": "avx2",
    "avx512f": "avx512f",
    "fma": "fma",
}
_CACHES: tuple[tuple[str, int, CacheKind], ...] = (
    ("l1dcachesize", 1, "data"),
    ("l1icachesize", 1, "instruction"),
    ("l2cachesize", 2, "unified"),
    ("l3cachesize", 3, "unified"),
)


def sysctl_values(text: str) -> dict[str, str]:
    pairs = re.findall(r"^ *([a-z]+(?:\.\w+)+) ?[:=] (.{1,200})", text, re.MULTILINE)
    return {key: value.strip() for key, value in pairs}


def from_sysctl(values: Mapping[str, str]) -> Fingerprint:
    def count(*keys: str) -> int | None:
        numbers = (values.get(key, "") for key in keys)
        return next((int(n) for n in numbers if re.fullmatch(r"[1-9][0-9]{0,8}", n)), None)

    model = values.get("machdep.cpu.brand_string") or None
    apple = values.get("hw.optional.arm64") == "1" or (model or "").startswith("Apple")
    levels = [f"hw.perflevel{n}" for n in range(3) if count(f"hw.perflevel{n}.physicalcpu")]
    cores = count("hw.physicalcpu", "machdep.cpu.core_count")
    # The second level is not always efficiency cores, so go by its name.
    efficient = [level for level in levels if values.get(f"{level}.name") == "Efficiency"]
    small = count(f"{efficient[0]}.physicalcpu") if efficient else None
    memory = values.get("hw.memsize", "")
    return Fingerprint(
        cpu=Cpu(
            model=model,
            vendor="Apple" if apple else values.get("machdep.cpu.vendor") or None,
            architecture="aarch64" if apple else "x86_64" if model else None,
            sockets=count("hw.packages"),
            physical_cores=cores,
            logical_cpus=count("hw.logicalcpu", "hw.ncpu", "machdep.cpu.thread_count"),
            performance_cores=cores - small if cores and small and cores > small else None,
            efficiency_cores=small,
            caches=[
                Cache(level=level, kind=kind, total_kib=total)
                for key, level, kind in _CACHES
                if 0 < (total := _cache_kib(values, levels or ["hw"], key, level)) < 2**31
            ],
            instruction_sets=instruction_sets(
                flag for key, flag in _FLAGS.items() if values.get(f"hw.optional.{key}") == "1"
            ),
        ),
        memory_gib=int(memory) / 2**30 if re.fullmatch(r"[1-9][0-9]{6,14}", memory) else None,
        platform=Platform(
            os="macos",
            os_version=values.get("kern.osproductversion") or None,
            kernel=values.get("kern.osrelease") or None,
            virtual_machine={"0": False, "1": True}.get(values.get("kern.hv_vmm_present", "")),
            emulated=values.get("sysctl.proc_translated") == "1",
        ),
    )


def _cache_kib(values: Mapping[str, str], prefixes: list[str], key: str, level: int) -> int:
    def number(name: str) -> int:
        return int(values[name]) if values.get(name, "").isdecimal() else 0

    total = 0
    for prefix in prefixes:
        cores = number(f"{prefix}.physicalcpu")
        instances = cores if level < 3 else 1
        if sharing := number(f"{prefix}.cpusperl{level}"):
            instances = number(f"{prefix}.logicalcpu") // sharing
        total += number(f"{prefix}.{key}") * instances // 1024
    return total
