"""The tasks and events of measuring a case, and of counting a model."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple, TypedDict

Framework = Literal["torch", "tensorflow"]
Device = Literal["cpu", "cuda", "mps", "xpu"]
Variant = Literal["stock", "tuned", "compiled", "ipex", "data-parallel", "distributed"]
Precision = Literal["fp32", "tf32", "bf16", "fp16"]
Status = Literal["ok", "oom", "unsupported", "timeout", "invalid", "error"]
ModelTask = Literal["train", "infer", "generate"]
Optimizer = Literal["adamw", "adamw-fused", "adamw-8bit", "adam", "sgd"]
# The kernels that PyTorch has on a device. `cuda` has flash and memory-efficient attention,
# `cuda-no-flash` only the second, and `cuda-unfused` neither.
Kernels = Literal["cpu", "mps", "xpu", "cuda", "cuda-no-flash", "cuda-unfused"]
WorkloadKind = Literal["probe", "train", "infer", "dqn", "pipeline", "custom"]

# PEFT's own.
DEFAULT_LORA_RANK = 8

# Steps, and the seconds that they took.
Block = tuple[int, float]
# FLOP, bytes moved and output elements.
OperationCost = tuple[float, float, float]
Settings = dict[str, bool | int | str]


class Weight(TypedDict):
    shape: list[int]
    centre: float
    spread: float


class LayerOptions(TypedDict, total=False):
    vocabulary: int | None
    kernel: list[int]
    stride: int
    padding: list[int]
    epsilon: float
    momentum: float
    heads: int
    rate: float
    scale: float


class Layer(LayerOptions):
    op: str
    inputs: list[int]
    shape: list[int]
    weights: list[Weight]


class MemoryOptions(TypedDict, total=False):
    """A named model's options that are present only where they are set."""

    weights: str
    quantize: str
    gradient_checkpointing: bool
    lora_modules: list[str]
    # Whatever is not set is taken from the model's configuration.
    own_defaults: bool


class NamedModel(MemoryOptions):
    """A model that a library builds from its configuration. `name` may be a folder, for `hf`."""

    library: str
    name: str
    task: ModelTask
    tokens: int | None
    new_tokens: int
    image_size: int | None
    optimizer: Optimizer
    lora_rank: int | None


class WorkloadOptions(TypedDict, total=False):
    # Limit probes.
    ladder: list[int]
    past_caches: int
    # Networks.
    layers: list[Layer]
    loss: str
    adam: dict[str, float]
    keras_call: str
    discount: float
    exploration: float
    replay: int
    # The input pipeline.
    width: int
    height: int
    side: int
    quality: int
    images: int
    # A user's model. A Keras file has an empty factory.
    file: str
    factory: str
    named: NamedModel
    returns_loss: bool
    framework: Framework
    digest: str


class Definition(WorkloadOptions):
    name: str
    kind: WorkloadKind
    seed: int


class Recipe(TypedDict, total=False):
    environment: dict[str, str]
    channels_last: bool
    fused_optimizer: bool
    loader_workers: bool
    flush_denormals: bool
    cudnn_benchmark: bool
    tf_function: bool
    parallel_map: bool
    compile: bool
    freeze_for_inference: bool
    ipex: bool
    sample_input: bool
    replicas: str


class TimingConfig(TypedDict):
    """How long to measure. A slow machine takes fewer steps; the work never changes."""

    block_seconds: float
    min_blocks: int
    timed_seconds: float
    warmup_seconds: float


DEFAULT_TIMING = TimingConfig(block_seconds=0.2, min_blocks=3, timed_seconds=1, warmup_seconds=3)


class CaseSpec(TypedDict):
    workload: Definition
    recipe: Recipe
    precision: str
    batch_size: int  # 0 for a probe, or for the size of a user's example batch.
    reference: list[float]
    tolerance: float
    cache_bytes: float
    memory_bytes: float
    xla: bool
    timing: TimingConfig


class Placement(TypedDict):
    """Where one process runs. Ranks meet through the file `rendezvous`."""

    device: str
    device_indices: list[int]
    threads: int | None  # None leaves it to the framework.
    flush_denormals: bool
    rank: int
    ranks: int
    rendezvous: str


class DiscoverTask(TypedDict):
    task: Literal["discover"]
    framework: Framework
    fatal: dict[str, str]  # The checks that ended an earlier worker, and how.


class MeasureTask(TypedDict):
    task: Literal["measure"]
    framework: Framework
    placement: Placement
    cases: list[CaseSpec]


class CountedCase(TypedDict):
    """`devices` are `Kernels`. An empty precision is the model's own."""

    case: CaseSpec
    devices: list[str]


class CountTask(CountedCase):
    """Counts a step as each of those kinds of device would run it, without running it."""

    task: Literal["count"]
    framework: Framework
    alternatives: list[CountedCase]


