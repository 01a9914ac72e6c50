"""Stops a script before it loads native code that may write files past the hooks.

This is needed only where the kernel does not block such writes.
"""

import ctypes
import fnmatch
import importlib.machinery
import os
import sys
import traceback
from typing import Any

from benchsuite_runner.worker.patches import Patches
from benchsuite_runner.worker.protection.layer import WriteLayer
from benchsuite_runner.worker.protection.refusal import refuse

_TRUSTED_VARIABLE = "BENCHSUITE_TRUSTED_LIBRARIES"
# Their native writers have hooks, in library_hooks.py.
_HOOKED = "torch tensorflow safetensors tokenizers h5py cv2 pyarrow"
# They write through Python's own files, or only to caches of their own.
_WITHOUT_NATIVE_WRITERS = """
    functorch torchvision triton intel_extension_for_pytorch nvidia cuda pynvml bitsandbytes
    flash_attn xformers jaxlib ml_dtypes optree tree wrapt google grpc onnx tensorboard
    numpy mkl mkl_fft mkl_random scipy pandas numexpr bottleneck sklearn threadpoolctl skimage
    statsmodels numba llvmlite gmpy2 shapely pycocotools pywt simsimd stringzilla
    PIL matplotlib contourpy kiwisolver fontTools
    regex tiktoken kernels hf_xet hf_transfer xxhash multiprocess zstandard brotli lz4 backports
    yaml ruamel tomli markupsafe pydantic pydantic_core rpds msgpack orjson ujson simplejson
    aiohttp frozenlist multidict propcache yarl charset_normalizer chardet cryptography wcwidth
    psutil greenlet sqlalchemy websockets zmq tornado Box2D mujoco
    pywin32_system32 pywintypes pythoncom win32api win32con win32security winpty
"""
_KNOWN = {*_HOOKED.split(), *_WITHOUT_NATIVE_WRITERS.split(), *sys.stdlib_module_names}
_KNOWN -= {"_dbm", "_gdbm", "dbm"}
# They load a library for their caller.
_LOADERS = ("importlib", "_frozen_importlib", "ctypes", "cffi", "benchsuite_runner")


def check_native_libraries(layer: WriteLayer) -> None:
    def check(package: str, file: str) -> None:
        trusted = os.environ.get(_TRUSTED_VARIABLE, "").replace(",", " ").split()
        # What is in a direct folder was compiled in this run, as by `torch.compile`.
        is_safe = package in _KNOWN or layer.is_direct(layer.resolve(file))
        if not (is_safe or any(fnmatch.fnmatch(package, pattern) for pattern in trusted)):
            refuse(
                f"it loaded the native code of {package}, whose writes cannot be redirected here "
                f"(if that writes none of your files, set {_TRUSTED_VARIABLE}={package})"
            )

    def imported(real: Any, loader: Any, spec: Any) -> Any:
        package = spec.name.partition(".")[0]
        # Such as `_cffi_backend`, or the shared part of a package that mypyc compiled.
        is_helper = package.startswith("_") or package.endswith("__mypyc")
        check(_calling_package() if is_helper and package not in _KNOWN else package, spec.origin)
        return real(loader, spec)

    def opened(real: Any, library: Any, name: Any, *more: Any, **options: Any) -> Any:
        # A name without a folder is a library of the system.
        if name and os.path.dirname(file := os.fsdecode(name)):
            check(_calling_package(), file)
        return real(library, name, *more, **options)

    patches = Patches()
    patches.wrap(importlib.machinery.ExtensionFileLoader, "create_module", imported)
    patches.wrap(ctypes.CDLL, "__init__", opened)


def _calling_package() -> str:
    names = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(None))
    return next((name.partition(".")[0] for name in names if not name.startswith(_LOADERS)), "")
