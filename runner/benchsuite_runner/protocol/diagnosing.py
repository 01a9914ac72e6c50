"""The tasks and events of profiling a model, and of running a user's script."""

from dataclasses import dataclass, field
from typing import Literal, TypedDict

from benchsuite_runner.protocol.computed import Variation
from benchsuite_runner.protocol.measuring import (
    CaseSpec,
    Definition,
    Event,
    Framework,
    OperationCost,
    Placement,
)
from benchsuite_runner.script_spec import ScriptSpec

# The folder for a process's writes, which holds `plan.json`.
PROTECTION_VARIABLE = "BENCHSUITE_PROTECTED_FILES"
# The folder in which a process says why it was stopped before a write.
REFUSAL_VARIABLE = "BENCHSUITE_REFUSALS"


class ProtectionPlan(TypedDict):
    """`replaced` gives each path's other content as a file, or None to hide it."""

    method: str
    scratch: str
    replaced: dict[str, str | None]


class ModelChanges(TypedDict, total=False):
    """What a trial changes in the model as it was given."""

    batch_size: int
    loader: int | None  # Read from the loader, with this many workers or with its own.
    precision: str
    compile: bool
    channels_last: bool
    fused_optimizer: bool
    zero_denormals: bool
    anomaly_detection: bool
    threads: int
    call: str
    recurrent_dropout: float


class ProfileTask(TypedDict):
    """`describe` counts one step, `sweep` also times batch sizes, and `trials` times changes."""

    task: Literal["describe", "sweep", "trials"]
    framework: Framework
    placement: Placement
    case: CaseSpec
    trials: dict[str, ModelChanges]


class ProbeSpec(TypedDict):
    """The part of a `CaseSpec` that a limit probe needs."""

    workload: Definition
    tolerance: float
    cache_bytes: float
    memory_bytes: float


class WatchPlan(TypedDict):
    """`trials` allows timing with a setting changed. `cores` are those that a quota leaves."""

    folder: str
    trials: bool
    cores: int
    probes: list[ProbeSpec]


class WatchTask(TypedDict):
    """Without `seconds`, it runs to its end, in place. With few steps, until `timeout_seconds`."""

    task: Literal["watch"]
    framework: Framework
    script: ScriptSpec
    plan: WatchPlan
    seconds: float | None
    timeout_seconds: float | None
    # A launcher that is being watched started it.
    is_rank: bool


class ScriptTask(TypedDict):
    """A script that waits for its turn at the end of a step."""

    task: Literal["script"]
    framework: Framework
    script: ScriptSpec
    # An earlier run was seen to train, so calls of the model before that are not its steps.
    trains: bool
    variation: Variation


class RankTask(TypedDict):
    """A rank that such a script started. It saves what it computed in `folder`."""

    task: Literal["rank"]
    script: ScriptSpec
    variation: Variation
    folder: str


@dataclass
class StepDescribed(Event):
    device: str | None = None
    batch_size: int | None = None
    training: bool | None = None
    flop: float | None = None
    backward_passes: int | None = None
    # A function returned a model and its batch, so it is a factory and not a step.
    is_factory: bool = False
    # Of a script's whole run, as estimated from its loops.
    run_steps: int | None = None


@dataclass
class ScriptStepped(Event):
    """One turn's steps. When their `kind` changes, start-up has only now ended."""

    steps: int
    seconds: float
    kind: int
    described: StepDescribed
    active_seconds: float = 0.0  # All its time so far, without the waits for its turns.
    ended: bool = False
    # The part of start-up that imported the frameworks, and how many modules that loaded.
    imports: tuple[float, int] = (0.0, 0)


@dataclass
class TrialsTimed(Event):
    seconds: dict[str, float]
    failures: dict[str, str]


@dataclass
class ModelInfo(Event):
    """What is seen of a model."""

    framework: str = ""
    device: str = "cpu"
    weights: int = 0
    threads: int | None = None
    operations: list[OperationCost] = field(default_factory=list)
    loader_workers: int | None = None
    anomaly_detection: bool = False
    launch_blocking: bool = False
    denormal_share: float = 0.0
    half_slowdown: float | None = None
    recurrent_dropout_layers: int = 0
    unwaited_share: float = 0.0  # Of a step, still queued on the device when the call returns.


@dataclass
class ModelProfile(ModelInfo):
    """A model on one device. `sweep` holds (batch size, seconds a step)."""

    batch_size: int = 1
    training: bool = False
    batch_bytes: int = 0
    float_batch: bool = True
    has_images: bool = False
    has_loader: bool = False
    uses_predict: bool = False
    epoch_samples: int | None = None
    first_step_seconds: float = 0.0
    step_seconds: float = 0.0
    copy_seconds: float = 0.0
    loaded_step_seconds: float | None = None
    sweep: list[tuple[int, float]] = field(default_factory=list)
