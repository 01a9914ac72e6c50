"""What `doctor` and `explain` record. Probes write it, and rules only read it."""

from dataclasses import dataclass, field

from benchsuite_runner.schema.bundle import Bundle


@dataclass
class ProbeResults:
    """`clean` is the same probes without the user's `settings`, and with the right threads."""

    bundle: Bundle
    clean: Bundle | None = None
    settings: dict[str, str] = field(default_factory=dict)
    folder_filesystem: str | None = None
    every_device: bool = False
    # For each framework that leaves a GPU unused, why, and the command for this machine.
    gpu_advice: dict[str, str] = field(default_factory=dict)


@dataclass
class ModelInfo:
    """What is seen of a model or a script. An operation is (FLOP, bytes, output elements)."""

    framework: str = ""
    device: str = "cpu"
    weights: int = 0
    threads: int | None = None
    operations: list[tuple[float, float, float]] = field(default_factory=list)
    loader_workers: int | None = None
    anomaly_detection: bool = False
    launch_blocking: bool = False
    denormal_share: float = 0.0
    half_slowdown: float | None = None
    recurrent_dropout_layers: int = 0
    # The part of a step that is still queued on the device when the call returns.
    unwaited_share: float = 0.0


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


@dataclass
class ScriptTrace(ModelInfo):
    """A script. A step is (its end, seconds waited for data, its input's shape, its kind)."""

    steps: list[tuple[float, float, str | None, str]] = field(default_factory=list)
    work_began: float | None = None
    ended: float = 0.0
    ending: str = "finished"
    incomplete: bool = False
    reads_a_clock: bool = False
    predict_calls: int = 0
    predict_seconds: float = 0.0
    direct_call_seconds: float | None = None
    retraces: int = 0
    retrace_seconds: float = 0.0
