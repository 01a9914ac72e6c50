"""Two things measured side by side, and their ratio with its interval."""

import contextlib
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from benchsuite_runner.manager.local_machine import LocalMachine, PlannedCase, inspect_machine
from benchsuite_runner.manager.plan import plan_cases
from benchsuite_runner.manager.supervisor import Supervisor
from benchsuite_runner.options import RunOptions
from benchsuite_runner.stats.estimate import estimate


def timed(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def in_turns(sides: Mapping[str, Callable[[], float]], turns: int) -> dict[str, list[float]]:
    """One figure a turn from each side. Every other turn goes in reverse."""
    figures: dict[str, list[float]] = {name: [] for name in sides}
    for turn in range(turns):
        for name in reversed(list(sides)) if turn % 2 else sides:
            figures[name].append(sides[name]())
    return figures


def show(what: str, a: Sequence[float], b: Sequence[float]) -> None:
    """a ÷ b, turn by turn, with the 95% interval."""
    ratio = estimate([x / y for x, y in zip(a, b, strict=True)])
    low, high = ratio.interval or (0, 0)
    print(f"{what}: {ratio.value:.3f} ({low:.3f} to {high:.3f}), {ratio.count} turns", flush=True)


def case_of(
    machine: LocalMachine, framework: str, workload: str, batch: int | None = None
) -> PlannedCase:
    options = RunOptions(
        workloads=[workload], devices=["cpu"], batch_sizes=[batch] if batch else []
    )
    return next(case for case in plan_cases(options, machine) if case.framework == framework)


@contextlib.contextmanager
def supervisor_of(framework: str) -> Iterator[tuple[Supervisor, LocalMachine]]:
    with tempfile.TemporaryDirectory() as scratch:
        yield Supervisor(Path(scratch)), inspect_machine([framework], Path(scratch))
