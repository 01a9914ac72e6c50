"""PyTorch's versions and the accelerators on which it can really run."""

import functools
import importlib.metadata
import platform
import re
import warnings

import torch

from benchsuite_runner.protocol import Accelerator, Discovered
from benchsuite_runner.worker import cuda_driver
from benchsuite_runner.worker.device_checks import DeviceChecks
from benchsuite_runner.worker.failures import classify


def discover(checks: DeviceChecks) -> Discovered:
    devices: list[Accelerator] = []
    problems: list[str] = []
    # Why CUDA did not start, such as too old a driver, is reported only in a warning.
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        for kind, describe in (("cuda", _cuda), ("xpu", _xpu), ("mps", _mps)):
            api = torch.backends.mps if kind == "mps" else getattr(torch, kind, None)
            if not (api and api.is_available()):
                continue
            for index in range(1 if kind == "mps" else api.device_count()):
                name = f"{kind}:{index}"
                if reason := checks.failure(name, functools.partial(_try_real_work, name)):
                    problems.append(f"{name}: {reason}")
                    continue
                try:
                    devices.append(describe(index))
                except Exception as error:
                    problems.append(f"{name}: {classify(error).reason}")
    if not devices:
        problems += [str(w.message) for w in warned if "CUDA" in str(w.message)][:1]
    version = str(torch.__version__)
    return Discovered(version, platform.python_version(), _libraries(), devices, problems)


def _try_real_work(device: str) -> None:
    """A device counts as available even where the build has no kernels for it."""
    ones = torch.ones(1, 1, 4, 4, device=device)
    if torch.nn.functional.conv2d(ones + ones, ones).item() != 32:
        raise RuntimeError("a small convolution gave the wrong answer")


def _cuda(index: int) -> Accelerator:
    found = torch.cuda.get_device_properties(index)
    device = Accelerator("cuda", index, ["fp32", "fp16"], found.name, found.total_memory >> 20)
    if not torch.version.hip:
        uuids = cuda_driver.device_uuids()
        device.precisions = cuda_driver.native_precisions((found.major, found.minor))
        device.uuid = uuids[index] if index < len(uuids) else None
    elif found.gcnArchName.startswith(("gfx90a", "gfx94", "gfx95", "gfx11", "gfx12")):
        device.precisions.append("bf16")
    return device


def _xpu(index: int) -> Accelerator:
    found = torch.xpu.get_device_properties(index)
    bf16 = getattr(found, "has_bfloat16_conversions", False)
    native = {"fp32": True, "fp16": found.has_fp16, "bf16": bf16}
    precisions = [name for name, has in native.items() if has]
    return Accelerator("xpu", index, precisions, found.name, found.total_memory >> 20)


def _mps(index: int) -> Accelerator:
    return Accelerator("mps", index, ["fp32", "fp16"])


def _libraries() -> dict[str, str]:
    built = torch.__config__.show()
    onednn = re.search(r"MKL-DNN v([\d.]+)", built)
    blas = re.search(r"BLAS_INFO=(\w+)", built)
    found = {
        "cuda": torch.version.cuda,
        "rocm": torch.version.hip,
        "cudnn": torch.cuda.is_available() and _cudnn(),
        "onednn": onednn and onednn[1],
        "blas": blas and blas[1],
        "cpu_capability": torch.backends.cpu.get_cpu_capability(),
        "cuda_architectures": torch.version.cuda and torch._C._cuda_getArchFlags(),
        "ipex": _installed("intel_extension_for_pytorch"),
        "numpy": _installed("numpy"),
        "pillow": _installed("pillow"),
    }
    return {name: str(value) for name, value in found.items() if value}


def _cudnn() -> object:
    try:
        return torch.backends.cudnn.version()
    except RuntimeError:
        return None


def _installed(distribution: str) -> str | None:
    try:
        return importlib.metadata.version(distribution)
    except importlib.metadata.PackageNotFoundError:
        return None
