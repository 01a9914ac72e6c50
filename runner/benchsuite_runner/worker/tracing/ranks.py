"""Follows the ranks that a launcher starts, and lets them stop together.

A rank's command is replaced by the worker's, which then runs that command's script under a tracer.
"""

import contextlib
import json
import os
import subprocess
import time
import uuid
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from benchsuite_runner.protocol import WatchTask
from benchsuite_runner.script_spec import ScriptSpec, python_command
from benchsuite_runner.worker.patches import Patches
from benchsuite_runner.worker.tracing.children import START
from benchsuite_runner.worker.tracing.tracer import Tracer

_LAST_STEP_FILE, _STEPPING, _ENDED = "last-step", ".stepping", ".ended"
_MOST_WAIT_SECONDS = 60.0


class Ranks:
    """One process's view of them all. They agree through files in the trace's folder."""

    def __init__(self, tracer: Tracer, task: WatchTask) -> None:
        self._tracer, self._task = tracer, task
        self._folder = Path(task["plan"]["folder"])
        self._last_step_file = str(self._folder / _LAST_STEP_FILE)
        self._last_step: int | None = None
        follow_rank_commands(
            tracer.patches, self._folder, ScriptSpec(*task["script"]), self._rank_task
        )
        tracer.after_step.append(self._after_step)

    @property
    def are_several(self) -> bool:
        return bool(self._tracer.facts.name or self._tracer.has_started_ranks)

    @property
    def only_launches(self) -> bool:
        return self._tracer.has_started_ranks and self._tracer.facts.work_began is None

    def is_last_step(self, is_due: bool) -> bool:
        """The first rank that is due names the next step, which no other can have ended yet."""
        step = self._tracer.facts.step_count
        if is_due and self._last_step is None:
            with contextlib.suppress(FileExistsError), open(self._last_step_file, "x") as file:
                file.write(str(step + 1))
        if self._last_step is None and os.path.exists(self._last_step_file):
            # It is empty while another rank writes it.
            self._last_step = int(Path(self._last_step_file).read_text() or 0) or None
        return self._last_step is not None and step >= self._last_step

    def share_cores(self) -> None:
        facts, plan = self._tracer.facts, self._task["plan"]
        facts.local_ranks = max(len(list(self._folder.glob(f"*{_STEPPING}"))), 1)
        facts.cores = plan["cores"] = max(plan["cores"] // facts.local_ranks, 1)

    def end(self, *, wait: bool) -> None:
        """A rank that left sooner would make the others fail."""
        (self._folder / f"{os.getpid()}{_ENDED}").touch()
        due = time.monotonic() + _MOST_WAIT_SECONDS
        while wait and time.monotonic() < due and not self._have_all_ended():
            time.sleep(0.05)

    def _have_all_ended(self) -> bool:
        stepping = self._folder.glob(f"*{_STEPPING}")
        return all(file.with_suffix(_ENDED).exists() for file in stepping)

    def _after_step(self, number: int) -> None:
        if number == 1 and self.are_several:
            (self._folder / f"{os.getpid()}{_STEPPING}").touch()

    def _rank_task(self, spec: ScriptSpec) -> WatchTask:
        self._tracer.ranks_started()
        return {**self._task, "script": spec, "is_rank": True}


def follow_rank_commands(
    patches: Patches,
    folder: Path,
    script: ScriptSpec,
    task_for: Callable[[ScriptSpec], Mapping[str, object]],
) -> None:
    """When `script` starts a rank, a worker starts instead, with the task for that command."""

    def popen(real: Any, process: Any, /, args: Any, *more: Any, **options: Any) -> None:
        local_rank = (options.get("env") or {}).get("LOCAL_RANK")
        is_rank = script.is_launcher or local_rank not in (None, os.environ.get("LOCAL_RANK"))
        is_command = isinstance(args, (list, tuple)) and not options.get("shell")
        if is_rank and is_command and (command := python_command(list(map(os.fsdecode, args)))):
            interpreter, spec = command
            file = folder / f"rank-{uuid.uuid4().hex}.json"
            file.write_text(json.dumps(task_for(spec)))
            args = [*interpreter, str(START), str(file)]
        real(process, args, *more, **options)

    patches.wrap(subprocess.Popen, "__init__", popen)
