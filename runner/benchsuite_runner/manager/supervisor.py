"""Runs cases in a worker, and restarts it after a crash or a timeout, which costs one case."""

import contextlib
import json
from collections.abc import Callable, Generator, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

from benchsuite_runner.fingerprint.nvml import Nvml
from benchsuite_runner.manager.local_machine import PlannedCase
from benchsuite_runner.manager.tasks import EnvironmentMode, worker_setup
from benchsuite_runner.manager.worker_process import Worker, events_of
from benchsuite_runner.protocol import (
    DEFAULT_TIMING,
    CaseMeasured,
    CaseStarted,
    Failed,
    MeasureTask,
    Settings,
    Status,
    TimingConfig,
)
from benchsuite_runner.schema.case import Round
from benchsuite_runner.telemetry.host import HostMonitor
from benchsuite_runner.telemetry.sampler import Sampler

TIMEOUT_SECONDS = 900.0
_START_SECONDS = 120.0
_START_ATTEMPTS = 2


@dataclass(frozen=True)
class Outcome:
    case: PlannedCase
    status: Status
    reason: str | None = None
    round: Round | None = None
    settings: Settings = field(default_factory=dict)


@dataclass
class Supervisor:
    scratch: Path
    timeout_seconds: float = TIMEOUT_SECONDS
    on_start: Callable[[PlannedCase], None] = lambda _: None
    timing: TimingConfig = field(default_factory=DEFAULT_TIMING.copy)
    mode: EnvironmentMode = "benchmark"

    def measure(self, cases: Sequence[PlannedCase]) -> Generator[Outcome, None, None]:
        """One outcome for each case, in order. The cases must be able to share a worker."""
        left, failed_starts = list(cases), 0
        while left:
            failure = yield from self._one_worker(left)
            failed_starts = failed_starts + 1 if failure else 0
            if failure and failed_starts == _START_ATTEMPTS:
                yield from (Outcome(c, failure.status, f"at start, {failure.reason}") for c in left)
                return

    def _one_worker(self, left: list[PlannedCase]) -> Generator[Outcome, None, Failed | None]:
        """Takes each case that it finishes off `left`. Returns a failure before the first case."""
        first, count = left[0], len(left)
        placements, environment = worker_setup(first, self.scratch, self.mode)
        specs = [case.spec(self.timing) for case in left]
        with contextlib.ExitStack() as stack:
            uuids = [device.uuid for device in first.accelerators if device.kind == "cuda"]
            sampler = Sampler(HostMonitor(), stack.enter_context(Nvml()), uuids)
            workers = []
            for placement in placements:
                task = MeasureTask(
                    task="measure", framework=first.framework, placement=placement, cases=specs
                )
                workers.append(stack.enter_context(Worker(task, environment, self.scratch)))
            running = False
            for event in events_of(
                workers,
                lambda latest: max(self.timeout_seconds, 0 if latest else _START_SECONDS),
                lambda: sampler.sample([worker.pid for worker in workers]),
            ):
                match event:
                    case CaseStarted():
                        running = True
                        self.on_start(left[0])
                    case CaseMeasured():
                        running = False
                        measured = _round(event, sampler)
                        yield Outcome(left.pop(0), "ok", None, measured, event.settings)
                    case Failed() if running:
                        running = False
                        hint = "; --timeout allows more" if event.status == "timeout" else ""
                        yield Outcome(left.pop(0), event.status, event.reason + hint)
                    case Failed():
                        return event if len(left) == count else None
                if not left or (isinstance(event, Failed) and event.case is None):
                    break
        return None


def _round(event: CaseMeasured, sampler: Sampler) -> Round:
    # No clock here has more than seven digits, and dropping the rest halves a bundle.
    text = json.dumps(asdict(event.times))
    times = json.loads(text, parse_float=lambda number: float(f"{float(number):.7g}"))
    conditions = sampler.conditions(*event.window)
    return Round.model_validate({**times, "conditions": conditions}, strict=False)
