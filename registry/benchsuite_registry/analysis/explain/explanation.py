"""`explain`'s answer: what bounds a step, what would help, and the likely cause."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from benchsuite_registry.analysis import formatting
from benchsuite_registry.analysis.doctor.diagnosis import Diagnosis
from benchsuite_registry.analysis.explain import devices, model_rules
from benchsuite_registry.analysis.explain.model_rules import ProfileContext
from benchsuite_registry.analysis.explain.remedies import RemedyResult
from benchsuite_registry.analysis.finding import Finding
from benchsuite_registry.analysis.roofline import Bound, Roofline, breakdown
from benchsuite_runner.protocol import ModelProfile

RULES: tuple[Callable[[ProfileContext], Finding | None], ...] = (
    model_rules.debug_switch,
    model_rules.recurrent_dropout,
    model_rules.denormal_weights,
    model_rules.emulated_half_precision,
    model_rules.slow_loader,
    model_rules.float_upload,
    model_rules.tiny_operations,
    model_rules.cold_call,
    model_rules.unsynchronised_timing,
    model_rules.memory_bandwidth_limit,
)
# These change what is computed, or fix a call that the code may not make, so they are no fault.
_TRADE_OFFS = ("lower-precision", "larger-batch", "tf-function")
BOUNDS: dict[Bound, str] = {
    "overhead": "overhead: starting operations takes longer than doing them",
    "compute": "compute: the time goes into arithmetic",
    "memory": "memory: the time goes into moving data, with little arithmetic on it",
    "transfer": "transfer: the time goes into copying the batch to the device",
    "input": "input: the model waits for its data",
}


@dataclass
class Explanation:
    """`context` is of the device that is used by default, and `others` of the rest."""

    name: str
    context: ProfileContext
    doctor: Diagnosis
    others: Sequence[ProfileContext] = ()
    untried: dict[str, str] = field(default_factory=dict)

    @property
    def bound(self) -> Bound | None:
        return self.context.breakdown.bound if self.context.breakdown else None

    @property
    def findings(self) -> list[Finding]:
        """Faults first, by the time that they cost."""
        found = [finding for rule in RULES if (finding := rule(self.context))]
        if not any(f.fault for f in found) and (
            last_resort := model_rules.unexplained_slowness(self.context)
        ):
            found.append(last_resort)
        return sorted(found, key=lambda finding: (not finding.fault, -(finding.saves or 0)))

    @property
    def verdict(self) -> Literal["code", "setup", "hardware", "inconclusive"]:
        if self.doctor.verdict == "setup":
            return "setup"
        helps = any(
            self.context.gain(name) for name in self.context.tried if name not in _TRADE_OFFS
        )
        if helps or any(finding.fault for finding in self.findings):
            return "code"
        return "hardware" if self.doctor.verdict == "healthy" and self.bound else "inconclusive"

    def against_the_cpu(self) -> dict[str, int | None] | None:
        fast = self.context.profile
        cpu = next((other.profile for other in self.others if other.profile.device == "cpu"), None)
        if cpu is None or fast.device == "cpu":
            return None
        calls = [(profile.first_step_seconds, profile.step_seconds) for profile in (cpu, fast)]
        return {
            "wins_from_batch_size": devices.crossover(cpu.sweep, fast.sweep),
            "pays_back_after_calls": devices.payback_calls(*calls),
        }

    def to_json(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "framework": self.context.profile.framework,
            "bound": self.bound,
            "verdict": self.verdict,
            "findings": [finding.to_json() for finding in self.findings],
            "remedies": [
                {"code": name, "line": tried.remedy.line, **_ratio_json(tried)}
                for name, tried in self.context.tried.items()
            ],
            "untried": self.untried,
            "devices": [_device_json(context) for context in (self.context, *self.others)],
            "accelerator": self.against_the_cpu(),
            "script": None,
            "doctor": self.doctor.to_json(),
        }


def _ratio_json(tried: RemedyResult) -> dict[str, Any]:
    return {key: getattr(tried.ratio, key) for key in ("speedup", "low", "high", "verdict")}


def _device_json(context: ProfileContext) -> dict[str, Any]:
    profile, split = context.profile, context.breakdown
    counted = {
        "flop": sum(operation[0] for operation in profile.operations),
        "bytes": sum(operation[1] for operation in profile.operations),
        "operations": len(profile.operations),
    }
    return {
        **{key: getattr(profile, key) for key in ("device", "first_step_seconds", "step_seconds")},
        **(counted if profile.operations else dict.fromkeys(counted)),
        "bound": split and split.bound,
        "seconds": split and split.seconds,
        "roofline": context.roofline and vars(context.roofline),
        "sweep": [{"batch_size": size, "step_seconds": took} for size, took in profile.sweep],
    }


def model_context(profile: ModelProfile, roofline: Roofline | None) -> ProfileContext:
    return ProfileContext(profile, breakdown(profile, roofline) if roofline else None, roofline)


def verdict_text(explanation: Explanation) -> str:
    return {
        "setup": "Your setup is the cause. Fix the findings above and rerun.",
        "code": "Your code is the cause. The changes above would make it faster.",
        "hardware": "The hardware is the limit: no fault was found in the setup or the code.",
        "inconclusive": (
            "No fault was found, but too little was measured to say that the hardware is the limit."
        ),
    }[explanation.verdict]


def accelerator_lines(explanation: Explanation) -> list[str]:
    if (found := explanation.against_the_cpu()) is None:
        return []
    size, calls = found["wins_from_batch_size"], found["pays_back_after_calls"]
    return [
        f"The GPU wins from batch {size}."
        if size
        else "The CPU wins at the largest batch that both ran.",
        f"At this batch size the GPU is ahead after {formatting.count(calls, 'call')}."
        if calls
        else "At this batch size the CPU stays ahead however many calls there are.",
    ]
