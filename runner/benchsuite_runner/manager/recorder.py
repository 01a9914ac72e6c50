"""A run's bundle as it grows: a valid, resumable one after every case."""

import uuid
from datetime import datetime, timezone

from benchsuite_runner import __version__
from benchsuite_runner.errors import InputError
from benchsuite_runner.hardware.identity import configuration_id
from benchsuite_runner.manager.environment import recorded_environment
from benchsuite_runner.manager.plan import Machine, plan_cases
from benchsuite_runner.manager.privacy import scrub
from benchsuite_runner.manager.supervisor import Outcome
from benchsuite_runner.options import Request
from benchsuite_runner.schema.bundle import FORMAT_VERSION, Bundle, Plan
from benchsuite_runner.schema.case import Case, CaseKey
from benchsuite_runner.stats.stopping import disturbed, needs_round
from benchsuite_runner.suite import SUITE_VERSION
from benchsuite_runner.suite.profiles import PROFILES


def new_bundle(request: Request, machine: Machine, host_id: str | None) -> Bundle:
    profile = PROFILES[request.profile]
    return Bundle(
        format_version=FORMAT_VERSION,
        suite_version=SUITE_VERSION,
        benchsuite_version=__version__,
        origin="measured",
        run_id=uuid.uuid4().hex,
        host_id=host_id,
        label=request.label,
        started_at=datetime.now(timezone.utc).replace(microsecond=0),
        complete=False,
        fingerprint=machine.fingerprint,
        plan=Plan(
            profile=profile.name,
            rounds=request.rounds or profile.rounds,
            max_rounds=request.rounds or profile.max_rounds,
            cases=plan_cases(request, machine),
        ),
        cases=[],
    )


def check_resumable(bundle: Bundle, machine: Machine) -> None:
    """Rounds from another machine, other software or other work must not be mixed in."""
    then, now = bundle.fingerprint, machine.fingerprint
    differences = []
    if configuration_id(then) != configuration_id(now):
        differences.append("the hardware or the usable CPUs")
    if then.software.image != now.software.image:
        differences.append("the image")
    if then.driver_version != now.driver_version:
        differences.append("the GPU driver")
    for name, software in then.software.frameworks.items():
        current = now.software.frameworks.get(name)
        if current is None or current.version != software.version:
            differences.append(f"the version of {name} ({software.version} then)")
    for key in bundle.plan.cases if bundle.plan else []:
        named = (key.framework, key.device, key.variant, key.precision, key.threads)
        if None in named or machine.digest(key) is None:
            differences.append(f"{key.workload} (for your own model, give --model again)")
        elif key.framework not in then.software.frameworks:
            differences.append(f"the version of {key.framework}")
    differences += [
        f"the definition of {case.workload}"
        for case in bundle.cases
        if case.workload_digest != machine.digest(case)
    ]
    if differences:
        raise InputError(
            f"that run cannot be resumed, because {differences[0]} changed; start a new run"
        )


class Record:
    def __init__(self, bundle: Bundle, machine: Machine) -> None:
        assert bundle.plan
        self.bundle, self.plan, self._machine = bundle, bundle.plan, machine
        self._cases = {case.identity(): case for case in bundle.cases}
        for key in self.pending():
            if obstacle := machine.obstacle(key):
                self.add(Outcome(key, "unsupported", obstacle))

    def figures(self, key: CaseKey) -> list[float]:
        case = self._cases.get(key.identity())
        return [one.step_seconds for one in case.rounds] if case else []

    def pending(self) -> list[CaseKey]:
        """The cases that need another round. A case that failed is not tried again."""
        failed = {identity for identity, case in self._cases.items() if case.status != "ok"}
        return [
            key
            for key in self.plan.cases
            if key.identity() not in failed
            and needs_round(self.figures(key), self.plan.rounds, self.plan.max_rounds)
        ]

    def add(self, outcome: Outcome) -> None:
        key = outcome.key
        earlier = self._cases.get(key.identity())
        rounds = [*(earlier.rounds if earlier else []), *filter(None, [outcome.round])]
        for one, mark in zip(rounds, disturbed([r.step_seconds for r in rounds]), strict=True):
            one.disturbed = mark
        self._cases[key.identity()] = Case.model_validate(
            {
                **key.model_dump(),
                "workload_digest": self._machine.digest(key),
                "gpu_model": self._machine.gpu_model(key),
                "status": outcome.status,
                "reason": outcome.reason and scrub(outcome.reason),
                "steps_per_epoch": self._machine.workload(key.workload).steps_per_epoch(
                    key.batch_size
                ),
                "settings": earlier.settings
                if earlier
                else outcome.settings | recorded_environment(),
                "rounds": rounds,
            }
        )
        planned = (self._cases.get(key.identity()) for key in self.plan.cases)
        self.bundle.cases = [case for case in planned if case]
        self.bundle.complete = not self.pending()
