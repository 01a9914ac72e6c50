"""The answer for a watched script: its budget, its findings and the verdict."""

import dataclasses
import itertools
import statistics
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from benchsuite_registry.analysis.doctor.diagnosis import Diagnosis
from benchsuite_registry.analysis.finding import Finding
from benchsuite_registry.analysis.formatting import rate
from benchsuite_registry.analysis.roofline import Bound
from benchsuite_registry.analysis.script import loop_rules, model_rules, setup_check
from benchsuite_registry.analysis.script.budget import Budget
from benchsuite_registry.analysis.script.cost import Cost, library_of
from benchsuite_registry.analysis.script.intervals import seconds_of
from benchsuite_registry.analysis.script.slow_code import slow_code
from benchsuite_registry.analysis.script.unseen import unseen
from benchsuite_registry.analysis.script.work import StepWork, TimeShare
from benchsuite_runner.schema.fingerprint import Fingerprint
from benchsuite_runner.script_trace import Trace

ScriptRule = Callable[[Budget, StepWork], Cost | None]
ScriptVerdict = Literal["code", "setup", "hardware", "inconclusive"]

# These explain time that would otherwise be reported as a plain slow line.
FIRST_RULES: tuple[ScriptRule, ...] = (
    loop_rules.long_epochs,
    loop_rules.restarted_workers,
    loop_rules.data_parallel_copies,
    loop_rules.predict_per_sample,
    loop_rules.retracing,
    model_rules.debug_switch,
    model_rules.eager_execution,
    model_rules.float_upload,
)
LATER_RULES: tuple[ScriptRule, ...] = (
    model_rules.padding,
    model_rules.emulated_half_precision,
    model_rules.double_precision,
    model_rules.deterministic_algorithms,
    model_rules.denormal_weights,
    model_rules.denormal_optimizer_state,
    model_rules.thread_count,
    loop_rules.background_thread,
    loop_rules.device_synchronization,
    loop_rules.new_shapes,
    model_rules.tiny_operations,
    model_rules.slow_tensor_line,
    model_rules.unexplained_slowness,
    model_rules.recurrent_dropout,
    loop_rules.unvectorized_operators,
    model_rules.memory_bandwidth_limit,
    loop_rules.unsynchronised_timing,
    loop_rules.cold_call,
)
_MOSTLY_ARITHMETIC = 0.75


@dataclass(frozen=True, kw_only=True)
class ScriptFinding(Finding):
    """`share` is of the whole run, as the phases' are. `source` is the text of the line."""

    title: str
    file: str | None
    line: int | None
    source: str | None
    seconds: float
    share: float
    share_after_start_up: float | None


def costs_of(budget: Budget, work: StepWork) -> list[Cost]:
    """Largest first. A large fault can hide a smaller one from its rule, so rules get two turns."""
    found: dict[ScriptRule, Cost] = {}

    def apply(rules: tuple[ScriptRule, ...]) -> None:
        for rule in rules:
            if (rule not in found or found[rule].kind != "fault") and (cost := rule(budget, work)):
                found[rule] = cost

    apply((*FIRST_RULES, model_rules.padding))
    lines = list(slow_code(budget))
    apply((*FIRST_RULES, *LATER_RULES))
    return sorted([*found.values(), *lines], key=lambda cost: (-cost.seconds, cost.kind != "fault"))


