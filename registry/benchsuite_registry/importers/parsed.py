"""What a format's parser can find in a paste."""

from dataclasses import dataclass, field
from typing import Any, Literal

from benchsuite_runner.protocol import Framework
from benchsuite_runner.schema.fingerprint import Fingerprint

Phase = Literal["train", "eval"]
DurationKind = Literal["mean_epoch", "total", "unknown"]


@dataclass(slots=True)
class Hardware:
    """`listing` is true of a tool that lists all of a machine's CPUs or GPUs."""

    form: str
    first: int
    last: int
    fingerprint: Fingerprint
    listing: bool = True


@dataclass(slots=True)
class Pass:
    """One finished pass over the data. One that is `cut_short` did not see all of it."""

    line: int
    phase: Phase
    seconds: float
    resolution: float = 1.0
    epoch: int | None = None
    steps: int | None = None
    samples: int | None = None
    framework: Framework | None = None
    cut_short: bool = False
    with_validation: bool = False


@dataclass(slots=True)
class Duration:
    """A time with a label. Equal labels in one paste are taken to mean the same thing."""

    line: int
    phase: Phase
    seconds: float
    resolution: float | None
    kind: DurationKind
    label: str


@dataclass(slots=True)
class Doubt:
    line: int
    text: str


@dataclass(slots=True)
class Timing:
    """One log's training or evaluation. `stated` holds case fields that the source gave."""

    phase: Phase
    passes: list[Pass] = field(default_factory=list)
    durations: list[Duration] = field(default_factory=list)
    stated: dict[str, Any] = field(default_factory=dict)

    @property
    def lines(self) -> list[int]:
        return sorted({*(one.line for one in self.passes), *(one.line for one in self.durations)})

    @property
    def steps(self) -> int | None:
        return self.stated.get("steps_per_epoch") or (self.passes[0].steps if self.passes else None)

    def duration(self, kind: DurationKind) -> float | None:
        return next((one.seconds for one in self.durations if one.kind == kind), None)


@dataclass(slots=True)
class Record:
    """One machine and its timings."""

    fingerprint: Fingerprint = field(default_factory=Fingerprint)
    hardware: list[Hardware] = field(default_factory=list)
    timings: list[Timing] = field(default_factory=list)
    label: str | None = None


Finding = Hardware | Pass | Duration | Doubt | Record
