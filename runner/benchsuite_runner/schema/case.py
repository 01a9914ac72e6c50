"""One case and its raw evidence: measured rounds, or observations that someone reported."""

from __future__ import annotations

import statistics
from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from benchsuite_runner.protocol import Device, Framework, Precision, Status, Variant
from benchsuite_runner.schema.base import Amount, Count, Index, Model, Name, Note, Positive, Seconds

# `run --resume` tries these again.
RETRIED_STATUSES = ("timeout", "error", "oom")
MAX_ROUNDS = 1000
MAX_BLOCKS = 1000
MAX_OBSERVATIONS = 100_000

WorkloadName = Annotated[
    str, Field(pattern=r"^([a-z0-9][a-z0-9-]{0,63}|custom/[^\x00-\x1f\x7f]{1,100})$")
]
Blocks = Annotated[list[tuple[Count, Seconds]], Field(max_length=MAX_BLOCKS)]


class GpuConditions(Model):
    """Means over a round's timed blocks; memory, temperature and the link are their highest."""

    load: Amount | None = None
    memory_mib: Amount | None = None
    watts: Amount | None = None
    mhz: Amount | None = None
    celsius: Amount | None = None
    pcie_generation: Index | None = None
    pcie_width: Index | None = None
    throttle_reasons: Annotated[list[Name], Field(max_length=16)] | None = None


class Conditions(Model):
    """What else was going on during a round's timed blocks. Loads are in CPUs kept busy."""

    cpu_load: Amount | None = None
    other_load: Amount | None = None
    steal: Amount | None = None
    throttled_share: Amount | None = None
    cpu_mhz: Amount | None = None
    cpu_celsius: Amount | None = None
    cpu_watts: Amount | None = None
    power_source: Literal["mains", "battery"] | None = None
    gpus: Annotated[list[GpuConditions], Field(max_length=64)] = []

    @property
    def competing_load(self) -> float:
        """Of other programs, and of other guests of the host."""
        return (self.other_load or 0) + (self.steal or 0)


class Round(Model):
    """One case in one worker. A block is [steps, seconds]."""

    setup_seconds: Amount
    first_step_seconds: Seconds
    cold: bool
    warmup: Blocks
    settled: bool
    blocks: Annotated[Blocks, Field(min_length=1)]
    size: Count | None = Field(None, description="The size that a limit probe chose")
    work: Positive | None = Field(
        None, description="A probe's work in one step, in 1e9 FLOP or 1e9 bytes"
    )
    turn_group: Index | None = Field(
        None, description="The rounds of a run that have the same number took turns, block by block"
    )
    disturbed: bool = False
    before_throttling: Literal[True] | None = Field(
        None, description="The device ran slower from a later round on, so this one does not count"
    )
    peak_memory_mib: Amount | None = None
    tokens_per_step: Count | None = Field(None, description="Read, or else generated")
    first_token_seconds: Seconds | None = None
    conditions: Conditions | None = None

    @property
    def total_seconds(self) -> float:
        timed = sum(seconds for _, seconds in (*self.warmup, *self.blocks))
        return self.setup_seconds + self.first_step_seconds + timed

    @property
    def step_seconds(self) -> float:
        """The round's one figure: its median block, per step (per unit of work for a probe)."""
        per_step = statistics.median([seconds / steps for steps, seconds in self.blocks])
        return per_step / (self.work or 1)


class Observation(Model):
    """A figure from other code. `unknown` is a duration that may be an epoch or a total."""

    kind: Literal["epoch", "mean_epoch", "step", "first_call", "total", "unknown"]
    seconds: Seconds
    resolution_seconds: Positive | None = None
    includes_warmup: bool | None = None
    includes_data_loading: bool | None = None


class CaseKey(Model):
    """What is measured. A reported case leaves out what its source does not state."""

    workload: WorkloadName
    framework: Framework | None = None
    device: Device | None = None
    device_index: Index = 0
    device_count: Count = 1
    variant: Variant | None = None
    precision: Precision | None = None
    batch_size: Count | None = None
    threads: Count | None = None

    def identity(self) -> tuple[Any, ...]:
        """What tells the cases of one bundle apart: the first part of the series key."""
        return tuple(getattr(self, name) for name in CASE_FIELDS)


CASE_FIELDS = tuple(CaseKey.model_fields)


class Case(CaseKey):
    workload_digest: Annotated[str, Field(pattern=r"^[0-9a-f]{16}$")] | None = None
    gpu_model: Name | None = None
    status: Status = "ok"
    reason: Note | None = None
    steps_per_epoch: Count | None = None
    settings: Annotated[dict[Name, Name | bool | Index], Field(max_length=64)] = {}
    rounds: Annotated[list[Round], Field(max_length=MAX_ROUNDS)] = []
    observations: Annotated[list[Observation], Field(max_length=MAX_OBSERVATIONS)] = []
    score: Positive | None = Field(
        None,
        description="A reported figure that is proportional to speed, in its source's own unit",
    )

    @property
    def usable_rounds(self) -> list[Round]:
        """Rounds before a crash or a timeout count. A wrong result invalidates them all."""
        settled = [one for one in self.rounds if not one.before_throttling]
        return [] if self.status == "invalid" else settled

    @property
    def throttling(self) -> float | None:
        """How many times as long a step took once the device had throttled, if it did."""
        if not (self.usable_rounds and self.rounds[0].before_throttling):
            return None
        late = statistics.median(one.step_seconds for one in self.usable_rounds)
        return late / self.rounds[0].step_seconds

    @model_validator(mode="after")
    def _has_evidence(self) -> Case:
        if self.status == "ok" and not (self.rounds or self.observations or self.score):
            raise ValueError("a case whose status is ok needs rounds or observations")
        if self.rounds and self.rounds[-1].before_throttling:
            raise ValueError("the last round cannot be before_throttling")
        if self.status != "ok" and not self.reason:
            raise ValueError(f"a case whose status is {self.status} needs a reason")
        return self
