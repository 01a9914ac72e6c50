"""An aarch64 Linux venv under qemu's user-mode emulation."""

import shlex
import shutil
from pathlib import Path

from tests.platforms import installing
from tests.platforms.system import System, host_environment

FOLDER = installing.CACHE / "aarch64"
_PYTHON = FOLDER / "venv" / "bin" / "python"
_SITE_PACKAGES = FOLDER / "venv" / "lib" / f"python{installing.PYTHON_VERSION}" / "site-packages"
_LIBRARIES = Path("/usr/aarch64-linux-gnu")
_WHEELS = "aarch64-manylinux_2_28"
# PyPI's later releases for aarch64 are CUDA builds of several GB.
_TORCH = "torch==2.9.1"


def aarch64(wheel, home):
    installing.require(
        {
            "qemu-user": shutil.which("qemu-aarch64"),
            "libc6-arm64-cross": (_LIBRARIES / "lib" / "libc.so.6").exists(),
            "libstdc++6-arm64-cross": (_LIBRARIES / "lib" / "libstdc++.so.6").exists(),
        }
    )
    requirements = [*installing.dependencies(wheel), _TORCH]
    installing.build_once(FOLDER, lambda: _build(requirements), requirements)
    installing.install_wheels(_SITE_PACKAGES, _WHEELS, "--no-deps", "--reinstall", wheel)
    return System(
        os="linux",
        architecture="aarch64",
        python=[_PYTHON],
        environment={**host_environment(), "LC_ALL": "C.UTF-8"},
        encoding="utf-8",
        path=str,
        home=home,
    )


def _build(requirements):
    installing.install_python(FOLDER / "python", "linux-aarch64")
    installing.install_wheels(_SITE_PACKAGES, _WHEELS, *requirements)
    programs = FOLDER / "python" / "bin"
    (FOLDER / "venv" / "pyvenv.cfg").write_text(f"home = {programs}\n")
    # `-0` makes this script sys.executable, so child processes need no binfmt_misc entry.
    # The Neoverse N1 is the core of Graviton2 and Ampere Altra.
    command = ["qemu-aarch64", "-L", _LIBRARIES, "-cpu", "neoverse-n1", "-0", _PYTHON]
    command.append(programs / f"python{installing.PYTHON_VERSION}")
    _PYTHON.parent.mkdir()
    _PYTHON.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, command))} "$@"\n')
    _PYTHON.chmod(0o755)
