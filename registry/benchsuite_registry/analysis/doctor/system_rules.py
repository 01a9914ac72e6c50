"""Commonly reported causes. No slowdown is measured for them, so they are notes, not faults."""

from benchsuite_registry.analysis.doctor.context import SetupContext
from benchsuite_registry.analysis.finding import Finding

_DOCKER_DEFAULT_SHM_MIB = 64


def on_battery(setup: SetupContext) -> Finding | None:
    if not any(conditions.power_source == "battery" for conditions in setup.conditions()):
        return None
    return Finding("on-battery", "The machine ran on its battery.", "Plug it in.", fault=False)


def narrow_pcie_link(setup: SetupContext) -> Finding | None:
    """A link narrows when it is idle, so only its maximum width under load counts."""
    busy = [gpu for c in setup.conditions() for gpu in c.gpus if (gpu.load or 0) > 0.5]
    width = max((gpu.pcie_width or 0 for gpu in busy), default=0)
    most = max((gpu.max_pcie_width or 0 for gpu in setup.hardware.gpus), default=0)
    if not 0 < 4 * width <= most:
        return None
    evidence = f"Under load the GPU's link is ×{width}, of a possible ×{most}."
    return Finding("narrow-pcie-link", evidence, "Try another slot, or no riser.", fault=False)


def small_shm(setup: SetupContext) -> Finding | None:
    size = setup.hardware.limits.shm_mib
    if size is None or size > _DOCKER_DEFAULT_SHM_MIB:
        return None
    evidence = f"/dev/shm has {size:.0f} MiB, and loader workers pass their batches through it."
    return Finding("small-shm", evidence, "Start the container with --shm-size 2g.", fault=False)


def windows_drive(setup: SetupContext) -> Finding | None:
    filesystem = setup.probe_results.folder_filesystem
    if setup.hardware.platform.os != "wsl" or filesystem not in ("9p", "drvfs"):
        return None
    evidence = "This folder is on a Windows drive, which WSL reads slowly."
    return Finding("windows-drive", evidence, "Keep the data under your Linux home.", fault=False)
