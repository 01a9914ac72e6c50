"""A Windows venv under Wine. Its python.exe is the launcher that users get."""

import contextlib
import shutil
import subprocess

from tests.platforms import installing
from tests.platforms.installing import call
from tests.platforms.system import System, host_environment

FOLDER = installing.CACHE / "windows"
_VENV = FOLDER / "venv"
_SITE_PACKAGES = _VENV / "Lib" / "site-packages"
_WHEELS = "x86_64-pc-windows-msvc"
_SETTINGS = {
    "WINEPREFIX": str(FOLDER / "prefix"),
    "WINEDEBUG": "-all",
    # NumPy needs Microsoft's C runtime, which conda-forge's Python brings. Wine's wmic hangs,
    # and current Windows has none. The rest would open dialogs or add desktop menu entries.
    "WINEDLLOVERRIDES": "ucrtbase=n,b;wmic.exe,mscoree,mshtml,winemenubuilder.exe=",
    # Wine lacks the NUMA call with which PyTorch's OpenMP reads the topology.
    "KMP_AFFINITY": "disabled",
    # UTF-8 file names on the host, and code page 1252 inside.
    "LC_ALL": "C.UTF-8",
}


def windows_path(path):
    return "Z:" + str(path).replace("/", "\\")


@contextlib.contextmanager
def windows(wheel, home):
    installing.require(
        {"wine wine64": shutil.which("wine"), "binutils": shutil.which("ld")},
    )
    environment = {**host_environment(), **_SETTINGS}
    requirements = [*installing.dependencies(wheel), "torch"]
    try:
        installing.build_once(FOLDER, lambda: _build(environment, requirements), requirements)
        _keep_running(environment)
        installing.install_wheels(_SITE_PACKAGES, _WHEELS, "--no-deps", "--reinstall", wheel)
        yield System(
            os="windows",
            architecture="x86_64",
            python=["wine", _VENV / "Scripts" / "python.exe"],
            environment=environment,
            encoding="cp1252",
            path=windows_path,
            home=home,
        )
    finally:
        # This ends the processes of this prefix only.
        subprocess.run(["wineserver", "--kill"], env=environment, check=False)


def _keep_running(environment):
    """Or Wine's services would start with each command, and hold its pipes open."""
    for command in (["wineserver", "--wait"], ["wineserver", "--persistent"], ["wine", "wineboot"]):
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        subprocess.run(command, env=environment, timeout=300, check=True, **quiet)


def _build(environment, requirements):
    call("wine", "winecfg", "-v", "win10", env=environment)
    system32 = FOLDER / "prefix" / "drive_c" / "windows" / "system32"
    (system32 / "wbem" / "wmic.exe").unlink(missing_ok=True)
    _add_process_prng(system32 / "bcryptprimitives.dll")
    installing.install_python(FOLDER / "python", "win-64")
    base = FOLDER / "python" / "python.exe"
    call("wine", base, "-m", "venv", "--without-pip", windows_path(_VENV), env=environment)
    installing.install_wheels(_SITE_PACKAGES, _WHEELS, *requirements)


def _add_process_prng(library):
    """pydantic-core imports ProcessPrng, which Wine 8 lacks. RtlGenRandom does the same."""
    if not library.exists():
        exports = FOLDER / "exports.def"
        exports.write_text("EXPORTS\nProcessPrng = advapi32.SystemFunction036\n")
        call("ld", "-m", "i386pep", "--shared", "--entry", "0", exports, "-o", library)
