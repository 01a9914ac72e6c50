"""Starts the worker under any interpreter: `python start.py TASK.json`.

Putting the package's parent on `sys.path` would bring the rest of benchsuite's environment
along and shadow the interpreter's own NumPy, so the package is loaded by its location.
"""

import importlib
import importlib.util
import json
import os
import sys
from pathlib import Path


def load_package() -> None:
    here = Path(__file__).resolve().parent
    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != here]
    spec = importlib.util.spec_from_file_location("benchsuite_runner", here.parent / "__init__.py")
    assert spec and spec.loader
    sys.modules[spec.name] = package = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(package)
    # Here, since a protected script's ranks and other children come this way too.
    if importlib.import_module("benchsuite_runner.worker.protection.refusal").REFUSALS:
        importlib.import_module("benchsuite_runner.worker.protection.uploads").block_uploads()


def restart_with_cuda_libraries(task_file: Path) -> None:
    """The dynamic loader reads its search path only when a process starts."""
    task = json.loads(task_file.read_text(encoding="utf-8"))
    if "script" in task:
        return  # It keeps the user's environment as it is.
    libraries = importlib.import_module("benchsuite_runner.worker.cuda_libraries")
    changes = libraries.cuda_environment(
        task["framework"], task_file.with_suffix(".lib"), os.environ
    )
    if any(os.environ.get(name) != value for name, value in changes.items()):
        os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], os.environ | changes)


# A spawned loader process imports this file again, under another name, and needs the package too.
if sys.version_info[:2] < (3, 10):  # noqa: UP036
    sys.exit("benchsuite needs Python 3.10 or later")
if "benchsuite_runner" not in sys.modules:
    load_package()
if __name__ == "__main__":
    restart_with_cuda_libraries(Path(sys.argv[1]))
    importlib.import_module("benchsuite_runner.worker.main").main(Path(sys.argv[1]))
elif call := globals().get("CALL"):
    module, function, arguments = call
    getattr(importlib.import_module(module), function)(*arguments)
