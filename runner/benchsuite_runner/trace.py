"""The records of a watched script. Standard library only, since the script's process writes them.

Each process appends parts of its `ProcessTrace` to a file of its own, one JSON object a line, so a
crash loses only the last moments. Times are `time.perf_counter()`, which all processes share.
"""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

TRACE_SUFFIX = ".trace"
# The manager creates this file in the trace's folder to ask for an early stop.
STOP_FILE = "stop"
# On a GPU, each rank leaves a trace of `torch.profiler` there, with this mark after each step.
PROFILER_SUFFIX, PROFILER_STEP_END = ".profiler", "benchsuite: end of step"

# A stack that ends in the user's code gets one more frame, for what that line was doing.
PYTHON_CODE = "<python>"
TENSOR_CODE = "<tensor>"
GARBAGE_COLLECTION = "<automatic collection>"

Ending = Literal["finished", "stopped", "failed"]
GpuObstacle = Literal["cpu-only-build", "hidden", "not-found"]


class CallSite(NamedTuple):
    file: str
    line: int


class Frame(NamedTuple):
    module: str
    function: str
    file: str
    line: int
    is_user: bool

    @property
    def site(self) -> CallSite:
        return CallSite(self.file, self.line)

    @property
    def package(self) -> str:
        return self.module.partition(".")[0]

    @property
    def name(self) -> str:
        """The function without its class, which Python 3.10 does not record."""
        return self.function.rpartition(".")[2]


class StackSample(NamedTuple):
    """`layer` is the innermost PyTorch module. `device_busy` is None where it cannot be asked.

    `exchanging` marks the end of a backward pass, which waits for the other ranks' gradients.
    """

    start: float
    seconds: float
    thread: str
    stack: int
    layer: str | None = None
    device_busy: bool | None = None
    exchanging: bool = False


class StepEnd(NamedTuple):
    """`trial` marks a step that ran with anomaly detection turned off."""

    time: float
    input_shape: str | None = None
    starts_epoch: bool = False
    trial: bool = False


class OperatorCall(NamedTuple):
    """PyTorch's have the `stack` that called them, and TensorFlow's the `scope` in their graph.

    `stream` is the device's queue, or the thread, that ran it.
    """

    name: str
    seconds: float
    flop: float = 0.0
    bytes_moved: float = 0.0
    stack: int | None = None
    scope: str = ""
    differentiable: bool = False
    start: float | None = None
    stream: int | None = None


class PaddedBatch(NamedTuple):
    rows: int
    length: int
    longest_row: int
    real_tokens: int


class DeviceLimits(NamedTuple):
    flops: float
    bytes_per_second: float
    launch_seconds: float


class MemoryReading(NamedTuple):
    step: int
    host_bytes: int
    device_bytes: int


class GrowingVariable(NamedTuple):
    """One of the user's variables, as seen from the line `site`. It kept `added_bytes` more since
    it was first seen. `holds_graph` says that what it keeps is part of an autograd graph.
    """

    name: str
    site: CallSite
    added_bytes: int
    holds_graph: bool


@dataclass
class LoaderInfo:
    """The `DataLoader`s that one line made. `starts` counts the times that workers were started.

    `length` is in batches, and `batch_bytes` is the size of the first batch's tensors.
    """

    site: CallSite | None
    workers: int
    starts: int = 0
    batches: int = 0
    length: int | None = None
    batch_bytes: int = 0


@dataclass
class WatchedFunction:
    """The calls of one of the user's functions in a few steps. `repeats` counts those whose
    arguments had been seen before, and `varies` says that such a call gave another result.
    """

    site: CallSite
    calls: int = 0
    repeats: int = 0
    varies: bool = False
    draws_random: bool = False
    hashable: bool = True
    result_bytes: int = 0


@dataclass
class ScriptFailure:
    message: str
    site: CallSite | None = None
    # A missing package, a syntax error or refused arguments.
    at_launch: bool = False
    missing_module: bool = False


