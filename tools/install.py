"""Install benchsuite and both frameworks into this interpreter's environment.

`make install` runs it inside `.venv`. A framework that is already there is left alone, and a
machine without an NVIDIA GPU gets builds without CUDA wherever such a build can be had.
"""

import importlib.util
import platform
import shutil
import subprocess
import sys

TORCH = "torch==2.13.0"
TORCH_INDEX = "https://download.pytorch.org/whl"
# PyPI's torch is a CUDA 13 build, which needs at least these.
CUDA_13_DRIVER, CUDA_13_CAPABILITY = 580, 7.5


def pip_install(*arguments: str, may_fail: bool = False) -> bool:
    command = [sys.executable, "-m", "pip", "install", "--quiet", "--quiet", *arguments]
    print("Installing", *arguments, flush=True)
    done = subprocess.run(command, stderr=subprocess.DEVNULL if may_fail else None, check=False)
    if done.returncode and not may_fail:
        sys.exit(done.returncode)
    return done.returncode == 0


def nvidia_gpu() -> tuple[int, float] | None:
    """The driver's major version and the oldest card's compute capability."""
    if not shutil.which("nvidia-smi"):
        return None
    query = ["nvidia-smi", "--query-gpu=driver_version,compute_cap", "--format=csv,noheader"]
    lines = subprocess.run(query, capture_output=True, text=True, check=False).stdout.splitlines()
    try:
        return min((int(line.split(".")[0]), float(line.split(",")[1])) for line in lines)
    except (ValueError, IndexError):
        return None


def torch_choices(system: str, gpu: tuple[int, float] | None) -> list[list[str]]:
    """What to ask pip for, best first."""
    if gpu and (gpu[0] < CUDA_13_DRIVER or gpu[1] < CUDA_13_CAPABILITY):
        return [[TORCH, "--index-url", f"{TORCH_INDEX}/cu126"], ["torch==2.7.1"]]
    if gpu and system == "Windows":
        return [[TORCH, "--index-url", f"{TORCH_INDEX}/cu130"]]
    if gpu or system != "Linux":
        return [[TORCH], ["torch>=2.4"]]
    # First wherever pip is already set up to look, such as a mirror.
    return [[f"{TORCH}+cpu"], [TORCH, "--index-url", f"{TORCH_INDEX}/cpu"], ["torch>=2.4"]]


def main() -> None:
    gpu, system = nvidia_gpu(), platform.system()
    if not importlib.util.find_spec("torch"):
        *preferred, last = torch_choices(system, gpu)
        if not any(pip_install(*choice, may_fail=True) for choice in preferred):
            pip_install(*last)
    if not importlib.util.find_spec("tensorflow"):
        # Its CUDA extra conflicts with torch's; docs/install.md shows how to keep them apart.
        lean = not gpu and platform.machine().lower() in ("x86_64", "amd64")
        if not pip_install("tensorflow-cpu>=2.16" if lean else "tensorflow>=2.16", may_fail=True):
            print("TensorFlow could not be installed for this Python; runs will use PyTorch alone.")
    pip_install("--editable", ".")


if __name__ == "__main__":
    main()
