"""An interpreter that changes the real worker before it runs."""

import sys
from pathlib import Path

_SCRIPT = """#!{python}
import os, runpy, sys
from pathlib import Path

if sys.argv[1] == "-c":
    os.execv(sys.executable, [sys.executable, *sys.argv[1:]])
runpy.run_path(sys.argv[1])
from benchsuite_runner.worker import main
{patch}
main.main(Path(sys.argv[2]))
"""


def stand_in(folder: Path, patch: str) -> Path:
    file = folder.absolute() / "stand-in-python"
    file.write_text(_SCRIPT.format(python=sys.executable, patch=patch))
    file.chmod(0o755)
    return file


def patched_workers(folder: Path, patch: str) -> dict[str, str]:
    """The environment that makes both frameworks' workers run `patch` first."""
    file = stand_in(folder, patch)
    return {f"BENCHSUITE_{name}_PYTHON": str(file) for name in ("TORCH", "TENSORFLOW")}
