"""Finds graphics cards without a framework, using only the standard library.

What is found here chooses builds and advice. It is not part of a fingerprint or a `machine_id`.
"""

import re
import subprocess

from benchsuite_runner.fingerprint.tree import Tree
from benchsuite_runner.hardware.cards import Card, from_gfx_version, from_pci_id

_PCI, _KFD = "sys/bus/pci/devices", "sys/class/kfd/kfd/topology/nodes"
_DISPLAY_CLASS = "0x03"
_LIST_ADAPTERS = (
    "Get-CimInstance Win32_VideoController | ForEach-Object { $_.PNPDeviceID + '|' + $_.Name }"
)


def output_of(*command: str, check: bool = True) -> str:
    """Empty if the program is missing, or if it fails and `check` is set."""
    try:
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=60,
            check=check,
        )
    except (OSError, subprocess.SubprocessError):
        return ""
    return done.stdout


def nvidia_cards() -> list[Card]:
    """The cards that NVIDIA's driver runs. Old drivers do not support `compute_cap`."""
    query = ("nvidia-smi", "--format=csv,noheader")
    listing = output_of(*query, "--query-gpu=name,driver_version,compute_cap")
    listing = listing or output_of(*query, "--query-gpu=name,driver_version")
    rows = re.findall(r"^(.+?), (\d+)\.[\d.]+(?:, (\d+\.\d+))?", listing, re.MULTILINE)
    return [
        Card("nvidia", name, int(driver), float(capability) if capability else None)
        for name, driver, capability in rows
    ]


def listed_cards(system: str | None) -> list[Card]:
    """The usable cards that the operating system lists, with or without a driver."""
    if system in ("windows", "wsl"):
        command = ("powershell.exe", "-NoProfile", "-NonInteractive", "-Command", _LIST_ADAPTERS)
        return in_adapter_list(output_of(*command))
    return in_sysfs(Tree()) if system == "linux" else []


def in_adapter_list(listing: str) -> list[Card]:
    rows = re.findall(r"VEN_([0-9A-F]{4})&DEV_([0-9A-F]{4}).*\|(.*)", listing)
    cards = (from_pci_id(int(maker, 16), int(chip, 16), name.strip()) for maker, chip, name in rows)
    return [card for card in cards if card]


def in_sysfs(tree: Tree) -> list[Card]:
    cards = []
    for address in tree.children(_PCI):
        if tree.text(f"{_PCI}/{address}/class").startswith(_DISPLAY_CLASS):
            vendor, device = (tree.text(f"{_PCI}/{address}/{n}") for n in ("vendor", "device"))
            cards.append(from_pci_id(int(vendor or "0", 16), int(device or "0", 16)))
    for node in tree.children(_KFD):
        if found := re.search(r"gfx_target_version (\d+)", tree.text(f"{_KFD}/{node}/properties")):
            cards.append(from_gfx_version(int(found[1])))
    return [card for card in cards if card]
