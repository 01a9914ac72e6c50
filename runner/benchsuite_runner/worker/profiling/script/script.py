"""Runs the script, and attaches a watcher to each framework once the script has imported it."""

import builtins
import importlib
import runpy
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchsuite_runner.worker.profiling.script.log import Log
from benchsuite_runner.worker.profiling.user_model import blame


def watch(job: dict[str, Any], emit: Callable[..., None]) -> None:
    log, script = Log(job["seconds"], emit), job["script"]
    _attach_after_import(log)
    sys.argv[:] = [script, *job["arguments"]]
    sys.path.insert(0, str(Path(script).parent))
    try:
        runpy.run_path(script, run_name="__main__")
    except (Exception, SystemExit) as error:
        if not isinstance(error, SystemExit) or error.code:
            emit("failed", status="model_error", reason=blame(error, script, "the script").reason)
            return
    log.finish("finished")


def _attach_after_import(log: Log) -> None:
    """Importing a framework first would undo what the script sets before its own import."""
    waiting, real, depth = {"torch", "tensorflow"}, builtins.__import__, 0

    def importing(*arguments: Any, **options: Any) -> Any:
        nonlocal depth
        depth += 1
        try:
            module = real(*arguments, **options)
            # Only after the outermost import, when the framework is whole.
            for name in waiting & sys.modules.keys() if depth == 1 else ():
                waiting.discard(name)
                watcher = importlib.import_module(
                    f"benchsuite_runner.worker.profiling.script.{name}_watcher"
                )
                watcher.attach(log)
            return module
        finally:
            depth -= 1

    builtins.__import__ = importing
