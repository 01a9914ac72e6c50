"""Machines, and the builds that each must get. docs/install.md claims the same."""

from benchsuite_runner.hardware.cards import Card
from benchsuite_runner.install.host import Host

PYTHONS = [(3, minor) for minor in range(10, 15)]
RADEON, ARC = Card("amd", "AMD GPU (gfx1100)"), Card("intel", "Intel Arc B-Series GPU")


def nvidia(driver, *capabilities):
    return [Card("nvidia", "GPU", driver, capability) for capability in capabilities]


# System, architecture, cards; then, on Python 3.12, the GPU build of PyTorch and the build of
# TensorFlow that has an environment of its own.
MACHINES = {
    "linux": ("linux", "x86_64", [], None, None),
    "linux arm": ("linux", "aarch64", [], None, None),
    "no driver": ("linux", "x86_64", nvidia(None, None), None, None),
    "K80": ("linux", "x86_64", nvidia(470, 3.7), None, None),
    "GTX 980": ("linux", "x86_64", nvidia(580, 5.2), "CUDA 12.6", "CUDA 12.3"),
    "P100": ("linux", "x86_64", nvidia(580, 6.0), "CUDA 12.6", "CUDA 12.9"),
    "P100 and T4": ("linux", "x86_64", nvidia(580, 6.0, 7.5), "CUDA 12.6", "CUDA 12.9"),
    "driver 470": ("linux", "x86_64", nvidia(470, None), "CUDA 11.8", None),
    "T4, driver 550": ("linux", "x86_64", nvidia(550, 7.5), "CUDA 12.6", "CUDA 12.9"),
    "RTX 3050, WSL": ("wsl", "x86_64", nvidia(580, 8.6), "CUDA 13.0", "CUDA 12.9"),
    "RTX 5090": ("linux", "x86_64", nvidia(580, 12.0), "CUDA 13.0", "CUDA 12.9"),
    "RTX 5090, driver 570": ("linux", "x86_64", nvidia(570, 12.0), "CUDA 12.8", "CUDA 12.9"),
    "GH200": ("linux", "aarch64", nvidia(580, 9.0), "CUDA 13.0", None),
    "Radeon": ("linux", "x86_64", [ARC, RADEON], "ROCm", None),
    "Arc": ("linux", "x86_64", [ARC], "XPU", None),
    "windows": ("windows", "x86_64", [], None, None),
    "windows GTX 1060": ("windows", "x86_64", nvidia(580, 6.1), "CUDA 12.6", None),
    "windows RTX 3050": ("windows", "x86_64", nvidia(580, 8.6), "CUDA 13.0", None),
    "windows Radeon": ("windows", "x86_64", [RADEON], None, None),
    "windows Arc": ("windows", "x86_64", [ARC], "XPU", None),
    "M1": ("macos", "aarch64", [], None, "Metal"),
    "Intel Mac": ("macos", "x86_64", [], None, "CPU"),
}


def host(name, python=(3, 12)):
    system, architecture, cards, *_ = MACHINES[name]
    return Host(system, architecture, python, cards)
