"""Which builds run on which drivers and cards."""

import re

# The oldest driver that runs each major version of CUDA.
OLDEST_DRIVER = {11: 450, 12: 525, 13: 580}


def leading_number(version: str | None) -> int | None:
    found = re.match(r"\d+", version or "")
    return int(found[0]) if found else None


def has_kernels(architectures: str, capability: str) -> bool:
    """Machine code runs on later cards of its own generation, and PTX on any later card."""
    if not re.fullmatch(r"[0-9]+\.[0-9]+", capability):
        return True
    major, minor = map(int, capability.split("."))
    for kind, number in re.findall(r"(sm|compute)_(\d+)", architectures):
        built = divmod(int(number), 10)
        if built <= (major, minor) and (kind == "compute" or built[0] == major):
            return True
    return False