@dataclass
class ScriptExplanation:
    """`doctor` is a full set-up check, if there is a recent one."""

    name: str
    trace: Trace
    machine: Fingerprint
    doctor: Diagnosis | None = None
    # Environment variables are set that can change a framework's speed.
    has_settings: bool = False

    def __post_init__(self) -> None:
        self.budget = Budget(self.trace)
        self.work = StepWork(self.budget)
        costs = costs_of(self.budget, self.work)
        self.findings = [cost for cost in costs if cost.kind != "aside"]
        self.asides = [cost for cost in costs if cost.kind == "aside"]
        self.faults = [cost for cost in costs if cost.kind == "fault"]
        self.library = library_of(self.budget)

    @property
    def setup(self) -> Diagnosis:
        diagnosis = self.doctor or setup_check.brief_diagnosis(self.trace, self.machine)
        if busy := setup_check.busy_machine(self.trace, self.machine):
            return dataclasses.replace(diagnosis, notes=[*diagnosis.notes, busy])
        return diagnosis

    @property
    def unseen(self) -> list[str]:
        checked = [] if self.doctor else ["The full set-up check: `benchsuite doctor` runs it."]
        return [*unseen(self.budget, self.work), *checked]

    @property
    def leaves_gpu_unused(self) -> bool:
        return bool(self.machine.gpus) and self.trace.facts.device == "cpu"

    @property
    def verdict(self) -> ScriptVerdict:
        if self.setup.verdict == "setup":
            return "setup"
        if self.faults:
            return "code"
        return "inconclusive" if self._doubt() else "hardware"

    @property
    def conclusion(self) -> str:
        verdict, work = self.verdict, self.work
        if verdict == "setup":
            return "Your setup is a cause. Fix the findings above and rerun."
        if verdict == "code":
            return "Your code is the cause. The changes above would make it faster."
        if verdict == "inconclusive":
            return f"No fault was found, but the hardware may not be the limit: {self._doubt()}."
        assert work.roofline
        return (
            f"The hardware is the limit: {self._arithmetic_share:.0%} of the time after start-up "
            f"is the model's arithmetic, at {min(work.efficiency or 0, 1):.0%} of this device's "
            f"measured limits ({rate(work.roofline.flops, 'FLOP/s')} and "
            f"{rate(work.roofline.bytes_per_second, 'B/s')})."
        )

    @property
    def needs_full_check(self) -> bool:
        """Whether the arithmetic is slow for a reason that only `doctor` could name."""
        if self.doctor or self.verdict != "inconclusive" or self.trace.facts.limits is None:
            return False
        is_busy = setup_check.busy_machine(self.trace, self.machine) is not None
        is_slow = self._arithmetic_share > 0.5 and not (is_busy or self.work.has_tiny_operators)
        is_suspect = self.has_settings or self.setup.verdict != "healthy"
        return self.leaves_gpu_unused or (is_slow and is_suspect)

    @cached_property
    def _arithmetic_share(self) -> float:
        return self.budget.steady_share(seconds_of(i for i in self.budget.steady if i.arithmetic))

    def _doubt(self) -> str | None:
        """Why the hardware is not shown to be the limit."""
        efficiency, facts = self.work.efficiency, self.trace.facts
        if facts.ending == "failed":
            return "the script failed"
        if not facts.step_count:
            return "no step was seen"
        if self._arithmetic_share < _MOSTLY_ARITHMETIC:
            return f"only {self._arithmetic_share:.0%} of the time after start-up is arithmetic"
        if efficiency is None:
            return "the model's work could not be set against this device's limits"
        if efficiency < model_rules.FAIR_SHARE:
            return f"the model reaches only {efficiency:.0%} of this device's measured limits"
        if self.leaves_gpu_unused:
            return "this machine has a GPU, and the script ran on the CPU"
        if any(cost.code == "too-few-threads" for cost in self.asides):
            return "more threads would be faster"
        if setup_check.busy_machine(self.trace, self.machine):
            return "other programs kept the machine busy"
        if self.setup.verdict != "healthy":
            return "the setup could not be shown to be healthy"
        return None

    @cached_property
    def seconds_by_bound(self) -> dict[Bound, float] | None:
        """A mean step. The arithmetic that no fault explains is divided by the roofline."""
        budget, least = self.budget, self.work.least_seconds
        if not budget.step_seconds:
            return None
        steps = budget.steady_steps
        waiting = seconds_of(i for i in budget.during_steps if i.activity == "data") / steps
        computing = seconds_of(i for i in budget.during_steps if i.arithmetic) / steps
        is_eager = any(cost.code == "eager-execution" for cost in self.faults)
        if self.work.has_tiny_operators or is_eager:
            computing = min(computing, sum(least) if least else self.work.kernel_seconds)
        transfer = min(budget.facts.float_upload_seconds, budget.step_seconds - waiting)
        memory = computing * least[1] / sum(least) if least and sum(least) else 0.0
        return {
            "overhead": max(budget.step_seconds - waiting - computing - transfer, 0.0),
            "compute": computing - memory,
            "memory": memory,
            "transfer": transfer,
            "input": waiting,
        }

    @property
    def bound(self) -> Bound | None:
        seconds = self.seconds_by_bound
        return max(seconds, key=seconds.__getitem__) if seconds else None

    def to_json(self) -> dict[str, Any]:
        budget, facts = self.budget, self.trace.facts
        tried = model_rules.anomaly_trial(budget)
        ratio_keys = ("speedup", "low", "high", "verdict")
        return {
            "name": self.name,
            "framework": facts.framework,
            "bound": self.bound,
            "verdict": self.verdict,
            "conclusion": self.conclusion,
            "phases": [
                {"name": phase, "seconds": seconds, "share": budget.share(seconds)}
                for phase, seconds in budget.phases.items()
            ],
            "findings": [self.as_finding(cost).to_json() for cost in self.findings],
            "notes": [self.as_finding(cost).to_json() for cost in self.asides],
            "unseen": self.unseen,
            "operators": self._shares_json(self.work.top_operators()),
            "modules": self._shares_json(self.work.top_modules()),
            "remedies": [
                {"code": each.remedy.code, "line": each.remedy.line}
                | {key: getattr(each.ratio, key) for key in ratio_keys}
                for each in filter(None, [tried])
            ],
            "untried": {},
            "devices": [self._device_json()],
            "accelerator": None,
            "script": self._script_json(),
            "doctor": self.setup.to_json(),
        }

    def as_finding(self, cost: Cost) -> ScriptFinding:
        budget, is_fault = self.budget, cost.kind == "fault"
        share = budget.share(cost.seconds)
        return ScriptFinding(
            cost.code,
            cost.evidence,
            cost.fix,
            fault=is_fault,
            saves=share if is_fault and share else None,
            title=cost.title,
            file=cost.site.file if cost.site else None,
            line=cost.site.line if cost.site else None,
            source=budget.sources.text(cost.site) if cost.site else None,
            seconds=cost.seconds,
            share=share,
            share_after_start_up=None
            if cost.during_start_up
            else budget.steady_share(cost.seconds),
        )

    def _shares_json(self, shares: list[TimeShare]) -> list[dict[str, Any]]:
        return [vars(each) | {"share": self.budget.share(each.seconds)} for each in shares]

    @property
    def _first_step_seconds(self) -> float | None:
        began, steps = self.trace.facts.work_began, self.trace.steps
        return max(steps[0].time - began, 0.0) if began and steps else None

    def _device_json(self) -> dict[str, Any]:
        counted, seconds = self.work.counted, self.seconds_by_bound
        return {
            "device": self.trace.facts.device,
            "first_step_seconds": self._first_step_seconds,
            "step_seconds": seconds and sum(seconds.values()) - seconds["input"],
            "flop": sum(operation[0] for operation in counted) if counted else None,
            "bytes": sum(operation[1] for operation in counted) if counted else None,
            "operations": len(counted) or None,
            "bound": self.bound,
            "seconds": seconds,
            "roofline": self.work.roofline and vars(self.work.roofline),
            "efficiency": self.work.efficiency,
            "sweep": [],
        }

    def _script_json(self) -> dict[str, Any]:
        facts, budget = self.trace.facts, self.budget
        timed = [(b, b.time - a.time) for a, b in itertools.pairwise(self.trace.steps)]
        usual = statistics.median([took for s, took in timed if not s.starts_epoch] or [0.0])
        return {
            "steps": facts.step_count,
            "start_up_seconds": max(budget.phases["start_up"] - (self._first_step_seconds or 0), 0),
            "first_step_seconds": self._first_step_seconds,
            "boundary_seconds": [max(took - usual, 0) for s, took in timed if s.starts_epoch],
            "step_seconds": budget.step_seconds,
            "total_seconds": budget.total_seconds,
            "backward_passes": facts.backward_count,
            "library": self.library,
            "python": facts.python,
            "ending": facts.ending,
            "error": facts.failure and facts.failure.message,
        }
