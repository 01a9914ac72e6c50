"""What each variant does, by framework and kind of device. Recipes are fixed, never autotuned."""

from benchsuite_runner.protocol import Recipe
from benchsuite_runner.suite.workloads import Workload

# Tells glibc to keep freed tensors' pages for the next step instead of faulting them in again.
KEEP_PAGES = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**32)}

_TORCH_TUNED: Recipe = {"channels_last": True, "fused_optimizer": True, "loader_workers": True}
_KERAS_TUNED: Recipe = {"tf_function": True, "parallel_map": True}
_TUNED: dict[str, Recipe] = {
    "torch/cpu": {**_TORCH_TUNED, "flush_denormals": True, "environment": KEEP_PAGES},
    "torch/cuda": {**_TORCH_TUNED, "cudnn_benchmark": True},
    "torch/xpu": {"channels_last": True},
    "torch/mps": {"fused_optimizer": True},
    "tensorflow/cpu": {**_KERAS_TUNED, "environment": KEEP_PAGES},
    "tensorflow/cuda": _KERAS_TUNED,
    "tensorflow/mps": _KERAS_TUNED,
}

# Except for stock, a variant does not exist where it has no recipe.
RECIPES: dict[str, dict[str, Recipe]] = {
    "stock": {},
    "tuned": _TUNED,
    "compiled": {
        where: {**recipe, "compile": True, "freeze_for_inference": where.startswith("torch/")}
        for where, recipe in _TUNED.items()
        if not where.endswith("/mps")
    },
    # Without a sample IPEX guesses how to pack the weights, and with AVX2 it guesses badly.
    "ipex": {"torch/cpu": {"ipex": True, "channels_last": True, "sample_input": True}},
    "data-parallel": {"torch/cuda": {"replicas": "DataParallel"}},
    "distributed": {
        "torch/cpu": {"replicas": "DistributedDataParallel"},
        "torch/cuda": {"replicas": "DistributedDataParallel"},
        "tensorflow/cpu": {"replicas": "MirroredStrategy"},
        "tensorflow/cuda": {"replicas": "MirroredStrategy"},
    },
}
SEVERAL_DEVICES = ("data-parallel", "distributed")

_VARIANTS_BY_KIND = {
    "probe": ("stock",),
    "custom": ("stock",),
    "pipeline": ("stock", "tuned"),
    "dqn": ("stock", "tuned", "compiled", "ipex"),
    "infer": ("stock", "tuned", "compiled", "ipex"),
    "train": tuple(RECIPES),
}

# The largest error of an output, as a share of the reference outputs' root mean square.
TOLERANCES = {"fp32": 1e-3, "tf32": 3e-2, "fp16": 3e-2, "bf16": 1.5e-1}


def variants_of(workload: Workload) -> tuple[str, ...]:
    return _VARIANTS_BY_KIND[workload.kind]


def recipe(variant: str, framework: str | None, device: str | None) -> Recipe | None:
    return {} if variant == "stock" else RECIPES[variant].get(f"{framework}/{device}")
