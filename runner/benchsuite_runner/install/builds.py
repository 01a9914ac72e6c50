"""Which build of each framework fits a machine. docs/install.md has this as a table."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from benchsuite_runner.hardware.cuda import OLDEST_DRIVER
from benchsuite_runner.install.host import Host

TORCH = "2.13.0"
TORCH_INDEX = "https://download.pytorch.org/whl"
_ANY_TORCH = ["torch>=2.4"]
_MAXWELL, _PASCAL, _TURING, _BLACKWELL = 5.0, 6.0, 7.5, 10.0
# The newest Python with wheels of TensorFlow 2.16 to 2.18, and of tensorflow-metal.
_OLD_TENSORFLOW_PYTHON = (3, 12)


@dataclass(frozen=True)
class Build:
    """`choices` are arguments for `pip install`, best first."""

    name: str
    choices: Sequence[Sequence[str]]


def refusal(host: Host) -> str | None:
    """Why nothing could be measured with this Python, if so."""
    if host.rosetta:
        return "This Python runs under Rosetta. Use an arm64 one, such as python.org's."
    if host.system == "windows" and host.architecture != "x86_64":
        return "On Windows the frameworks need a 64-bit x86 Python. Install one, or use WSL."
    if host.architecture not in ("x86_64", "aarch64"):
        return f"Neither framework has a build for a {host.architecture} Python."
    if _is_intel_mac(host) and host.python > _OLD_TENSORFLOW_PYTHON:
        return "An Intel Mac runs only TensorFlow 2.16, which needs Python 3.10 to 3.12."
    return None


def torch_for_cpu(host: Host) -> Build | None:
    if _is_intel_mac(host):
        return None
    if host.system in ("macos", "windows"):
        name = "Metal" if host.system == "macos" else "CPU"
        return Build(name, [[f"torch=={TORCH}"], _ANY_TORCH])
    # Try pip's configured index first, which may be a mirror.
    return Build("CPU", [[f"torch=={TORCH}+cpu"], _from_torch_index(TORCH, "cpu"), _ANY_TORCH])


def torch_for_gpu(host: Host) -> Build | None:
    """None on a Mac, whose only build has Metal."""
    if nvidia := _nvidia(host):
        return _torch_for_nvidia(host, *nvidia)
    vendors = {card.vendor for card in host.cards}
    if host.architecture != "x86_64":
        return None
    if "amd" in vendors and host.system == "linux":
        return Build("ROCm", [_from_torch_index(TORCH, "rocm7.2")])
    return Build("XPU", [_from_torch_index(TORCH, "xpu")]) if "intel" in vendors else None


def _torch_for_nvidia(host: Host, driver: int, capabilities: list[float]) -> Build | None:
    def choices(version: str, tag: str) -> list[list[str]]:
        # PyPI has CUDA builds for Linux only. `===` keeps pip from accepting a +cpu build.
        on_windows = host.system == "windows"
        return [_from_torch_index(version, tag) if on_windows else [f"torch==={version}"]]

    newest, oldest = max(capabilities), min(capabilities)
    if newest < _MAXWELL or driver < OLDEST_DRIVER[11]:
        return None
    if driver >= OLDEST_DRIVER[13] and (oldest >= _TURING or newest >= _BLACKWELL):
        return Build("CUDA 13.0", choices(TORCH, "cu130"))
    if host.architecture != "x86_64":
        return None
    if newest >= _BLACKWELL:
        return Build("CUDA 12.8", choices("2.10.0", "cu128"))
    has_torch_2_7 = host.python <= (3, 13)
    if driver >= OLDEST_DRIVER[12]:
        fallback = choices("2.7.1", "cu126") if has_torch_2_7 else []
        return Build("CUDA 12.6", [_from_torch_index(TORCH, "cu126"), *fallback])
    return Build("CUDA 11.8", [_from_torch_index("2.7.1", "cu118")]) if has_torch_2_7 else None


def tensorflow_for_cpu(host: Host) -> Build:
    has_cpu_package = host.architecture == "x86_64" and host.system != "macos"
    return Build("CPU", [["tensorflow-cpu>=2.16" if has_cpu_package else "tensorflow>=2.16"]])


def tensorflow_separate(host: Host) -> Build | None:
    """The build that needs its own environment: its libraries conflict with the others'."""
    old_python = host.python <= _OLD_TENSORFLOW_PYTHON
    if _is_intel_mac(host):
        return Build("CPU", [["tensorflow==2.16.2"]]) if old_python else None
    if host.system == "macos":
        metal = ["tensorflow==2.18.1", "tensorflow-metal==1.2.0"]
        return Build("Metal", [metal]) if old_python else None
    nvidia = _nvidia(host)
    if not nvidia or host.system == "windows" or host.architecture != "x86_64":
        return None
    driver, capabilities = nvidia
    if driver < OLDEST_DRIVER[12] or max(capabilities) < _MAXWELL:
        return None
    if max(capabilities) < _PASCAL:
        return Build("CUDA 12.3", [["tensorflow[and-cuda]==2.16.2"]]) if old_python else None
    return Build("CUDA 12.9", [_tensorflow_pins(host.python)])


def _tensorflow_pins(python: tuple[int, int]) -> list[str]:
    """The image's pins. Some exist only for Python 3.11 to 3.13; NVIDIA's suit every Python."""
    packages = Path(__file__).resolve().parents[2]
    in_wheel, in_clone = packages / "benchsuite/_images", packages.parent / "images"
    file = (in_wheel if in_wheel.is_dir() else in_clone) / "pins/tensorflow-cuda.txt"
    pins = [line for line in file.read_text("utf-8").splitlines() if line[:1].isalpha()]
    if python < (3, 11):
        return [pin for pin in pins if pin.startswith(("tensorflow==", "nvidia-"))]
    if python > (3, 13):
        # 2.22 needs two libraries that the pins lack, and its extra adds them.
        return ["tensorflow[and-cuda]==2.22.1", *(pin for pin in pins if pin.startswith("nvidia-"))]
    return pins


def _nvidia(host: Host) -> tuple[int, list[float]] | None:
    """The driver and the cards' compute capabilities. An unknown one counts as Pascal's."""
    running = [(card.driver, card.capability or _PASCAL) for card in host.cards if card.driver]
    return (running[0][0], [capability for _, capability in running]) if running else None


def _is_intel_mac(host: Host) -> bool:
    return (host.system, host.architecture) == ("macos", "x86_64")


def _from_torch_index(version: str, tag: str) -> list[str]:
    return [f"torch=={version}+{tag}", "--index-url", f"{TORCH_INDEX}/{tag}"]
