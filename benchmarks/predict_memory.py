"""Predicted peak memory against the measured, on the GPU if there is one. Needs the `models` extra.

usage: python -m benchmarks.predict_memory

Each model is run as `benchsuite run` runs it. The peak is that of PyTorch's allocator: on a CPU,
from its profiler's record of every allocation. Target: within 15%.
"""

import gc
import json
import tempfile
from pathlib import Path
from typing import Any

import torch

from benchsuite_runner.manager.user_model import user_workload
from benchsuite_runner.options import RunOptions
from benchsuite_runner.worker.backends.pytorch.devices import TorchDevices
from benchsuite_runner.worker.backends.pytorch.meta_count import count_case
from benchsuite_runner.worker.backends.pytorch.profiled_model import ProfiledTorchModel

SMALL_LLAMA = {"model_type": "llama", "hidden_size": 512, "intermediate_size": 1376}
SMALL_LLAMA |= {"num_hidden_layers": 8, "num_attention_heads": 8}
# A name or a configuration, the batch size, the precision, and other options.
ON_ANY = (
    ({"model_type": "distilbert"}, 8, "fp32", {"tokens": 256}),
    ("torchvision:resnet50", 8, "fp32", {"optimizer": "sgd"}),
    ("timm:vit_small_patch16_224", 8, "fp32", {}),
    ("timm:efficientnet_b0", 32, "fp32", {"task": "infer"}),
    ({"model_type": "gpt2"}, 2, "fp32", {"tokens": 256, "lora_rank": 8}),
    (SMALL_LLAMA, 8, "fp32", {"task": "generate", "tokens": 512, "new_tokens": 8}),
)
ON_GPU = (
    ({"model_type": "distilbert"}, 32, "bf16", {"tokens": 512}),
    ({"model_type": "gpt2"}, 8, "bf16", {"tokens": 1024}),
    ("torchvision:resnet50", 128, "bf16", {}),
    ("timm:convnext_tiny", 64, "fp32", {}),
    ({"model_type": "llama"}, 8, "bf16", {"task": "generate", "tokens": 512, "new_tokens": 8}),
    ({"model_type": "llama"}, 4, "bf16", {"tokens": 512, "lora_rank": 8}),
)


def case_of(source: Any, batch_size: int, precision: str, options: Any, folder: str) -> Any:
    Path(folder, "config.json").write_text(json.dumps(source))
    given = RunOptions(model=source if isinstance(source, str) else folder, **options)
    definition = user_workload(given).definition()
    return {"workload": definition, "precision": precision, "batch_size": batch_size}


def measured_bytes(case: Any, device: str) -> int:
    """Over two steps, since the optimiser's state is there only in the second."""

    def run() -> None:
        step = ProfiledTorchModel(case, TorchDevices(device, [0])).trial({}).step
        step()
        step()

    gc.collect()
    if device == "cuda":
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        run()
        return torch.cuda.max_memory_allocated() - before
    with torch.profiler.profile(profile_memory=True) as profiler:
        run()
    events = (e for e in profiler.profiler.kineto_results.events() if e.name() == "[memory]")
    alive = peak = 0
    for event in sorted(events, key=lambda event: event.start_ns()):
        alive += event.nbytes()
        peak = max(peak, alive)
    return peak


def main() -> None:
    device = "cuda" if torch.cuda.is_available() else "cpu"
    for source, size, precision, options in ON_ANY + ON_GPU * (device == "cuda"):
        with tempfile.TemporaryDirectory() as folder:
            case = case_of(source, size, precision, options, folder)
            predicted = count_case(case, [device]).steps[device].peak_at(size)
            measured = measured_bytes(case, device)
        name = source if isinstance(source, str) else source["model_type"]
        print(
            f"{name}, batch {size}, {precision}, {options} on {device}: "
            f"{predicted / 2**20:.0f} MiB predicted, {measured / 2**20:.0f} measured, "
            f"{predicted / measured - 1:+.1%}",
            flush=True,
        )


if __name__ == "__main__":
    main()
