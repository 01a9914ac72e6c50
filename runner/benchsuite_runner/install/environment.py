"""A virtual environment, and putting a build into it."""

import importlib.util
import json
import shutil
import subprocess
import sys
import venv
from collections.abc import Sequence
from pathlib import Path

from benchsuite_runner.fingerprint.cards import output_of
from benchsuite_runner.install.builds import Build
from benchsuite_runner.manager.interpreters import python_in

# Older ones fail on wheels of more than 4 GB, such as PyTorch's for ROCm.
_PIP = "pip>=23.3"
_PRINT_TORCH_BUILD = """
import importlib.util, os, runpy
folder = os.path.dirname(importlib.util.find_spec("torch").origin)
built = runpy.run_path(os.path.join(folder, "version.py"))
if built.get("hip"): print("ROCm")
elif built.get("cuda"): print("CUDA", built["cuda"])
else: print("XPU" if built["__version__"].endswith("+xpu") else "CPU")
"""
_PRINT_PACKAGES = """
import importlib.metadata
for found in importlib.metadata.distributions(): print(found.metadata["Name"])
"""
_TORCH_LIBRARIES = ("nvidia-", "cuda-", "triton", "pytorch-triton")


class InstallError(Exception):
    """Its text is for the user."""


class Environment:
    def __init__(self, folder: Path) -> None:
        self.folder, self.python = folder, python_in(folder)

    def create(self) -> None:
        """Replaces the virtual environment that is there, and leaves none if it fails."""
        self.remove()
        # Debian, Ubuntu and Colab ship Python without ensurepip.
        has_ensurepip = importlib.util.find_spec("ensurepip") is not None
        try:
            venv.create(self.folder, symlinks=sys.platform != "win32", with_pip=has_ensurepip)
            if not has_ensurepip:
                add_pip = ["--python", str(self.python), "install", "--quiet", _PIP]
                subprocess.run([sys.executable, "-m", "pip", *add_pip], check=True)
        except OSError as error:
            self.remove()
            raise InstallError(f"Cannot make {self.folder}: {error.strerror}.") from None
        except subprocess.CalledProcessError:
            self.remove()
            raise InstallError(
                f"Cannot put pip into {self.folder}. On Debian and Ubuntu, "
                "`sudo apt install python3-venv` adds what is missing."
            ) from None

    def remove(self) -> None:
        if (self.folder / "pyvenv.cfg").exists():
            shutil.rmtree(self.folder)

    def packages(self) -> list[str]:
        return self._run_python(_PRINT_PACKAGES).lower().replace("_", "-").split()

    def torch_build(self) -> str | None:
        """The name of the installed build, read without importing torch."""
        return self._run_python(_PRINT_TORCH_BUILD).strip() or None

    def pip(self, *arguments: str, show_errors: bool = True) -> bool:
        # Without -I, pip would take what is on PYTHONPATH as installed here.
        command = [str(self.python), "-I", "-m", "pip", "--quiet", "--quiet", *arguments]
        errors = None if show_errors else subprocess.DEVNULL
        return subprocess.run(command, stderr=errors, check=False).returncode == 0

    def install(self, build: Build, replaces_torch: bool = False) -> bool:
        """Takes the first choice that pip can find. Until one is found, nothing is removed."""
        self.pip("install", _PIP, show_errors=False)
        for choice in build.choices:
            print(f"  pip install {summary(choice)}", flush=True)
            is_last = choice is build.choices[-1]
            if replaces_torch:
                if not self.pip("install", "--dry-run", "--no-deps", *choice, show_errors=is_last):
                    continue
                self._uninstall_torch()
            if self.pip("install", *choice, show_errors=is_last):
                return True
        return False

    def holds(self, build: Build) -> bool:
        """Whether `create_with` finished for this build."""
        marker = self.folder / "build.json"
        finished = marker.exists() and marker.read_text("utf-8") == json.dumps(build.choices)
        return finished and bool(self.packages())

    def create_with(self, build: Build) -> bool:
        """A framework's own environment. Runs would use a half-made one, so none is left."""
        self.create()
        done = False
        try:
            done = self.install(build) and self.pip("install", "numpy", "pillow")
        finally:
            if done:
                (self.folder / "build.json").write_text(json.dumps(build.choices), "utf-8")
            else:
                self.remove()
        return done

    def _uninstall_torch(self) -> None:
        """With its libraries: those of CUDA 12 and 13 have different names for the same files."""
        libraries = [name for name in self.packages() if name.startswith(_TORCH_LIBRARIES)]
        self.pip("uninstall", "--yes", "torch", *(set(libraries) - {"nvidia-ml-py"}))

    def _run_python(self, program: str) -> str:
        return output_of(str(self.python), "-I", "-c", program)


def summary(arguments: Sequence[str]) -> str:
    if len(arguments) <= 3:
        return " ".join(arguments)
    framework = next(name for name in arguments if name.startswith("tensorflow"))
    return f"{framework} and {len(arguments) - 1} pins from images/pins/tensorflow-cuda.txt"
