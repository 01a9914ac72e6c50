"""Runs the tracer in this very process, for the length of a `with` block."""

import tempfile
from pathlib import Path
from types import FrameType

from benchsuite_runner.manager.trace_files import read_trace
from benchsuite_runner.script_trace import Trace
from benchsuite_runner.worker.tracing.script import note_failure
from benchsuite_runner.worker.tracing.tracer import Tracer


class BlockTracer:
    def __init__(self, caller: FrameType) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="benchsuite-", ignore_cleanup_errors=True)
        self._tracer = Tracer(Path(self._folder.name), caller)
        self._tracer.start()

    def finish(self, error: BaseException | None) -> Trace:
        with self._folder as folder:
            if isinstance(error, Exception):
                note_failure(self._tracer, error)
                self._tracer.finish("failed")
            else:
                self._tracer.finish(
                    "stopped" if isinstance(error, KeyboardInterrupt) else "finished"
                )
            trace = read_trace(Path(folder))
        assert trace
        return trace
