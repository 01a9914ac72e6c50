"""An interpreter that changes the real worker before it runs."""

import sys
from pathlib import Path

_SCRIPT = """#!{python}
import runpy, sys
from pathlib import Path

runpy.run_path(sys.argv[1])
from benchsuite_runner.worker import main
{patch}
main.main(Path(sys.argv[2]))
"""


def patched_workers(folder: Path, patch: str) -> dict[str, str]:
    """The environment that makes both frameworks' workers run `patch` first."""
    file = folder.absolute() / "python"
    file.write_text(_SCRIPT.format(python=sys.executable, patch=patch))
    file.chmod(0o755)
    return {f"BENCHSUITE_{name}_PYTHON": str(file) for name in ("TORCH", "TENSORFLOW")}
