"""NVIDIA's and TensorFlow's real wheels, outside any image and with no GPU. About 8 GB."""

import os
import platform
import shutil
import subprocess
import sys

import pytest

from benchsuite_runner.manager.discovery import discover
from tests.support.commands import ROOT

pytestmark = [
    pytest.mark.long,
    pytest.mark.skipif(
        (sys.platform, platform.machine()) != ("linux", "x86_64") or not shutil.which("cc"),
        reason="needs Linux on x86-64 and a C compiler",
    ),
]

# Describing a tensor needs no GPU, and makes cuDNN load its engines. The numbers are those of
# cudnn_graph.h: a float tensor with its dimensions, strides, id and alignment.
DESCRIBE_A_TENSOR = """
import ctypes, os
cudnn, tensor = ctypes.CDLL({library!r}), ctypes.c_void_p()
assert cudnn.cudnnBackendCreateDescriptor(17, ctypes.byref(tensor)) == 0
for name, kind, values in [
    (901, 1, [0]), (902, 3, [1, 1, 4, 4]), (903, 3, [16, 16, 4, 1]), (906, 3, [1]), (900, 3, [16])
]:
    array, count = (ctypes.c_int64 * len(values))(*values), ctypes.c_int64(len(values))
    assert cudnn.cudnnBackendSetAttribute(tensor, name, kind, count, array) == 0
raise RuntimeError(f"cuDNN status {{cudnn.cudnnBackendFinalize(tensor)}}.")
"""
SUBLIBRARY_VERSION_MISMATCH = 1002


@pytest.fixture
def scratch(tmp_path):
    """pytest would keep these gigabytes for three runs."""
    folder = tmp_path / "large"
    folder.mkdir()
    yield folder
    shutil.rmtree(folder)


def install(requirement, folder):
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-compile"]
    subprocess.run([*pip, "--target", folder, requirement], check=True)
    return folder / "nvidia/cudnn/lib"


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="this is not a clone")
def test_after_a_native_install_tensorflow_lists_the_stub_drivers_gpu(scratch, faulty_release):
    clone, smi, constraints = scratch / "clone", scratch / "nvidia-smi", scratch / "constraints.txt"
    subprocess.run(["git", "clone", "--quiet", ROOT, clone], check=True)
    smi.write_text("#!/bin/sh\necho 'Tesla T4, 580.65.06, 7.5'\n")
    smi.chmod(0o755)
    # The installer goes on without PyTorch, which saves 5 GB.
    constraints.write_text("torch==0")

    def run(*command, **variables):
        return subprocess.run(
            command, cwd=clone, env=os.environ | variables, capture_output=True, text=True
        )

    path = f"{scratch}{os.pathsep}{os.environ['PATH']}"
    pip = {"PIP_CONSTRAINT": str(constraints), "PIP_COMPILE": "0"}
    installed = run(sys.executable, "tools/install.py", PATH=path, **pip)
    assert installed.returncode == 0, installed.stdout + installed.stderr
    check = (clone / ".venv/bin/python", "images/stub_driver.py")
    listed = run(*check)
    assert "TensorFlow lists the stub driver's GPU" in listed.stdout, listed.stderr
    older = run(
        *check,
        PYTHONPATH=str(faulty_release),
        BENCHSUITE_TENSORFLOW_PYTHON=str(clone / ".venv/envs/tensorflow/bin/python"),
    )
    assert older.returncode == 1 and "TensorFlow lists no GPU" in older.stderr


def test_torchs_cudnn_works_beside_a_system_wide_cudnn_for_cuda_12(scratch, monkeypatch):
    pins = (ROOT / "images/pins/torch-cuda13.txt").read_text().split()
    own = install(next(pin for pin in pins if "cudnn" in pin), scratch / "site")
    system = install("nvidia-cudnn-cu12==9.23.2.1", scratch / "system")
    torch = scratch / "site/torch"
    torch.mkdir()
    (torch / "version.py").write_text("cuda: Optional[str] = '13.0'")
    (torch / "__init__.py").write_text(DESCRIBE_A_TENSOR.format(library=f"{own}/libcudnn.so.9"))
    monkeypatch.setenv("PYTHONPATH", str(scratch / "site"), prepend=os.pathsep)
    # After the wheel's own folder, as /usr/lib is.
    monkeypatch.setenv("LD_LIBRARY_PATH", f"{own}:{system}")
    plain = subprocess.run(
        [sys.executable, "-c", "import torch"], capture_output=True, text=True, check=False
    )
    assert f"cuDNN status {SUBLIBRARY_VERSION_MISMATCH}." in plain.stderr
    assert "cuDNN status 0." in discover(["torch"], scratch).missing["torch"]