class Turn(TypedDict, total=False):
    """A case's first turn sets it up, warms it up and times it as its `timing` says.

    Each later turn is one block, after `lead_in_steps` that are not timed. A script's turn is a
    block of `steps`. After its `last` turn a case is checked again and freed, and a script exits.
    """

    case: int
    lead_in_steps: int
    steps: int
    last: bool
    describe: bool  # Answer with `StepDescribed`, and time nothing.
    # Answer with `Computed`, and time nothing. A model is built afresh, with that `Variation`.
    report: dict[str, float]


@dataclass
class Event:
    """Its class's name is sent as `event`."""


@dataclass
class Progress(Event):
    stage: Literal["ready", "working", "checking"]
    check: str = ""


@dataclass
class Failed(Event):
    """`case` is None if the whole worker failed. `missing` is a module that is not installed."""

    status: Status
    reason: str
    case: int | None = None
    missing: str | None = None


@dataclass
class Accelerator:
    kind: str
    index: int
    precisions: list[str]
    name: str | None = None
    memory_mib: int | None = None
    uuid: str | None = None
    xla: bool = True  # False where TensorFlow can use the device but cannot compile for it.


@dataclass
class Discovered(Event):
    version: str
    python: str
    libraries: dict[str, str]
    devices: list[Accelerator]
    problems: list[str]


@dataclass
class CaseStarted(Event):
    case: int


@dataclass
class RoundTimes:
    """The worker's part of a bundle's `Round`."""

    setup_seconds: float = 0.0
    first_step_seconds: float = 0.0
    cold: bool = False
    warmup: list[Block] = field(default_factory=list)
    settled: bool = False
    blocks: list[Block] = field(default_factory=list)
    size: int | None = None
    work: float | None = None
    peak_memory_mib: float | None = None
    tokens_per_step: int | None = None
    first_token_seconds: float | None = None


@dataclass
class CaseMeasured(Event):
    """All of its turns so far. `window` is the wall-clock time around the first turn's blocks."""

    times: RoundTimes
    window: list[float]
    settings: Settings


class Linear(NamedTuple):
    """An amount that grows with the batch."""

    fixed: float
    per_sample: float

    def at(self, batch_size: int) -> float:
        return max(self.fixed + self.per_sample * batch_size, 0.0)


NOTHING = Linear(0, 0)


@dataclass
class PassCount:
    """One pass through a model.

    `convolution_bytes` and `matmul_bytes` are the parts of `bytes_moved` that go with arithmetic,
    and `depthwise_flop` is a part of `convolution_flop`. The weights of a mixture of experts are
    apart, since the bytes that are read of them do not grow in a line: see `at_batch`.
    """

    convolution_flop: Linear
    matmul_flop: Linear
    bytes_moved: Linear
    launches: int
    repeats: int = 1
    convolution_bytes: Linear = NOTHING
    matmul_bytes: Linear = NOTHING
    depthwise_flop: Linear = NOTHING
    expert_bytes: float = 0.0
    # The share of the experts that one sample uses.
    expert_share: float = 1.0

    def experts_used(self, batch_size: int) -> float:
        """The share of the experts that a batch uses, if its samples choose independently."""
        return 1 - (1 - self.expert_share) ** batch_size

    def at_batch(self, batch_size: int) -> "PassCount":
        """With the experts that this batch reads as a part of its traffic."""
        read = self.expert_bytes * self.experts_used(batch_size)
        moved, matmul = (
            line._replace(fixed=line.fixed + read) for line in (self.bytes_moved, self.matmul_bytes)
        )
        return replace(self, bytes_moved=moved, matmul_bytes=matmul, expert_bytes=0.0)


@dataclass
class StepCount:
    """A step on one kind of device. Its peak is the largest of `peak_bytes`, at any batch size.

    Generating has two passes: the prompt, then one token again and again.
    """

    passes: list[PassCount]
    peak_bytes: list[Linear]
    weight_bytes: float
    gradient_bytes: float
    optimizer_bytes: float
    cache_bytes_per_sample: float = 0.0
    # The temporary copies that the optimiser's update makes.
    update_bytes: float = 0.0
    has_unfused_attention: bool = False

    def peak_at(self, batch_size: int) -> float:
        return max(line.at(batch_size) for line in self.peak_bytes)


@dataclass
class TokenCount:
    """The weights that generating one token reads: all but look-ups and unused experts."""

    dense_weights: int
    expert_weights: int
    layers: int


@dataclass
class ModelCount(Event):
    """`tokens` are those of one sample's input. `steps` has a count for each of some `Kernels`.

    `settings` are the values of `RunOptions` that came from the model's configuration.
    `alternatives` are those of the task, or None for one that the model does not allow.
    """

    task: ModelTask
    precision: str
    batch_size: int
    weights: int
    trained_weights: int
    steps: dict[str, StepCount]
    architecture: str = ""
    tokens: int | None = None
    new_tokens: int = 0
    image_size: int | None = None
    epoch_samples: int | None = None
    weight_bits: int | None = None
    per_token: TokenCount | None = None
    settings: dict[str, str | int] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    alternatives: list["ModelCount | None"] = field(default_factory=list)


Emit = Callable[[Event], None]
