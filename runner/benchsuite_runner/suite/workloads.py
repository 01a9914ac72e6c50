"""The workloads. Whatever `definition` returns goes into the digest and to the worker."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from benchsuite_runner.protocol import Definition, Framework, Layer, WorkloadKind, WorkloadOptions
from benchsuite_runner.suite.networks import facenet, resnet, small, transformer

# Starts the name of a workload that is not in the suite.
CUSTOM_PREFIX = "custom/"
_ADAM = {"learning_rate": 1e-3, "beta_1": 0.9, "beta_2": 0.999, "epsilon": 1e-8}
_CLASSIFIER: WorkloadOptions = {"loss": "cross_entropy", "adam": _ADAM}
_MIB = 2**20


@dataclass(frozen=True)
class Workload:
    name: str
    kind: WorkloadKind
    summary: str
    options: WorkloadOptions = field(default_factory=WorkloadOptions)
    network: Callable[[], list[Layer]] | None = None
    batch_sizes: tuple[int, ...] = ()
    full_batch_sizes: tuple[int, ...] = ()
    # Large enough to fill an accelerator. A run takes the largest that fits in its memory.
    accelerator_batch_sizes: tuple[int, ...] = ()
    epoch_samples: int | None = None
    epoch_steps: int | None = None
    runs_on: Literal["any", "cpu", "accelerator"] = "any"
    rate_unit: str | None = None
    # The rate is this many units a second when a step takes one second.
    rate_scale: float = 1.0
    # It runs first in its worker, because its cold first call is of interest.
    runs_first: bool = False
    # `doctor` runs it always, or only when there are more threads than CPUs.
    doctor: Literal["always", "excess_threads"] | None = None
    # A run ends with this workload in that framework, beside the field reports that timed it.
    headline: Framework | None = None

    @property
    def has_precisions(self) -> bool:
        """Whether it does arithmetic whose precision can be chosen."""
        return self.network is not None or self.rate_unit == "FLOP/s" or "named" in self.options

    def definition(self) -> Definition:
        layers: WorkloadOptions = {"layers": self.network()} if self.network else {}
        return {"name": self.name, "kind": self.kind, "seed": 1, **self.options, **layers}

    def steps_per_epoch(self, batch_size: int | None) -> int | None:
        if self.epoch_samples and batch_size:
            return math.ceil(self.epoch_samples / batch_size)
        return self.epoch_steps


# The probes of FLOP/s and of B/s count their work in units of 1e9.
_probe = functools.partial(Workload, kind="probe", doctor="always", rate_scale=1e9)

_ALL = (
    _probe(
        "matmul",
        summary="Multiply two square matrices",
        # Large powers of two collide in a CPU's caches, and fall short of its peak.
        options={"ladder": [256, 512, 768, 1536, 3072, 6144, 12288]},
        rate_unit="FLOP/s",
    ),
    _probe(
        "membw",
        summary="Add one array to another, both too large for the caches",
        options={"ladder": [2**n * _MIB // 8 for n in range(5, 14)], "past_caches": 4},
        rate_unit="B/s",
    ),
    Workload(
        "launch", "probe", "One tiny operation", {"ladder": [1]}, rate_unit="op/s", doctor="always"
    ),
    _probe(
        "transfer",
        summary="Copy an array to the device and back",
        options={"ladder": [2**n * _MIB // 4 for n in range(0, 9, 2)]},
        runs_on="accelerator",
        rate_unit="B/s",
    ),
    Workload(
        "mlp-mnist-train",
        "train",
        "Train a 784-128-10 perceptron",
        _CLASSIFIER,
        small.mlp,
        # Excess threads cost a wake-up for each operation, which large operations hide.
        doctor="excess_threads",
        batch_sizes=(32,),
        epoch_samples=60_000,
    ),
    Workload(
        "cnn-mnist-train",
        "train",
        "Train four convolutions with batch norm on 28×28 images",
        _CLASSIFIER,
        small.cnn,
        batch_sizes=(8, 32, 128, 512),
        full_batch_sizes=(16, 64, 256),
        accelerator_batch_sizes=(1024, 2048),
        epoch_samples=60_000,
    ),
    Workload(
        "facenet-infer",
        "infer",
        "Embed one 160×160 face with Inception-ResNet-v1, host array to host array",
        {"keras_call": "predict"},
        facenet.facenet,
        runs_first=True,
        batch_sizes=(1,),
        accelerator_batch_sizes=(32, 128),
    ),
    Workload(
        "dqn-cartpole",
        "dqn",
        "Act, step a cart-pole, and train a 4-16-16-16-2 network on replayed transitions",
        {"loss": "mse", "adam": _ADAM, "discount": 0.99, "exploration": 0.1, "replay": 1000},
        small.dqn,
        batch_sizes=(32,),
        epoch_steps=50_000,
    ),
    Workload(
        "resnet50-cifar-train",
        "train",
        "Train Keras's ResNet50 on 32×32 images",
        _CLASSIFIER,
        resnet.resnet50,
        batch_sizes=(64,),
        accelerator_batch_sizes=(256, 1024),
        epoch_samples=50_000,
        headline="tensorflow",
    ),
    Workload(
        "resnet18-train",
        "train",
        "Train ResNet-18 on 256×256 images",
        _CLASSIFIER,
        resnet.resnet18,
        batch_sizes=(8,),
        accelerator_batch_sizes=(32, 128),
        epoch_samples=13_673,
        headline="torch",
    ),
    Workload(
        "resnet18-infer",
        "infer",
        "Classify 256×256 images with ResNet-18",
        {"keras_call": "predict_on_batch"},
        resnet.resnet18,
        batch_sizes=(1,),
        accelerator_batch_sizes=(32, 128),
        epoch_samples=3_419,
        # Convolutions can lose their vector instructions while matmul does not.
        doctor="always",
    ),
    Workload(
        "transformer-train",
        "train",
        "Train a 6-layer GPT-style decoder on 256 tokens",
        _CLASSIFIER,
        transformer.transformer,
        batch_sizes=(2,),
        accelerator_batch_sizes=(8, 32),
    ),
    Workload(
        "input-pipeline",
        "pipeline",
        "Decode 500×375 JPEGs, resize them to 256×256 and batch them",
        {"width": 500, "height": 375, "side": 256, "quality": 90, "images": 16},
        batch_sizes=(32,),
        runs_on="cpu",
    ),
)

WORKLOADS = {workload.name: workload for workload in _ALL}
