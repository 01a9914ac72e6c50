"""Seeds the ranks that a script starts, and brings their results back to the script's process."""

import contextlib
import multiprocessing.process
import os
import pickle
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from benchsuite_runner.protocol import Computed, RankTask, ScriptTask
from benchsuite_runner.script_spec import ScriptSpec
from benchsuite_runner.worker.patches import Patches
from benchsuite_runner.worker.results.recorder import ResultRecorder
from benchsuite_runner.worker.tracing.children import call_in_spawned, spawned_rank
from benchsuite_runner.worker.tracing.ranks import follow_rank_commands
from benchsuite_runner.worker.tracing.script import run_script
from benchsuite_runner.worker.tracing.tracer import Tracer


class RankResults:
    """For the ranks of a launcher, of `torch.multiprocessing.spawn`, and of Lightning's `ddp`."""

    def __init__(self, patches: Patches, task: ScriptTask) -> None:
        # With a leading dot, so that it is not taken for a result of the script.
        self._folder = Path(tempfile.mkdtemp(prefix=".ranks-"))
        self._task = RankTask(
            task="rank",
            script=ScriptSpec(*task["script"]),
            variation=task["variation"],
            folder=str(self._folder),
        )
        self._starting: int | None = None
        follow_rank_commands(
            patches, self._folder, self._task["script"], lambda spec: {**self._task, "script": spec}
        )
        patches.wrap(multiprocessing.process.BaseProcess, "start", self._start)
        call_in_spawned(patches, record_spawned_rank, lambda: (self._task, self._starting))

    def added_to(self, own: Computed) -> Computed:
        """The first rank's training stands for all, unless the script's process trains itself."""
        files = sorted(self._folder.glob("*.pickle"), key=lambda file: int(file.stem))
        ranks: list[Computed] = [pickle.loads(file.read_bytes()) for file in files]
        if own.steps or not (ranks and own.ended):
            return own
        printed = [line for each in (*ranks, own) for line in each.printed]
        return replace(ranks[0], printed=printed, files=own.files)

    def _start(self, real: Any, process: Any) -> None:
        self._starting = spawned_rank(process)
        # A forked rank has this process's memory, so it needs no message.
        with contextlib.ExitStack() as stack:
            if self._starting is not None and process._start_method == "fork":
                stack.callback(delattr, process, "run")
                process.run = _recording(self._task, self._starting)(process.run)
            real(process)


def run_rank(task: RankTask) -> None:
    """In place of the rank's own command."""
    rank = int(os.environ.get("RANK") or os.environ.get("LOCAL_RANK", "0"))
    with _recording(task, rank) as tracer:
        if run_script(ScriptSpec(*task["script"]), tracer) and tracer.facts.failure:
            raise SystemExit(1)


def record_spawned_rank(task: RankTask, rank: int | None) -> None:
    """It begins before the child imports the script again, which may draw random numbers."""
    if rank is None:
        return
    recording = contextlib.ExitStack()
    recording.enter_context(_recording(task, rank))

    def run(real: Any, process: Any) -> None:
        with recording:
            real(process)

    Patches().wrap(multiprocessing.process.BaseProcess, "run", run)


@contextlib.contextmanager
def _recording(task: RankTask, rank: int) -> Iterator[Tracer]:
    """Each rank has a seed of its own, as it would draw its own numbers without one."""
    tracer, pid = Tracer(None, None), os.getpid()
    recorder = ResultRecorder(tracer, task["variation"], seed=rank)
    recorder.start()
    if sys.platform != "win32":
        os.register_at_fork(after_in_child=tracer.patches.undo)
    try:
        yield tracer
    finally:
        # A loader's forked worker gets here too.
        if os.getpid() == pid:
            computed = recorder.computed(ended=True)
            Path(task["folder"], f"{rank}.pickle").write_bytes(pickle.dumps(computed))
