"""Reads the text of /proc/cpuinfo, on x86, Arm and POWER."""

import re
from collections.abc import Iterable

from benchsuite_runner.hardware.arm import arm_model, implementer_name
from benchsuite_runner.hardware.names import tidy
from benchsuite_runner.schema.base import MAX_NAME_LENGTH
from benchsuite_runner.schema.fingerprint import Cpu

# Only the extensions that decide how fast a network runs.
_RELEVANT = re.compile(
    r"sse4_[12]|avx\w{0,20}|amx_\w{1,10}|fma|f16c|neon|asimd\w{0,5}|sve\w{0,6}|sme2?"
    r"|i8mm|bf16|fphp|altivec|vsx|vxe?2?"
)


def instruction_sets(flags: Iterable[str]) -> list[str]:
    return sorted({flag for flag in flags if _RELEVANT.fullmatch(flag)})[:128]


def processors(text: str) -> list[dict[str, str]]:
    """One dictionary a logical CPU. Lines about the whole machine join the nearest."""
    found: list[dict[str, str]] = [{}]
    for line in text.splitlines():
        key, colon, value = line.partition(":")
        key = key.strip()
        if key == "processor" and "processor" in found[-1]:
            found.append({})
        if colon:
            found[-1].setdefault(key, tidy(value))
    return [entry for entry in found if "processor" in entry]


def arm_core(entry: dict[str, str]) -> tuple[int, int] | None:
    try:
        return int(entry["CPU implementer"], 16), int(entry["CPU part"], 16)
    except (KeyError, ValueError):
        return None


def parse_cpuinfo(text: str) -> Cpu:
    entries = processors(text)
    if not entries:
        return Cpu()
    first = entries[0]
    model, vendor = first.get("model name") or first.get("cpu"), first.get("vendor_id")
    flags = (first.get("flags") or first.get("Features") or first.get("features", "")).split()
    if arm_cores := [core for entry in entries if (core := arm_core(entry))]:
        model, vendor = arm_model(arm_cores), implementer_name(arm_cores[0][0])
    if model and "altivec" in model:
        flags.append("altivec")
    cores = {(entry.get("physical id"), entry.get("core id")) for entry in entries}
    has_topology = all(None not in core for core in cores)
    return Cpu(
        model=(model or "")[:MAX_NAME_LENGTH] or None,
        vendor=(vendor or "")[:MAX_NAME_LENGTH] or None,
        architecture="x86_64" if "lm" in flags else "aarch64" if "asimd" in flags else None,
        sockets=len({socket for socket, _ in cores}) if has_topology else None,
        physical_cores=len(cores) if has_topology else None,
        logical_cpus=len(entries),
        instruction_sets=instruction_sets(flags),
    )


def cpu_list(text: str) -> set[int]:
    """`0-2,5` as {0, 1, 2, 5}."""
    cpus: set[int] = set()
    for first, last in re.findall(r"(\d{1,5})(?:-(\d{1,5}))?", text)[:4096]:
        cpus.update(range(int(first), min(int(last or first), 16384) + 1))
    return cpus
