"""Names for the implementer and part numbers that Arm kernels give in place of a model."""

from collections.abc import Iterable

# Kernels before 6.0 number each cluster of one chip as a socket. No real one has fewer cores.
SMALLEST_SOCKET = 16

_IMPLEMENTERS = {
    0x41: "ARM",
    0x42: "Broadcom",
    0x43: "Cavium",
    0x46: "Fujitsu",
    0x48: "HiSilicon",
    0x4E: "NVIDIA",
    0x50: "APM",
    0x51: "Qualcomm",
    0x61: "Apple",
    0xC0: "Ampere",
}
_CORTEX = {
    0xC07: "A7", 0xC09: "A9", 0xC0F: "A15", 0xD03: "A53", 0xD04: "A35", 0xD05: "A55",
    0xD07: "A57", 0xD08: "A72", 0xD09: "A73", 0xD0A: "A75", 0xD0B: "A76", 0xD0D: "A77",
    0xD41: "A78", 0xD42: "A78AE", 0xD44: "X1", 0xD46: "A510", 0xD47: "A710", 0xD48: "X2",
    0xD4B: "A78C", 0xD4C: "X1C", 0xD4D: "A715", 0xD4E: "X3", 0xD80: "A520", 0xD81: "A720",
    0xD82: "X4", 0xD85: "X925", 0xD87: "A725",
}  # fmt: skip
_NEOVERSE = {0xD0C: "N1", 0xD40: "V1", 0xD49: "N2", 0xD4F: "V2", 0xD84: "V3", 0xD8E: "N3"}
_OTHERS = {(0x4E, 0x004): "Carmel", (0x46, 0x001): "A64FX", (0x43, 0x0AF): "ThunderX2"}


def implementer_name(implementer: int) -> str:
    return _IMPLEMENTERS.get(implementer, f"implementer {implementer:#x}")


def arm_model(cores: Iterable[tuple[int, int]]) -> str:
    """Each kind of core once, from (implementer, part) pairs."""
    return " + ".join(_core_name(*core) for core in sorted(set(cores)))


def _core_name(implementer: int, part: int) -> str:
    if implementer == 0x41 and part in _CORTEX:
        return f"Cortex-{_CORTEX[part]}"
    if implementer == 0x41 and part in _NEOVERSE:
        return f"Neoverse-{_NEOVERSE[part]}"
    return _OTHERS.get((implementer, part), f"{implementer_name(implementer)} part {part:#05x}")
