"""Carries the sampler into the processes that `multiprocessing` starts, such as loader workers.

One that `torch.multiprocessing.spawn` starts is a rank, and gets a tracer of its own.
"""

import contextlib
import functools
import importlib
import multiprocessing.process
import multiprocessing.spawn
import runpy
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchsuite_runner.protocol import WatchTask
from benchsuite_runner.worker.patches import Patches
from benchsuite_runner.worker.tracing.sampler import StackSampler
from benchsuite_runner.worker.tracing.stacks import StackTable

START = Path(__file__).parents[1] / "start.py"


class _CallInChild:
    """Unpickling this loads benchsuite in the child, and calls one of its functions."""

    def __init__(self, function: Callable[..., None], arguments: tuple[Any, ...]) -> None:
        self._names = {"CALL": (function.__module__, function.__name__, arguments)}

    def __reduce__(self) -> tuple[Any, ...]:
        return runpy.run_path, (str(START), self._names)


def call_in_spawned(
    patches: Patches, function: Callable[..., None], arguments: Callable[[], tuple[Any, ...]]
) -> None:
    """Each spawned child calls `function` before it imports the script again."""

    def preparation_data(real: Callable[..., Any], name: str) -> Any:
        return {**real(name), "benchsuite": _CallInChild(function, arguments())}

    patches.wrap(multiprocessing.spawn, "get_preparation_data", preparation_data)


def follow_children(
    patches: Patches,
    folder: Path,
    user_package: str | None,
    task: WatchTask | None,
    on_rank: Callable[[], None],
) -> None:
    def started(real: Callable[..., Any], process: Any) -> Any:
        if task and spawned_rank(process) is not None:
            on_rank()
        return real(process)

    def forked(real: Callable[..., Any], process: Any, *arguments: Any, **options: Any) -> Any:
        patches.undo()
        sampler = _started_sampler(folder, user_package)
        return _run_sampled(sampler, task, real, process, *arguments, **options)

    call_in_spawned(patches, sample_spawned_process, lambda: (str(folder), user_package, task))
    patches.wrap(multiprocessing.process.BaseProcess, "start", started)
    patches.wrap(multiprocessing.process.BaseProcess, "_bootstrap", forked)


def sample_spawned_process(folder: str, user_package: str | None, task: WatchTask | None) -> None:
    sampler = _started_sampler(Path(folder), user_package)
    patches = Patches()

    def spawned(real: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        patches.undo()
        return _run_sampled(sampler, task, real, *arguments, **options)

    patches.wrap(multiprocessing.process.BaseProcess, "_bootstrap", spawned)


def spawned_rank(process: Any) -> int | None:
    """Its number, if `torch.multiprocessing.spawn` made this process."""
    module = getattr(getattr(process, "_target", None), "__module__", None)
    return process._args[1] if module == "torch.multiprocessing.spawn" else None


def _started_sampler(folder: Path, user_package: str | None) -> StackSampler:
    sampler = StackSampler(folder, StackTable(user_package))

    def stop_if_abandoned(_: Exception) -> None:
        # A persistent worker outlives `benchsuite.profile()`, which deletes the folder.
        if not folder.exists():
            sampler.stop()

    sampler.on_error = stop_if_abandoned
    sampler.start()
    return sampler


def _run_sampled(
    sampler: StackSampler,
    task: WatchTask | None,
    run: Callable[..., Any],
    process: Any,
    *arguments: Any,
    **options: Any,
) -> Any:
    if task and spawned_rank(process) is not None:
        sampler.discard()
        watch = importlib.import_module(f"{__package__}.script").watch_spawned_rank
        function, *rest = process._args
        process._args = (functools.partial(watch, task, function), *rest)
        return run(process, *arguments, **options)
    try:
        return run(process, *arguments, **options)
    finally:
        with contextlib.suppress(OSError):
            sampler.flush()
