"""Set up .venv on Linux, Windows, WSL or macOS. `--help` lists the options.

This file must run on any Python from 3.6, so that it can refuse one that is not supported.
"""

import subprocess
import sys
from pathlib import Path

# The newest is the last that both frameworks have wheels for.
OLDEST_PYTHON, NEWEST_PYTHON = (3, 10), (3, 14)
ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / ".venv"
VENV_PYTHON = VENV / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")


def venv_is_usable() -> bool:
    check = (
        "import sys, importlib.util as u; "
        f"assert {OLDEST_PYTHON} <= sys.version_info[:2] <= {NEWEST_PYTHON} and u.find_spec('pip')"
    )
    try:
        return subprocess.call([str(VENV_PYTHON), "-c", check], stderr=subprocess.DEVNULL) == 0
    except OSError:
        return False


def refusal() -> str:
    if sys.platform == "win32":
        how = "`winget install Python.Python.3.12`, then `py -3.12 tools\\install.py`"
    elif sys.platform == "darwin":
        how = "`brew install python@3.12`, then `make run PYTHON=python3.12`"
    else:
        how = "install Python 3.12, then `make run PYTHON=python3.12`"
    return (
        "benchsuite's frameworks need Python {}.{} to {}.{}, and this is {}.{}. "
        "Nothing was installed.\nFor example: {}."
    ).format(*OLDEST_PYTHON, *NEWEST_PYTHON, *sys.version_info[:2], how)


def main() -> int:
    has_environment = venv_is_usable()
    outside = Path(sys.prefix).resolve() != VENV.resolve()
    if has_environment and outside and "--recreate" not in sys.argv:
        # The builds must fit the Python of .venv, whichever one started this.
        return subprocess.call([str(VENV_PYTHON), __file__, *sys.argv[1:]])
    if not OLDEST_PYTHON <= sys.version_info[:2] <= NEWEST_PYTHON:
        sys.exit(refusal())
    if not has_environment and not outside:
        sys.exit("This .venv has no pip. Run this with a Python from outside it, to recreate it.")
    sys.path.insert(0, str(ROOT / "runner"))
    from benchsuite_runner.install import clone

    return clone.main(ROOT, has_environment)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
