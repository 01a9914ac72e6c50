"""Has a worker profile a model."""

import dataclasses
import random
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Literal, TypeVar

from benchsuite_runner.errors import InputError
from benchsuite_runner.manager.local_machine import LocalMachine, PlannedCase, inspect_machine
from benchsuite_runner.manager.plan import check_frameworks, plan_cases
from benchsuite_runner.manager.tasks import worker_setup
from benchsuite_runner.manager.user_model import user_workload
from benchsuite_runner.manager.worker_process import Worker, events_of
from benchsuite_runner.options import RunOptions
from benchsuite_runner.protocol import (
    DEFAULT_TIMING,
    CaseSpec,
    CountTask,
    Event,
    Failed,
    ModelChanges,
    ModelCount,
    ModelProfile,
    ProfileTask,
    Progress,
    TrialsTimed,
)
from benchsuite_runner.schema.case import CaseKey
from benchsuite_runner.suite.workloads import Workload

TIMEOUT_SECONDS = 300.0
LOAD_SECONDS = 45.0
TRIAL_ROUNDS = 3

Wanted = TypeVar("Wanted", bound=Event)


def result_of(
    worker: Worker, kind: type[Wanted], name: str, timeout_after: Callable[[Event | None], float]
) -> Wanted:
    """The worker's one result. `name` is the model's, for the error."""
    with worker:
        previous = None
        for event in events_of([worker], timeout_after):
            if isinstance(event, kind):
                return event
            if isinstance(event, Failed):
                break
            previous = event
    assert isinstance(event, Failed)
    if event.missing == "torch":
        raise InputError(f"{name} needs PyTorch; `make install` or `pip install torch` adds it")
    if event.status != "timeout":
        raise InputError(f"{name}: {event.reason}")
    doing = " while loading" if previous == Progress("ready") else ""
    raise InputError(f"{name}: {event.reason}{doing}; it may hang, or need a longer --timeout")


@dataclasses.dataclass
class ModelProfiler:
    scratch: Path
    timeout_seconds: float | None = None

    def describe(self, case: PlannedCase) -> ModelProfile:
        return self._run("describe", case, {}, ModelProfile)

    def sweep(self, case: PlannedCase) -> ModelProfile:
        return self._run("sweep", case, {}, ModelProfile)

    def trials(
        self, case: PlannedCase, trials: Mapping[str, ModelChanges], progress: Callable[[str], None]
    ) -> tuple[dict[str, list[float]], dict[str, str]]:
        """Each trial's seconds a step in every round, and why any failed."""
        seconds: dict[str, list[float]] = {name: [] for name in trials}
        failures: dict[str, str] = {}
        for number in range(TRIAL_ROUNDS):
            progress(f"Trying remedies, round {number + 1} of {TRIAL_ROUNDS}.")
            order = [(name, changes) for name, changes in trials.items() if name not in failures]
            random.Random(number).shuffle(order)
            result = self._run("trials", case, dict(order), TrialsTimed)
            failures |= result.failures
            for name, took in result.seconds.items():
                seconds[name].append(took)
        return {name: each for name, each in seconds.items() if name not in failures}, failures

    def _run(
        self,
        kind: Literal["describe", "sweep", "trials"],
        case: PlannedCase,
        trials: dict[str, ModelChanges],
        result: type[Wanted],
    ) -> Wanted:
        (placement,), environment = worker_setup(case, self.scratch, "user")
        task = ProfileTask(
            task=kind,
            framework=case.framework,
            placement=placement,
            case=case.spec(),
            trials=trials,
        )
        worker, name = Worker(task, environment, self.scratch), _name_of(case.workload)
        return result_of(worker, result, name, self._timeout_after)

    def _timeout_after(self, event: Event | None) -> float:
        if event is None:
            return max(self.timeout_seconds or 0, TIMEOUT_SECONDS)
        is_loading = event == Progress("ready")
        return self.timeout_seconds or (LOAD_SECONDS if is_loading else TIMEOUT_SECONDS)


def count_model(
    workload: Workload, options: RunOptions, devices: Iterable[str], scratch: Path
) -> ModelCount:
    """For PyTorch. No device is looked for or used, and the model need not fit here."""
    case = CaseSpec(
        workload=workload.definition(),
        recipe={},
        precision=options.precisions[0] if options.precisions else "fp32",
        batch_size=max(options.batch_sizes or workload.batch_sizes[:1], default=0),
        reference=[],
        tolerance=0,
        cache_bytes=0,
        memory_bytes=0,
        xla=False,
        timing=DEFAULT_TIMING,
    )
    task = CountTask(task="count", framework="torch", case=case, devices=sorted(set(devices)))
    worker, seconds = Worker(task, {}, scratch), options.timeout_seconds or TIMEOUT_SECONDS
    return result_of(worker, ModelCount, _name_of(workload), lambda _: seconds)


def _name_of(workload: Workload) -> str:
    if named := workload.options.get("named"):
        return f"{named['library']}:{named['name']}"
    return Path(workload.options.get("file", workload.name)).name


def _check_fits_here(machine: LocalMachine, options: RunOptions, scratch: Path) -> None:
    """Before the weights are made, which could fill the machine's memory."""
    assert machine.user_model
    cases = plan_cases(dataclasses.replace(options, workloads=()), machine)
    counted = count_model(machine.user_model, options, [c.key.device or "" for c in cases], scratch)

    def needed(case: PlannedCase) -> float:
        return counted.steps[case.key.device or ""].peak_at(case.key.batch_size or 1)

    if all(needed(case) > (case.accelerator_bytes or case.memory_bytes) for case in cases):
        gib = min(map(needed, cases)) / 2**30
        raise InputError(
            f"{_name_of(machine.user_model)} needs about {gib:.1f} GiB, more than this machine "
            "has; `benchsuite predict --on NAME` answers without running it"
        )


def inspect_with_model(
    options: RunOptions, scratch: Path
) -> tuple[LocalMachine, ModelProfile | None]:
    """Loads any `--model` once, to learn its batch size and to refuse a broken one early."""
    if options.model is None:
        return inspect_machine(options.frameworks, scratch), None
    workload = user_workload(options)
    framework = workload.options["framework"]
    machine = inspect_machine(options.frameworks if options.workloads else [framework], scratch)
    check_frameworks([framework], machine.frameworks)
    machine.user_model = workload
    if "named" in workload.options:
        _check_fits_here(machine, options, scratch)
        return machine, None
    key = CaseKey(
        workload=workload.name, framework=framework, device="cpu", variant="stock", threads=1
    )
    profile = ModelProfiler(scratch, options.timeout_seconds).describe(machine.resolve(key))
    machine.user_model = dataclasses.replace(
        workload, batch_sizes=(profile.batch_size,), epoch_samples=profile.epoch_samples
    )
    return machine, profile
