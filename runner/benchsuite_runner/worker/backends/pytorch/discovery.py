"""PyTorch's versions and the accelerators on which it can really run."""

import functools
import importlib.metadata
import platform
import re
import warnings
from typing import Any

import torch

from benchsuite_runner.worker import cuda_driver
from benchsuite_runner.worker.device_checks import DeviceChecks
from benchsuite_runner.worker.failures import classify


def discover(checks: DeviceChecks) -> dict[str, Any]:
    devices: list[dict[str, Any]] = []
    problems: list[str] = []
    # Why CUDA did not start, such as too old a driver, is only ever said in a warning.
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
                    devices.append({"kind": kind, "index": index, **describe(index)})
                except Exception as error:
                    problems.append(f"{name}: {classify(error).reason}")
    if not devices:
        problems += [str(w.message) for w in warned if "CUDA" in str(w.message)][:1]
    return {
        "version": str(torch.__version__),
        "python": platform.python_version(),
        "libraries": _libraries(),
        "devices": devices,
        "problems": problems,
    }


def _try_real_work(device: str) -> None:
    """A device counts as available even where the build has no kernels for it."""
    ones = torch.ones(1, 1, 4, 4, device=device)
    if torch.nn.functional.conv2d(ones + ones, ones).item() != 32:
        raise RuntimeError("a small convolution gave the wrong answer")


def _cuda(index: int) -> dict[str, Any]:
    found = torch.cuda.get_device_properties(index)
    described = {"name": found.name, "memory_mib": found.total_memory >> 20}
    if torch.version.hip:
        matrix_cores = found.gcnArchName.startswith(("gfx90a", "gfx94", "gfx95", "gfx11", "gfx12"))
        return {**described, "precisions": ["fp32", "fp16", *["bf16"] * matrix_cores]}
    uuids = cuda_driver.device_uuids()
    return {
        **described,
        "precisions": cuda_driver.native_precisions((found.major, found.minor)),
        "uuid": uuids[index] if index < len(uuids) else None,
    }


def _xpu(index: int) -> dict[str, Any]:
    found = torch.xpu.get_device_properties(index)
    bf16 = bool(getattr(found, "has_bfloat16_conversions", False))
    precisions = ["fp32", *["fp16"] * bool(found.has_fp16), *["bf16"] * bf16]
    return {"name": found.name, "memory_mib": found.total_memory >> 20, "precisions": precisions}


def _mps(_: int) -> dict[str, Any]:
    return {"precisions": ["fp32", "fp16"]}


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
