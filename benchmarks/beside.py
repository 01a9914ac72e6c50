"""Two things measured side by side, and their ratio with its interval."""

import contextlib
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from benchsuite_runner.fingerprint.nvml import Nvml
from benchsuite_runner.manager.local_machine import inspect_machine
from benchsuite_runner.manager.plan import Machine, plan_cases
from benchsuite_runner.manager.supervisor import Supervisor
from benchsuite_runner.options import make_request
from benchsuite_runner.schema.case import CaseKey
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


def key_of(machine: Machine, framework: str, workload: str, batch: int | None = None) -> CaseKey:
    request = make_request(
        workloads=[workload], devices=["cpu"], batch_sizes=[batch] if batch else []
    )
    return next(key for key in plan_cases(request, machine) if key.framework == framework)


@contextlib.contextmanager
def supervisor_of(framework: str) -> Iterator[Supervisor]:
    with tempfile.TemporaryDirectory() as scratch, Nvml() as nvml:
        request = make_request(frameworks=[framework])
        yield Supervisor(inspect_machine(request.frameworks, Path(scratch)), Path(scratch), nvml)
