"""Chooses the platform's reader and adds what all platforms share."""

import os
import sys
from pathlib import Path

from pydantic import ValidationError

from benchsuite_runner.errors import InputError
from benchsuite_runner.fingerprint import linux, macos, windows
from benchsuite_runner.fingerprint.nvml import Nvml
from benchsuite_runner.fingerprint.tree import Tree
from benchsuite_runner.hardware.names import tidy
from benchsuite_runner.schema.fingerprint import Fingerprint


def read_fingerprint(root: Path | None = None) -> Fingerprint:
    """This machine's, or that of a copy of /proc and /sys. Frameworks are not looked for."""
    if root is not None:
        return _of_copy(root)
    readers = {"darwin": macos.read, "win32": windows.read}
    fingerprint = readers.get(sys.platform, lambda: linux.read(Tree()))()
    if fingerprint.cpu.model is None:
        import cpuinfo  # It takes a second, so only where the platform gave no name.

        fingerprint.cpu.model = tidy(cpuinfo.get_cpu_info().get("brand_raw", "")) or None
    fingerprint.cpu.logical_cpus = fingerprint.cpu.logical_cpus or os.cpu_count()
    if fingerprint.platform.os != "macos":
        add_nvidia_gpus(fingerprint)
    fingerprint.software.image = os.environ.get("BENCHSUITE_IMAGE") or None
    return _validated(fingerprint)


def add_nvidia_gpus(fingerprint: Fingerprint) -> None:
    with Nvml() as nvml:
        fingerprint.gpus = nvml.gpus()
        fingerprint.driver_version = nvml.driver_version()
        fingerprint.gpu_problem = nvml.problem
        fingerprint.gpu_count = len(fingerprint.gpus) if nvml.started or not nvml.problem else None


def _of_copy(root: Path) -> Fingerprint:
    try:
        fingerprint = _validated(linux.read(Tree(root)))
    except ValidationError as error:
        field = ".".join(map(str, error.errors()[0]["loc"]))
        raise InputError(f"{root} gives an impossible value for {field}; copy it again") from None
    if fingerprint.cpu.logical_cpus is None:
        raise InputError(
            f"{root} holds neither proc/cpuinfo nor sys/devices/system/cpu; "
            "name the folder that has the copied proc and sys in it"
        )
    return fingerprint


def _validated(fingerprint: Fingerprint) -> Fingerprint:
    return Fingerprint.model_validate(fingerprint.model_dump())
