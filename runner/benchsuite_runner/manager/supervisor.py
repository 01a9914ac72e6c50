"""Sees one set of cases through its workers. A worker that dies or hangs costs one case."""

import contextlib
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from benchsuite_runner.fingerprint.nvml import Nvml
from benchsuite_runner.manager.plan import Machine
from benchsuite_runner.manager.tasks import jobs_for
from benchsuite_runner.manager.worker_process import Event, Worker
from benchsuite_runner.schema.case import CaseKey, Round
from benchsuite_runner.telemetry.host import Host
from benchsuite_runner.telemetry.sampler import INTERVAL_SECONDS, Sampler

TIMEOUT_SECONDS = 900.0
_START_SECONDS = 120.0
_START_ATTEMPTS = 2


@dataclass(frozen=True)
class Outcome:
    key: CaseKey
    status: str
    reason: str | None = None
    round: Round | None = None
    settings: dict[str, Any] = field(default_factory=dict)


class _NoStart(Exception):
    """The worker failed outside any case."""


@dataclass
class Supervisor:
    machine: Machine
    scratch: Path
    nvml: Nvml
    timeout_seconds: float = TIMEOUT_SECONDS
    on_start: Callable[[CaseKey], None] = lambda _: None
    host: Host = field(default_factory=Host)
    # Changes the jobs and their environment in place, for `doctor`.
    adjust: Callable[[list[dict[str, Any]], dict[str, str]], None] = lambda *_: None

    def measure(self, keys: Sequence[CaseKey]) -> Generator[Outcome, None, None]:
        """One outcome for each case, in order."""
        left, failed_starts = list(keys), 0
        while left:
            try:
                with contextlib.closing(self._one_worker(tuple(left))) as outcomes:
                    for outcome in outcomes:
                        del left[0]
                        failed_starts = 0
                        yield outcome
            except _NoStart as failure:
                failed_starts += 1
                if failed_starts == _START_ATTEMPTS:
                    status, reason = failure.args
                    yield from (Outcome(key, status, f"at start, {reason}") for key in left)
                    return

    def _one_worker(self, keys: Sequence[CaseKey]) -> Generator[Outcome, None, None]:
        jobs, environment = jobs_for(keys, self.machine, self.scratch)
        self.adjust(jobs, environment)
        used = self.machine.accelerators(keys[0])[: keys[0].device_count]
        sampler = Sampler(self.host, self.nvml, [a.uuid for a in used if a.kind == "cuda"])
        with contextlib.ExitStack() as stack:
            workers = [stack.enter_context(Worker(job, environment, self.scratch)) for job in jobs]
            running: CaseKey | None = None
            finished = 0
            for event in self._events(workers, sampler):
                if event["event"] == "start":
                    running = keys[event["case"]]
                    self.on_start(running)
                elif event["event"] in ("done", "failed"):
                    yield _outcome(keys[event["case"]], event, sampler)
                    running, finished = None, finished + 1
                    if finished == len(keys):
                        return
                elif event["event"] in ("broken", "lost"):
                    status = event.get("status", "error")
                    if running:
                        yield Outcome(running, status, event["reason"])
                    elif not finished:
                        raise _NoStart(status, event["reason"])
                    return

    def _events(self, workers: list[Worker], sampler: Sampler) -> Iterator[Event]:
        """The first rank's events and any rank's failure, ending with `lost`."""
        lead, *others = workers
        allowed = max(self.timeout_seconds, _START_SECONDS)
        last_news = time.monotonic()
        while True:
            ended = lead.ended.wait(INTERVAL_SECONDS)
            dead = [other for other in others if other.ended.is_set() and not other.succeeded]
            sampler.sample([worker.pid for worker in workers])
            for other in others:
                yield from (e for e in other.new_events() if e["event"] in ("failed", "broken"))
            for event in lead.new_events():
                yield event
                allowed, last_news = self.timeout_seconds, time.monotonic()
            if ended or dead:
                status, reason = (dead[0] if dead else lead).cause_of_death()
                break
            if time.monotonic() - last_news > allowed:
                status, reason = "timeout", f"no result in {allowed:g} s; --timeout allows more"
                for worker in workers:
                    worker.give_up(reason)
                break
        yield {"event": "lost", "status": status, "reason": reason}


def _outcome(key: CaseKey, event: Event, sampler: Sampler) -> Outcome:
    if event["event"] == "failed":
        return Outcome(key, event["status"].replace("model_error", "error"), event["reason"])
    measured = Round.model_validate(_rounded(event["round"]), strict=False)
    measured.conditions = sampler.conditions(*event["window"])
    return Outcome(key, "ok", None, measured, event["settings"])


def _rounded(value: Any) -> Any:
    """To seven digits, which no clock here exceeds and which halves a bundle."""
    if isinstance(value, dict):
        return {key: _rounded(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_rounded(item) for item in value]
    return float(f"{value:.7g}") if isinstance(value, float) else value
