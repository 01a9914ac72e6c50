"""A run's bundle as it grows. It is valid, and can be resumed, after every case."""

import uuid
from collections.abc import Iterable, Sequence
from datetime import datetime, timezone

from benchsuite_runner import __version__
from benchsuite_runner.errors import InputError
from benchsuite_runner.hardware.identity import configuration_id
from benchsuite_runner.manager.environment import recorded_environment
from benchsuite_runner.manager.local_machine import LocalMachine, PlannedCase
from benchsuite_runner.manager.supervisor import Outcome
from benchsuite_runner.options import RunOptions
from benchsuite_runner.privacy import reason_for_bundle
from benchsuite_runner.schema.bundle import FORMAT_VERSION, Bundle, Plan
from benchsuite_runner.schema.case import RETRIED_STATUSES, Case, Round
from benchsuite_runner.stats.stopping import disturbed, needs_round
from benchsuite_runner.stats.throttling import RoundSpeed, rounds_before_throttling
from benchsuite_runner.suite import SUITE_VERSION
from benchsuite_runner.suite.profiles import PROFILES
from benchsuite_runner.suite.workloads import CUSTOM_PREFIX, WORKLOADS

# A device that keeps slowing down gets at most this many times the planned rounds in addition.
_MOST_EXTRA_ROUNDS = 3


class Recorder:
    def __init__(self, bundle: Bundle, planned: Sequence[PlannedCase]) -> None:
        assert bundle.plan
        self.bundle, self.plan, self._planned = bundle, bundle.plan, planned
        stored = {case.identity(): case for case in bundle.cases}
        self._cases = {p: stored[p.key.identity()] for p in planned if p.key.identity() in stored}
        self._retried = {p for p, case in self._cases.items() if case.status in RETRIED_STATUSES}
        self._early = {device: self._early_rounds(device) for device in {*map(_device, planned)}}
        for case in self.pending():
            if case.obstacle:
                self.add(Outcome(case, "unsupported", case.obstacle))

    def step_seconds(self, case: PlannedCase) -> list[float]:
        """Of the rounds since its device last slowed down."""
        rounds = self._cases[case].rounds if case in self._cases else []
        return [one.step_seconds for one in rounds[self._early[_device(case)] :]]

    @property
    def is_throttling(self) -> bool:
        return any(self._early.values())

    def wanted_rounds(self, case: PlannedCase) -> tuple[int, int]:
        """The least and the most. Between them, rounds go on until the interval is tight."""
        profile, plan = PROFILES.get(self.plan.profile), self.plan
        if profile is None or profile.short_round_seconds is None:
            return plan.rounds, plan.max_rounds
        rounds = self._cases[case].rounds if case in self._cases else []
        shortest = min((one.total_seconds for one in rounds), default=0)
        count = plan.max_rounds if shortest < profile.short_round_seconds else plan.rounds
        return count, count

    def pending(self) -> list[PlannedCase]:
        """The cases that need another round. One that failed is tried again only on a resume."""
        failed = {p for p, case in self._cases.items() if case.status != "ok"} - self._retried
        return [
            case
            for case in self._planned
            if case not in failed
            and needs_round(self.step_seconds(case), *self.wanted_rounds(case))
        ]

    def add(self, outcome: Outcome) -> None:
        self._retried.discard(outcome.case)
        self._cases[outcome.case] = self._with(outcome)
        device = _device(outcome.case)
        self._early[device] = self._early_rounds(device)
        for planned in self._cases:
            if _device(planned) == device:
                self._mark_rounds(planned)
        self.bundle.cases = [self._cases[case] for case in self._planned if case in self._cases]
        self.bundle.complete = not self.pending()

    def so_far(self, begun: Iterable[Outcome]) -> Bundle:
        """The bundle, with the first blocks of the cases that have not ended a round yet."""
        first = [self._with(outcome) for outcome in begun if outcome.case not in self._cases]
        return self.bundle.model_copy(update={"cases": [*self.bundle.cases, *first]})

    def _with(self, outcome: Outcome) -> Case:
        planned, earlier = outcome.case, self._cases.get(outcome.case)
        settings = outcome.settings | recorded_environment()
        return Case(
            **planned.key.model_dump(),
            workload_digest=planned.digest,
            gpu_model=planned.gpu_model,
            status=outcome.status,
            reason=outcome.reason and reason_for_bundle(outcome.reason),
            steps_per_epoch=planned.workload.steps_per_epoch(planned.key.batch_size),
            settings=earlier.settings if earlier and earlier.rounds else settings,
            rounds=[*(earlier.rounds if earlier else []), *filter(None, [outcome.round])],
        )

    def _early_rounds(self, device: tuple[str | None, int]) -> int:
        cases = [
            [_speed(one) for one in case.rounds]
            for planned, case in self._cases.items()
            if _device(planned) == device and case.status == "ok"
        ]
        is_shared = device[0] == "cpu" and self.bundle.fingerprint.platform.has_other_guests
        most = _MOST_EXTRA_ROUNDS * self.plan.max_rounds
        return min(rounds_before_throttling(cases, is_shared), most)

    def _mark_rounds(self, planned: PlannedCase) -> None:
        """Early rounds stop counting only when enough later ones have confirmed the slowdown."""
        rounds, early = self._cases[planned].rounds, self._early[_device(planned)]
        early = min(early, max(len(rounds) - self.wanted_rounds(planned)[0], 0))
        marks = [False] * early + disturbed([one.step_seconds for one in rounds[early:]])
        for number, (one, is_disturbed) in enumerate(zip(rounds, marks, strict=True)):
            one.before_throttling, one.disturbed = True if number < early else None, is_disturbed


