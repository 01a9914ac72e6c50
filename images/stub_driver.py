"""Checks, with no GPU, that TensorFlow's worker would list one: `python stub_driver.py`.

TensorFlow lists a GPU only if the driver reports one and every CUDA library loads. So the real
worker is started over a stub driver, which needs a C compiler.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from unittest import mock

from benchsuite_runner.manager.discovery import discover


def build_driver(folder: Path) -> dict[str, str]:
    """Returns the environment in which a new process finds the stub."""
    for name in ("libcuda.so.1", "libnvidia-ml.so.1"):
        source = Path(__file__).with_suffix(".c")
        subprocess.run(["cc", "-shared", "-fPIC", "-o", folder / name, source], check=True)
    search_path = [str(folder), os.environ.get("LD_LIBRARY_PATH")]
    return {"LD_LIBRARY_PATH": os.pathsep.join(filter(None, search_path))}


def tensorflow_fault() -> str | None:
    with (
        tempfile.TemporaryDirectory() as scratch,
        mock.patch.dict(os.environ, build_driver(Path(scratch))),
    ):
        found = discover(["tensorflow"], Path(scratch))
    if found.missing:
        return found.missing["tensorflow"]
    # Discovery tries each listed GPU, and reports this one because the stub runs nothing.
    tried = [line for line in found.installed["tensorflow"].problems if line.startswith("cuda:0:")]
    if not tried:
        return "TensorFlow lists no GPU over the stub driver: it cannot load its CUDA libraries"
    print(f"TensorFlow lists the stub driver's GPU and, as expected, cannot run on it ({tried[0]})")
    return None


if __name__ == "__main__":
    sys.exit(tensorflow_fault())