@dataclass
class ScriptFacts:
    python: str = ""
    python_version: str = ""
    # What a launcher started in this process.
    name: str = ""
    # The ranks that share this machine's CPUs. `cores` is one rank's share of them.
    local_ranks: int = 1
    began: float = 0.0
    work_began: float | None = None
    ended: float | None = None
    ending: Ending | None = None
    failure: ScriptFailure | None = None
    # The user's frames when it was stopped or failed, outermost first.
    last_frames: list[CallSite] = field(default_factory=list)
    # What the tracer tried to record and could not.
    problems: list[str] = field(default_factory=list)
    # A notebook's shell commands and magics that were not run.
    skipped_lines: list[CallSite] = field(default_factory=list)
    # The trackers that logged to a temporary folder, where the script waits for their server.
    replaced_servers: list[str] = field(default_factory=list)

    framework: str | None = None
    framework_version: str = ""
    device: str = "cpu"
    # Why a script that ran on the CPU could not have used a GPU.
    gpu_obstacle: GpuObstacle | None = None
    training: bool = False
    step_count: int = 0
    backward_count: int = 0
    # Of all optimisers, where a step is a turn of each.
    update_count: int = 0
    # The backward passes that exchanged gradients with other ranks.
    gradient_syncs: int = 0
    batch_size: int | None = None
    threads: int | None = None
    cores: int | None = None
    loaders: list[LoaderInfo] = field(default_factory=list)
    padded_batches: list[PaddedBatch] = field(default_factory=list)
    functions: list[WatchedFunction] = field(default_factory=list)
    serial_maps: list[CallSite] = field(default_factory=list)
    # Whether an input that was one position longer than the last began with that input.
    repeats_input: bool | None = None
    # The calls of a model that recorded an autograd graph, before any backward pass.
    calls_with_gradients: int = 0
    memory: list[MemoryReading] = field(default_factory=list)
    growing: list[GrowingVariable] = field(default_factory=list)

    anomaly_detection: bool = False
    launch_blocking: bool = False
    run_eagerly: bool = False
    recurrent_dropout_layers: int = 0
    retraces: int = 0
    # The passes over its data that one Keras epoch makes, where the data repeats.
    passes_per_epoch: float | None = None
    # The operators that `tf.vectorized_map` runs in a loop, each with the line that traced it.
    unvectorized: dict[str, CallSite | None] = field(default_factory=dict)
    small_predict_calls: int = 0
    direct_call_seconds: float | None = None
    # The part of a step that is still queued on the device when the optimiser returns.
    unwaited_share: float | None = None
    float_upload_seconds: float = 0.0
    # What each parallel operator loses to having more threads than CPUs.
    excess_thread_seconds: float = 0.0
    denormal_weight_share: float = 0.0
    denormal_state_share: float = 0.0

    # The steps whose operators were recorded. Incomplete if a step had too many to record.
    recorded_steps: int = 0
    recorded_seconds: float = 0.0
    operators_complete: bool = True
    # The span of the steps that ran under the framework's profiler.
    profiled: tuple[float, float] | None = None
    limits: DeviceLimits | None = None
    # How many times faster the script's own operators ran with one setting changed.
    speedups: dict[str, float] = field(default_factory=dict)

    @property
    def main_loader(self) -> LoaderInfo | None:
        return max(self.loaders, key=lambda each: each.batches, default=None)

    @property
    def batches_per_step(self) -> int:
        """More than 1 where gradients are accumulated."""
        return max(round(self.backward_count / max(self.step_count, 1)), 1)


MAIN_THREAD = "main"
Stack = tuple[Frame, ...]


@dataclass
class ProcessTrace:
    """A rank's own process, which has `facts`, or a helper of that rank, such as a loader's worker.

    Samples and operators index `stacks`, which index `frames`, outermost first.
    """

    rank: int = 0
    facts: ScriptFacts | None = None
    frames: list[Frame] = field(default_factory=list)
    stacks: list[tuple[int, ...]] = field(default_factory=list)
    samples: list[StackSample] = field(default_factory=list)
    steps: list[StepEnd] = field(default_factory=list)
    # Set in a part when what had been taken for steps turned out to be calls before the training.
    discards_steps: bool = False
    evaluations: list[tuple[float, float]] = field(default_factory=list)
    operators: list[OperatorCall] = field(default_factory=list)

    def extend(self, part: "ProcessTrace") -> None:
        self.rank, self.facts = part.rank, part.facts or self.facts
        self.frames += part.frames
        self.stacks += part.stacks
        self.samples += part.samples
        if part.discards_steps:
            self.steps = []
        self.steps += part.steps
        self.evaluations += part.evaluations
        self.operators = part.operators or self.operators


@dataclass
class Trace:
    """The first process is the script's own: with several ranks, the first to fail, or rank 0."""

    processes: list[ProcessTrace]
    # The text of each of the user's files that a stack names, with its secrets masked.
    sources: dict[str, str] = field(default_factory=dict)
    # The cores that other programs kept busy, on average.
    other_load: float | None = None
    # The JSON of `torch.profiler` for each rank, until it has been analysed.
    profiler_traces: dict[int, str] = field(default_factory=dict)

    @property
    def facts(self) -> ScriptFacts:
        assert self.processes[0].facts
        return self.processes[0].facts