def _device(case: PlannedCase) -> tuple[str | None, int]:
    return case.key.device, case.key.device_index


def _speed(one: Round) -> RoundSpeed:
    if (seen := one.conditions) is None:
        return RoundSpeed(one.step_seconds)
    mhz = seen.gpus[0].mhz if seen.gpus else seen.cpu_mhz
    return RoundSpeed(one.step_seconds, mhz, seen.competing_load)


def start_run(
    options: RunOptions,
    machine: LocalMachine,
    cases: Sequence[PlannedCase],
    host_id: str | None = None,
) -> Recorder:
    profile = PROFILES[options.profile]
    bundle = Bundle(
        format_version=FORMAT_VERSION,
        suite_version=SUITE_VERSION,
        benchsuite_version=__version__,
        origin="measured",
        run_id=uuid.uuid4().hex,
        host_id=host_id,
        label=options.label,
        started_at=datetime.now(timezone.utc).replace(microsecond=0),
        complete=False,
        fingerprint=machine.fingerprint,
        plan=Plan(
            profile=profile.name,
            rounds=options.rounds or profile.rounds,
            max_rounds=options.rounds or profile.max_rounds,
            cases=[case.key for case in cases],
        ),
        cases=[],
    )
    return Recorder(bundle, cases)


def resume_run(bundle: Bundle, machine: LocalMachine) -> Recorder:
    """Rounds from another machine, other software, settings or work must not be mixed in."""
    assert bundle.plan
    then, now = bundle.fingerprint, machine.fingerprint

    def require(unchanged: object, what: str) -> None:
        if not unchanged:
            raise InputError(f"that run cannot be resumed, because {what} changed; start a new run")

    require(configuration_id(then) == configuration_id(now), "the hardware or the usable CPUs")
    require(then.software.image == now.software.image, "the image")
    require(then.driver_version == now.driver_version, "the GPU driver")
    for name, software in then.software.frameworks.items():
        current = now.software.frameworks.get(name)
        same_version = current and current.version == software.version
        require(same_version, f"the version of {name} ({software.version} then)")
    user_model = machine.user_model and machine.user_model.name
    for key in bundle.plan.cases:
        if key.workload.startswith(CUSTOM_PREFIX) and key.workload != user_model:
            raise InputError(f"that run measures {key.workload}; add the same --model to resume it")
        is_complete = None not in (key.device, key.variant, key.precision, key.threads)
        require(is_complete and key.workload in (*WORKLOADS, user_model), key.workload)
        require(key.framework in then.software.frameworks, f"the version of {key.framework}")
    planned = {key.identity(): machine.resolve(key) for key in bundle.plan.cases}
    for case in bundle.cases:
        found = planned.get(case.identity())
        same = found and found.digest == case.workload_digest
        require(same, f"the definition of {case.workload}")
        variables = {name: value for name, value in case.settings.items() if name.isupper()}
        changed = {name for name, _ in variables.items() ^ recorded_environment().items()}
        require(not (case.rounds and changed), ", ".join(sorted(changed)))
    return Recorder(bundle, list(planned.values()))
