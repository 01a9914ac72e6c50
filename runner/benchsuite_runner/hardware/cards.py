"""Graphics cards as the system lists them, and which of them a framework can use.

The installer imports this before anything is installed, so it needs only the standard library.
"""

import re
from dataclasses import dataclass
from typing import Literal

NVIDIA, AMD, INTEL = 0x10DE, 0x1002, 0x8086
# The PCI id of the first Maxwell card. No supported framework runs on older ones.
_FIRST_MAXWELL = 0x1340
# The families in PyTorch's "Getting Started on Intel GPU", by PCI id.
_INTEL_FAMILIES = {
    "Intel Arc A-Series GPU": range(0x5690, 0x56C3),
    "Intel Arc B-Series GPU": range(0xE200, 0xE300),
    "Intel Data Center GPU Max": (0x0B69, *range(0x0BD0, 0x0BDC)),
    "Intel Arc integrated GPU": (0x7D55, 0x7D51, 0x64A0, *range(0xB080, 0xB090)),
}
# PyTorch's PYTORCH_ROCM_ARCH, without gfx900 (Vega 10) and gfx1103 (Radeon 780M).
_ROCM_TARGETS = re.compile(r"gfx(906|908|90a|942|950|1030|110[012]|115[01]|120[01])")
# Windows gives no gfx target. AMD's own builds for it cover these.
_RADEON_ON_WINDOWS = re.compile(r"Radeon.* (RX [79]\d{3}|PRO [WR][79]\d{3}|80[56]0S)", re.I)


@dataclass(frozen=True)
class Card:
    """`driver` is the major version of NVIDIA's, and None where that does not answer."""

    vendor: Literal["nvidia", "amd", "intel"]
    name: str
    driver: int | None = None
    capability: float | None = None


def from_pci_id(vendor: int, device: int, name: str = "") -> Card | None:
    """None for a card that no build supports, such as most integrated ones."""
    if vendor == NVIDIA and device >= _FIRST_MAXWELL:
        return Card("nvidia", name or "NVIDIA GPU")
    if vendor == AMD and _RADEON_ON_WINDOWS.search(name):
        return Card("amd", name)
    family = next((family for family, ids in _INTEL_FAMILIES.items() if device in ids), None)
    return Card("intel", name or family) if vendor == INTEL and family else None


def from_gfx_version(version: int) -> Card | None:
    """From the kernel's `gfx_target_version`, in which gfx90a is 90010."""
    target = f"gfx{version // 10000}{version // 100 % 100:x}{version % 100:x}"
    return Card("amd", f"AMD GPU ({target})") if _ROCM_TARGETS.fullmatch(target) else None
