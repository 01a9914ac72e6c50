"""Runs the user's script or module as `python` would, under the tracer."""

import faulthandler
import json
import os
import runpy
import sys
import traceback
from pathlib import Path

from benchsuite_runner.script_trace import CallSite, ScriptFailure, ScriptRequest
from benchsuite_runner.worker.tracing.stopping import EarlyStop
from benchsuite_runner.worker.tracing.tracer import Tracer


def main(request_file: str) -> None:
    request = ScriptRequest(**json.loads(Path(request_file).read_text(encoding="utf-8")))
    folder, pid = Path(request.folder), os.getpid()
    faulthandler.enable()
    package = request.module.partition(".")[0] if request.module else None
    tracer = Tracer(folder, sys._getframe(), package, trials=request.trials)
    stop = EarlyStop(tracer, request)
    tracer.start()
    try:
        run_as_main(request.script, request.module, request.arguments)
    except BaseException as error:
        if not isinstance(error, SystemExit) or error.code:
            traceback.print_exception(error)
            note_failure(tracer, error)
    # After a plain `os.fork()`, the child gets here too.
    if os.getpid() == pid:
        stop.ending.acquire()
        tracer.finish("failed" if tracer.facts.failure else "finished")


def run_as_main(script: str | None, module: str | None, arguments: list[str]) -> None:
    if script:
        sys.argv[:] = [script, *arguments]
        sys.path.insert(0, os.path.dirname(script))
        runpy.run_path(script, run_name="__main__")
    else:
        assert module
        sys.argv[:] = [module, *arguments]
        sys.path.insert(0, os.getcwd())
        runpy.run_module(module, run_name="__main__", alter_sys=True)


def note_failure(tracer: Tracer, error: BaseException) -> None:
    facts = tracer.facts
    facts.last_frames = [
        CallSite(frame.f_code.co_filename, line)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if tracer.table.is_user(frame.f_code.co_filename, frame.f_globals.get("__name__", ""))
    ]
    at_launch = isinstance(error, (ImportError, SyntaxError, SystemExit))
    facts.failure = ScriptFailure(
        message=" ".join(f"{type(error).__name__}: {error}".split()).rstrip(":")[:400],
        site=facts.last_frames[-1] if facts.last_frames else None,
        at_launch=at_launch and facts.work_began is None,
        missing_module=isinstance(error, ImportError),
    )
