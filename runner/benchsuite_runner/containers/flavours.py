"""The images, and which one fits a machine."""

from benchsuite_runner.hardware.cuda import leading_number
from benchsuite_runner.schema.fingerprint import Fingerprint

FLAVOURS = ("cpu", "cuda", "cuda13", "ipex")
FLAVOUR_LABEL = "benchsuite.flavour"

# The newest generation of cards that CUDA 12.6 has kernels for: the H100's.
_NEWEST_FOR_CUDA_12 = 9


def flavour_for(fingerprint: Fingerprint) -> str:
    """Never `ipex`, whose older torch would make its results hard to compare."""
    if fingerprint.driver_version is None or not fingerprint.gpus:
        return "cpu"
    newest = max(leading_number(gpu.compute_capability) or 0 for gpu in fingerprint.gpus)
    return "cuda13" if newest > _NEWEST_FOR_CUDA_12 else "cuda"


def full_tag(tag: str) -> str:
    return f"benchsuite:{tag}" if tag in FLAVOURS else tag
