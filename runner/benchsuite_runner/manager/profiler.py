"""Has a worker study a model or watch a script, and returns its evidence."""

import dataclasses
import random
import re
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from benchsuite_runner.errors import InputError
from benchsuite_runner.manager.doctor_probes import as_the_user_has_it
from benchsuite_runner.manager.plan import Machine
from benchsuite_runner.manager.tasks import jobs_for
from benchsuite_runner.manager.worker_process import Worker
from benchsuite_runner.schema.case import CaseKey
from benchsuite_runner.schema.evidence import ModelProfile, ScriptTrace
from benchsuite_runner.suite.workloads import Workload

TIMEOUT_SECONDS = 300.0
LOAD_SECONDS = 45.0
TRIAL_ROUNDS = 3
_SWEEP = (1, 2, 8, 32, 128, 512, 2048)
_CLOCKS = re.compile(rb"\b(time\.time|perf_counter|default_timer)\(")


def _result(worker: Worker, name: str, allowed: Mapping[str, float]) -> dict[str, Any]:
    """`allowed` gives the seconds of silence that may follow each event."""
    latest, since = "", time.monotonic()
    while True:
        ended = worker.ended.wait(0.1)
        for event in worker.new_events():
            latest, since = event.pop("event"), time.monotonic()
            if latest == "result":
                return event
            if latest in ("failed", "broken"):
                raise InputError(f"{name}: {event['reason']}")
        if ended:
            raise InputError(f"{name}: {worker.cause_of_death()[1]}")
        if time.monotonic() - since > (limit := allowed.get(latest, allowed[""])):
            doing = "did not load" if latest == "ready" else "gave no result"
            worker.give_up(f"{name} {doing} in {limit:g} s")
            raise InputError(
                f"{name} {doing} in {limit:g} s; it may hang, or need a longer --timeout"
            )


@dataclasses.dataclass
class ModelProfiler:
    machine: Machine
    scratch: Path
    timeout_seconds: float | None = None

    def describe(self, key: CaseKey) -> ModelProfile:
        return ModelProfile(**self._where(key), **self._ask(key, "describe"))

    def survey(self, key: CaseKey) -> ModelProfile:
        return ModelProfile(**self._where(key), **self._ask(key, "survey", batch_sizes=_SWEEP))

    def trials(
        self, key: CaseKey, changes: Mapping[str, Any], progress: Callable[[str], None]
    ) -> tuple[dict[str, list[float]], dict[str, str]]:
        """Each trial's seconds a step in every round, and why any failed."""
        seconds: dict[str, list[float]] = {name: [] for name in changes}
        failures: dict[str, str] = {}
        for number in range(TRIAL_ROUNDS):
            progress(f"Trying remedies, round {number + 1} of {TRIAL_ROUNDS}.")
            order = [(name, change) for name, change in changes.items() if name not in failures]
            random.Random(number).shuffle(order)
            result = self._ask(key, "trials", trials=order)
            failures |= result["failures"]
            for name, took in result["seconds"].items():
                seconds[name].append(took)
        return {name: each for name, each in seconds.items() if name not in failures}, failures

    def _where(self, key: CaseKey) -> dict[str, Any]:
        return {"framework": key.framework, "device": key.device}

    def _ask(self, key: CaseKey, study: str, **details: Any) -> dict[str, Any]:
        (job,), environment = jobs_for([key], self.machine, self.scratch)
        as_the_user_has_it(job, environment)
        job |= {"task": "study", "study": study, "case": job.pop("cases")[0], **details}
        file = self.machine.workload(key.workload).options.get("file")
        timeout = self.timeout_seconds
        allowed = {"": max(timeout or 0, TIMEOUT_SECONDS), "ready": timeout or LOAD_SECONDS}
        allowed |= dict.fromkeys(("loaded", "progress"), timeout or TIMEOUT_SECONDS)
        with Worker(job, environment, self.scratch) as worker:
            return _result(worker, Path(file).name if file else key.workload, allowed)


def with_user_model(
    machine: Machine, own: Workload, scratch: Path, timeout_seconds: float | None
) -> tuple[Machine, ModelProfile]:
    """Loads the model once, to learn its batch size and to refuse a broken one early."""
    machine = dataclasses.replace(machine, own=own)
    key = CaseKey(
        workload=own.name,
        framework=own.options["framework"],
        device="cpu",
        variant="stock",
        precision="fp32",
        threads=1,
    )
    seen = ModelProfiler(machine, scratch, timeout_seconds).describe(key)
    own = dataclasses.replace(own, batch_sizes=(seen.batch_size,), epoch_samples=seen.epoch_samples)
    return dataclasses.replace(machine, own=own), seen


def script_source(script: Path) -> bytes:
    try:
        return script.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {script}: {error.strerror}; check the name") from None


def watch_script(
    script: Path, arguments: Sequence[str], framework: str, seconds: float, scratch: Path
) -> ScriptTrace:
    """In the user's own environment and folder, with nothing set for it."""
    source = script_source(script)
    job = {
        "task": "watch",
        "framework": framework,
        "script": str(script.resolve()),
        "arguments": list(arguments),
        "seconds": seconds,
    }
    with Worker(job, {"PYTHONDONTWRITEBYTECODE": "1"}, scratch) as worker:
        watch = ScriptTrace(**_result(worker, script.name, {"": 2 * seconds + 15}))
    watch.reads_a_clock = bool(_CLOCKS.search(source)) and b"synchronize" not in source
    return watch
