"""Runs the script, and attaches a watcher to each framework once the script has imported it."""

import builtins
import importlib
import runpy
import sys
from pathlib import Path
from typing import Any

from benchsuite_runner.protocol import Emit, Failed, WatchTask
from benchsuite_runner.worker.profiling.script.log import Log
from benchsuite_runner.worker.profiling.user_model import blame


def watch(task: WatchTask, emit: Emit) -> None:
    log, script = Log(task["seconds"], emit), task["script"]
    _attach_after_import(log)
    sys.argv[:] = [script, *task["arguments"]]
    sys.path.insert(0, str(Path(script).parent))
    try:
        runpy.run_path(script, run_name="__main__")
    except (Exception, SystemExit) as error:
        if not isinstance(error, SystemExit) or error.code:
            emit(Failed("error", blame(error, script, "the script").reason))
            return
    log.finish()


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
