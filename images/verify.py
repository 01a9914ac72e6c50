"""Fails an image's build unless it is what its tag says: `verify.py FLAVOUR VERSION`."""

import importlib.metadata
import re
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from stub_driver import tensorflow_fault

from benchsuite_runner import __version__
from benchsuite_runner.hardware.cuda import has_kernels, leading_number
from benchsuite_runner.manager.discovery import discover
from benchsuite_runner.protocol import Framework

# The CUDA version that a flavour's torch must have, and the cards that it must run on.
CUDA = {"cuda": 12, "cuda13": 13}
CARDS = {"cuda": {"P100": "6.0", "T4": "7.5"}, "cuda13": {"T4": "7.5", "RTX 5090": "12.0"}}
PINS = Path(__file__).with_name("pins")


def _name(requirement: str) -> str:
    return re.sub(r"[-_.]+", "-", re.split(r"[^\w.-]", requirement)[0]).lower()


def unpinned(environment: Path, pin_files: list[Path]) -> set[str]:
    """What is installed at a version that neither the pins nor a pinned package fixes."""
    sites = [str(site) for site in environment.glob("lib/python*/site-packages")]
    installed = list(importlib.metadata.distributions(path=sites))
    requirements = [line for file in pin_files for line in file.read_text().splitlines()]
    requirements += [line for package in installed for line in package.requires or []]
    pinned = {_name(line) for line in requirements if "==" in line.split(";")[0]}
    return {_name(package.name) for package in installed} - pinned - {"pip", "setuptools", "torch"}


def faults(flavour: str, version: str) -> Iterator[str]:
    if version != __version__:
        yield f"VERSION is {version}, but the source is {__version__}"
    wanted: list[Framework] = ["torch"] if flavour == "ipex" else ["torch", "tensorflow"]
    with tempfile.TemporaryDirectory() as scratch:
        found = discover(wanted, Path(scratch))
    yield from found.missing.values()
    for name, installed in found.installed.items():
        libraries = installed.software.libraries
        architectures = libraries.get("cuda_architectures", "")
        print(name, installed.software.version, architectures)
        for card, capability in CARDS.get(flavour, {}).items():
            if not has_kernels(architectures, capability):
                yield f"{name} {installed.software.version} has no kernels for the {card}"
        cuda = leading_number(libraries.get("cuda"))
        if name == "torch" and flavour in CUDA and cuda != CUDA[flavour]:
            yield f"torch must be a CUDA {CUDA[flavour]} build"
        if name == "torch" and flavour == "ipex" and "ipex" not in libraries:
            yield "Intel Extension for PyTorch is missing"
    if flavour in CUDA and (fault := tensorflow_fault()):
        yield fault
    torch_pins = [PINS / "torch-common.txt", PINS / f"torch-{flavour}.txt"]
    if loose := unpinned(Path("/opt/torch"), torch_pins):
        yield f"these packages are not pinned: {', '.join(sorted(loose))}"


if __name__ == "__main__":
    found_faults = list(faults(*sys.argv[1:3]))
    sys.exit("\n".join(found_faults) or None)
