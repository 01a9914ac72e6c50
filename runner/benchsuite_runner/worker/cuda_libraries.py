"""Makes a framework load the CUDA libraries and tools of its own NVIDIA wheels.

TensorFlow's search path lacks some of the wheels' folders, and it then lists no GPU. Both
frameworks also prefer a system-wide CUDA on LD_LIBRARY_PATH or PATH, whatever its version.
"""

import importlib.util
import os
import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

_BUILD_FILES = {"torch": "version.py", "tensorflow": "python/platform/build_info.py"}
_CUDA_VERSION = re.compile(r"""\bcuda(?:_version)?\b[^'"\n]*(?:['"][,:] )?['"](\d+)\.""")
# cuDNN loads these by name if it can find them, and its older wheels do not have them.
_OPTIONAL_CUDNN_LIBRARIES = ("libcudnn_engines_tensor_ir.so", "libcudnn_ext.so")


def cuda_environment(framework: str, scratch: Path, current: Mapping[str, str]) -> dict[str, str]:
    """The variables to set before the process starts. Empty where there are no such wheels."""
    packages = _nvidia_packages(framework) if sys.platform == "linux" else []
    libraries = [package / "lib" for package in packages if (package / "lib").is_dir()]
    if not libraries:
        return {}
    libraries += _hide_system_cudnn(libraries, scratch)
    changes = {"LD_LIBRARY_PATH": _prepended(libraries, current.get("LD_LIBRARY_PATH"))}
    toolkit = next((package for package in packages if (package / "bin/ptxas").exists()), None)
    if framework == "tensorflow" and toolkit:
        changes["PATH"] = _prepended([toolkit / "bin"], current.get("PATH", os.defpath))
        flags = current.get("XLA_FLAGS", "")
        # XLA_FLAGS may also be the name of a file of flags.
        if "xla_gpu_cuda_data_dir" not in flags and flags.lstrip()[:2] in ("", "--"):
            changes["XLA_FLAGS"] = f"--xla_gpu_cuda_data_dir='{toolkit}' {flags}".strip()
    return changes


def _nvidia_packages(framework: str) -> list[Path]:
    """CUDA 12 has a folder for each library. Later versions share one, such as `cu13`.

    Some libraries have the same name in both, and pip leaves a replaced build's wheels behind.
    """
    if (major := _cuda_major_version(framework)) is None:
        return []
    found = [package for entry in sys.path for package in sorted(Path(entry).glob("nvidia/*"))]
    shared = [package for package in found if package.name == f"cu{major}"]
    return shared + [package for package in found if not re.fullmatch(r"cu\d+", package.name)]


def _cuda_major_version(framework: str) -> str | None:
    """Read from the build's own record, without importing the framework."""
    spec = importlib.util.find_spec(framework)
    if not (spec and spec.origin):
        return None
    file = Path(spec.origin).parent / _BUILD_FILES[framework]
    found = _CUDA_VERSION.search(file.read_text(encoding="utf-8")) if file.exists() else None
    return found[1] if found else None


def _hide_system_cudnn(libraries: Sequence[Path], scratch: Path) -> list[Path]:
    """A folder with an empty file for each optional library, to be searched after the wheels.

    Where the wheel lacks one, cuDNN would load a system-wide copy of another version and fail
    with CUDNN_STATUS_SUBLIBRARY_VERSION_MISMATCH. An empty file ends the search, and cuDNN goes
    on without that library.
    """
    if not any((folder / "libcudnn.so.9").exists() for folder in libraries):
        return []
    scratch.mkdir(exist_ok=True)
    for name in _OPTIONAL_CUDNN_LIBRARIES:
        (scratch / name).touch()
        (scratch / f"{name}.9").touch()
    return [scratch]


def _prepended(folders: Sequence[Path], search_path: str | None) -> str:
    """Applying it twice changes nothing."""
    entries = [*map(str, folders), *(search_path.split(os.pathsep) if search_path else [])]
    return os.pathsep.join(dict.fromkeys(entries))
