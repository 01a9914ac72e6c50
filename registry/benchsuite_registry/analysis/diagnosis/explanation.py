"""The answer for a model or a watched script: its findings and the verdict."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from benchsuite_registry.analysis.changes.proposal import Proposal
from benchsuite_registry.analysis.diagnosis import setup_check
from benchsuite_registry.analysis.diagnosis.advice import in_a_sentence
from benchsuite_registry.analysis.diagnosis.attribution import attribute
from benchsuite_registry.analysis.diagnosis.evidence import FAIR_SHARE, StepEvidence
from benchsuite_registry.analysis.diagnosis.intervals import seconds_of
from benchsuite_registry.analysis.diagnosis.likely_changes import (
    joint_saving,
    likely_changes,
    proposal_of,
    proposals_for,
    with_its_change,
)
from benchsuite_registry.analysis.diagnosis.remedies import RemedyResult
from benchsuite_registry.analysis.diagnosis.rules import candidates_of
from benchsuite_registry.analysis.diagnosis.sources import location
from benchsuite_registry.analysis.diagnosis.unseen import unseen
from benchsuite_registry.analysis.doctor.diagnosis import Diagnosis
from benchsuite_registry.analysis.formatting import count, rate, speedup
from benchsuite_registry.analysis.gpu_trace.gpu_step import GpuStep
from benchsuite_registry.analysis.roofline import Bound
from benchsuite_runner.schema.fingerprint import Fingerprint

_MOSTLY_ARITHMETIC, _GPU_IS_THE_LIMIT = 0.75, 0.6
# The hardware is not the limit while a change is likely to make a step this much faster.
_WORTH_A_CHANGE = 1.1
_KERNEL_NOTES = ("mixed-precision", "layout-conversions", "unfused-")
_BOUND_OF_A_FAULT: dict[str, Bound] = {
    **dict.fromkeys(("slow-loader", "slow-preprocessing", "slow-epoch-boundary"), "input"),
    **dict.fromkeys(("exposed-communication", "straggler"), "communication"),
    "needless-gradient-sync": "communication",
    "slow-upload": "transfer",
    **dict.fromkeys(("padding", "double-precision", "deterministic-algorithms"), "compute"),
}
# These change what is computed, or fix a call that the code may not make, so they are no fault.
_TRADE_OFFS = ("lower-precision", "larger-batch", "tf-function")


@dataclass
class Explanation:
    """`doctor` is a full set-up check, if there is one. `others` is a model on other devices.

    `changes` are those that `fix` would try and that are likely to gain something.
    """

    name: str
    evidence: StepEvidence
    # None for a profiler's trace.
    machine: Fingerprint | None
    doctor: Diagnosis | None = None
    others: Sequence[StepEvidence] = ()
    # For each remedy that could not be tried, why.
    untried: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        found = attribute(self.evidence, candidates_of(self.evidence))
        self._problems: list[str] = []
        self.changes: list[Proposal] = []
        try:
            proposals = proposals_for(self.evidence)
            found = [
                (with_its_change(f, proposal_of(f, proposals), self.evidence), severity)
                for f, severity in found
            ]
            self.changes = likely_changes(proposals, self.evidence)
        except Exception as error:  # Code that no change expects must not cost the whole report.
            self._problems = [f"Changes to try: reading the code failed ({error!r:.200})."]
        self.findings = [finding for finding, severity in found if severity != "info"]
        self.notes = [finding for finding, severity in found if severity == "info"]
        self.faults = [finding for finding in self.findings if finding.fault]

    @property
    def bound(self) -> Bound | None:
        """A GPU that computes for half of a step is still bound by what makes it wait."""
        if not (self.evidence.gpu and (seconds := self.evidence.seconds_by_bound)):
            return self.evidence.bound
        if self.faults and self.faults[0].seconds:
            return _BOUND_OF_A_FAULT.get(self.faults[0].code, "overhead")
        if self._arithmetic_share < 0.5:
            return self.evidence.bound
        # A kernel's name tells only roughly what limits it.
        return "memory" if seconds["memory"] > 3 * seconds["compute"] else "compute"

    @property
    def setup(self) -> Diagnosis:
        if self.machine is None:
            return Diagnosis("inconclusive", [], [], ["the machine that made the trace"], [])
        setup = self.doctor or setup_check.brief_diagnosis(self.evidence.facts, self.machine)
        setup = setup_check.with_gpu_check(setup, self.evidence, self.machine)
        if not (busy := setup_check.busy_machine(self.evidence)):
            return setup
        if self.faults or not self.evidence.facts.step_count:
            return dataclasses.replace(setup, notes=[*setup.notes, busy])
        findings = [*setup.findings, dataclasses.replace(busy, fault=True)]
        return dataclasses.replace(setup, verdict="setup", findings=findings)

    @property
    def unseen(self) -> list[str]:
        is_script = self.evidence.is_sampled
        checked = [] if self.doctor else ["The full set-up check: `benchsuite doctor` runs it."]
        return [*self._problems, *unseen(self.evidence), *checked] if is_script else []

    @property
    def leaves_gpu_unused(self) -> bool:
        return bool(self.machine and self.machine.gpus) and self.evidence.facts.device == "cpu"

    @property
    def verdict(self) -> Literal["code", "setup", "hardware", "inconclusive"]:
        if self.setup.verdict == "setup":
            return "setup"
        if self.faults or self._faster_remedies:
            return "code"
        return "inconclusive" if self.could_gain or self._doubt() else "hardware"

    @property
    def could_gain(self) -> bool:
        """Whether the changes together are likely to gain enough to be worth timing."""
        return joint_saving(self.changes) >= 1 - 1 / _WORTH_A_CHANGE

    @property
    def conclusion(self) -> str:
        verdict, evidence = self.verdict, self.evidence
        if verdict == "setup":
            codes = ", ".join(finding.code for finding in self.setup.findings)
            return f"Your setup is a cause ({codes}). Fix that, and run this again."
        is_fault_in_trace = verdict == "code" and not evidence.is_sampled
        if evidence.gpu and (verdict == "hardware" or is_fault_in_trace):
            return self._conclusion_of_a_trace(evidence.gpu)
        if verdict == "code":
            return self._conclusion_of_code()
        if self.could_gain:
            return (
                f"No single fault was found, but {count(len(self.changes), 'change')} may save "
                f"an estimated {joint_saving(self.changes):.0%} of the time after start-up. "
                "`benchsuite fix` times each, and prints a patch with those that are faster."
            )
        if verdict == "inconclusive":
            return f"No fault was found, but the hardware may not be the limit: {self._doubt()}."
        assert evidence.roofline
        return (
            f"The hardware is the limit: {self._arithmetic_share:.0%} of the time after start-up "
            f"is the model's arithmetic, at {min(evidence.efficiency or 0, 1):.0%} of this "
            f"device's measured limits ({rate(evidence.roofline.flops, 'FLOP/s')} and "
            f"{rate(evidence.roofline.bytes_per_second, 'B/s')})."
        )

    def _conclusion_of_code(self) -> str:
        if not self.faults:
            best = self._faster_remedies[0]
            gain = f"was measured to make a step {speedup(best.ratio)} faster"
            return f"The model has no fault, but `{best.remedy.line}` {gain}."
        first, more = self.faults[0], len(self.faults) - 1
        where = f" ({location(first._site)})" if first._site else ""
        cause = f"Your code is the cause. {first.title}{where}"
        if share := first.share_after_start_up:
            whole = "the time after start-up" if self.evidence.is_sampled else "a step"
            cause += f". A fix would save up to {share:.0%} of {whole}"
        return f"{cause}." + (f" The report has {count(more, 'more finding')}." if more else "")

    @property
    def _faster_remedies(self) -> list[RemedyResult]:
        """Those that are certainly faster, by enough to matter. The fastest first."""
        return [
            each
            for each in self._promising_remedies
            if each.ratio.verdict == "faster" or self.evidence.gain(each.remedy.code)
        ]

    @property
    def _promising_remedies(self) -> list[RemedyResult]:
        tried = (each for code, each in self.evidence.tried.items() if code not in _TRADE_OFFS)
        found = [each for each in tried if each.ratio.speedup >= _WORTH_A_CHANGE]
        return sorted(found, key=lambda each: -each.ratio.speedup)

    def _conclusion_of_a_trace(self, gpu: GpuStep) -> str:
        device = "GPU" if gpu.on_gpu else "CPU"
        computes = f"computes for {gpu.seconds_in('arithmetic') / gpu.seconds:.0%} of a step"
        if self.faults:
            title, saves = self.faults[0].title, self.faults[0].saves or 0
            gain = f" A fix would save about {saves:.0%} of the time." if saves else ""
            return f"{title}.{gain} The {device} {computes}."
        if gpu.on_gpu and gpu.profiler_idle_seconds > 0.05 * gpu.seconds:
            computes += f", or about {self._arithmetic_share:.0%} without the profiler"
        gains = [f.title for f in self.findings if f.code.startswith(_KERNEL_NOTES) and f.title]
        notes = f" Its own work could be faster: {in_a_sentence(gains[0])}." if gains else ""
        if not self.evidence.is_sampled:
            notes += " A trace does not show the code; `benchsuite fix` tries changes to it."
        return f"The {device} is the limit: it {computes}, and no fault was found.{notes}"

    def needs_full_check(self, has_settings: bool) -> bool:
        """Whether the arithmetic is slow for a reason that only `doctor` could name.

        `has_settings` says that variables are set that can change a framework's speed.
        """
        if self.doctor or self.verdict != "inconclusive" or self.evidence.roofline is None:
            return False
        if not self._doubt():
            return False
        is_slow = self._arithmetic_share > 0.5 and not self.evidence.has_tiny_operators
        is_suspect = has_settings or self.setup.verdict != "healthy"
        return self.leaves_gpu_unused or (is_slow and is_suspect)

    @cached_property
    def _arithmetic_share(self) -> float:
        if gpu := self.evidence.gpu:
            return gpu.seconds_in("arithmetic") / (gpu.seconds - gpu.profiler_idle_seconds)
        steady = self.evidence.steady
        return self.evidence.steady_share(seconds_of(i for i in steady if i.arithmetic))

    def _doubt(self) -> str | None:
        """Why the hardware is not shown to be the limit."""
        efficiency, facts = self.evidence.efficiency, self.evidence.facts
        # A model's remedies were tried. What a script could gain is judged from its shares.
        is_script = self.evidence.is_sampled
        if facts.ending == "failed":
            return "the script failed"
        if not facts.step_count:
            return "no step was seen"
        for each in self._promising_remedies:
            return f"`{each.remedy.line}` may be faster, at {speedup(each.ratio)}"
        if self.evidence.gpu and self.evidence.gpu.lacks_kernels:
            return "the machine has a GPU, and the trace has none of its kernels"
        if self.evidence.gpu:
            share = self._arithmetic_share
            return (
                None if share >= _GPU_IS_THE_LIMIT else f"only {share:.0%} of a step is arithmetic"
            )
        if is_script and self._arithmetic_share < _MOSTLY_ARITHMETIC:
            return f"only {self._arithmetic_share:.0%} of the time after start-up is arithmetic"
        if efficiency is None:
            return "the model's work could not be set against this device's limits"
        if is_script and efficiency < FAIR_SHARE:
            return f"the model reaches only {efficiency:.0%} of this device's measured limits"
        if is_script and self.leaves_gpu_unused:
            return "this machine has a GPU, and the script ran on the CPU"
        if any(note.code == "too-few-threads" for note in self.notes):
            return "more threads would be faster"
        return (
            "the setup could not be shown to be healthy"
            if self.setup.verdict != "healthy"
            else None
        )
