"""Reads the published tables that the speed model is fitted to."""

import csv
import json
import random
import re
import statistics
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

_NETWORKS = (
    *("resnet18", "resnet50", "resnet101", "resnext50_32x4d", "wide_resnet50_2", "vgg16"),
    *("vgg19_bn", "densenet121", "squeezenet1_0", "mnasnet1_0", "shufflenet_v2_x1_0"),
)
_TIMM_MODELS, _TIMM_FEW = 80, 30
# GPU-Insights leaves out a batch size that it chose by itself.
_USUAL_BATCH = 512


class Published(NamedTuple):
    """One figure. `job` is `library:model:task:precision:size`, as `counting.py` reads it.

    Where `series` is set, the seconds are known only up to one factor for all of that series.
    """

    table: str
    device: str
    device_count: int
    job: str
    batch_size: int
    seconds: float
    series: str = ""


def _rows(file: Path) -> list[dict[str, str]]:
    return list(csv.DictReader(file.read_text("utf-8").splitlines()))


def torchvision(folder: Path) -> Iterator[Published]:
    for file in sorted(folder.glob("public-timings/pytorch-gpu-benchmark/*/*/*_benchmark.csv")):
        # These two are second tables of one card.
        if not file.parent.name.endswith(("NO_OPT", "2080_TI")):
            device = file.parent.name.removesuffix("_V2").replace("_", " ")
            task = "train" if "train" in file.name else "infer"
            precision = "fp16" if "half" in file.name else "fp32"
            rows, batch = _rows(file), 4 if "7800" in file.name else 12
            for name in filter(rows[0].__contains__, _NETWORKS):
                seconds = statistics.median(float(row[name]) for row in rows) / 1000
                job = f"torchvision:{name}:{task}:{precision}:224"
                yield Published("torchvision", device, 1, job, batch, seconds)


def timm(folder: Path) -> Iterator[Published]:
    """A seeded sample of the models that all the tables of a task have."""
    tables = {
        ("timm", "infer", "fp16", _TIMM_MODELS): {
            "RTX 3090": "*infer-amp*3090",
            "RTX 4090": "*infer-amp*4090",
            "RTX 5090": "*infer-amp*5090",
        },
        ("timm", "train", "fp16", _TIMM_FEW): {"RTX 3090": "*train-amp-nchw*3090"},
        ("timm-compiled", "infer", "fp32", _TIMM_FEW): {
            "Core i9-10940X": "*10940x-dynamo",
            "Core i7-12700H": "*12700h-dynamo",
        },
    }
    for (table, task, precision, wanted), files in tables.items():
        found = {
            device: {
                (row["model"], row[f"{task}_img_size"]): row
                for row in _rows(next(folder.glob(f"*/{pattern}.csv")))
            }
            for device, pattern in files.items()
        }
        shared = sorted(set.intersection(*map(set, found.values())))
        for name, size in random.Random(0).sample(shared, wanted):
            for device, rows in found.items():
                batch = int(rows[name, size][f"{task}_batch_size"])
                seconds = float(rows[name, size][f"{task}_step_time"]) / 1000
                job = f"timm:{name}:{task}:{precision}:{size}"
                yield Published(table, device, 1, job, batch, seconds)


def neusight(folder: Path) -> Iterator[Published]:
    for row in _rows(folder / "model-timings/neusight.csv"):
        if row["option"] in ("", "dp4"):
            task = "train" if row["mode"] == "train" else "infer"
            yield Published(
                "neusight",
                row["device"].replace("_", " "),
                4 if row["option"] else 1,
                f"eager:{row['model_name']}:{task}:fp32:{row['seqlen']}",
                int(row["batch"]),
                float(row["label_all_e2e_latency"]) / 1000,
            )


def fine_tuning(folder: Path) -> Iterator[Published]:
    """The plain full fine-tuning of one dense model, with gradient checkpointing."""
    wanted = ("mistralai/Mistral-7B-v0.1", "none", "1", "")
    for row in _rows(folder / "model-timings/fms-finetuning-a100.csv"):
        keys = ("model_name_or_path", "framework_config", "num_gpus", "peft_method")
        if tuple(row[key] for key in keys) == wanted and row["train_tokens_per_second"]:
            batch = int(row["per_device_train_batch_size"])
            seconds = batch * 4096 / float(row["train_tokens_per_second"])
            job = "fused:mistral_7b:checkpointed:bf16:4096"
            yield Published("fms", "A100 SXM4 80 GB", 1, job, batch, seconds)


def gpu_insights(folder: Path) -> Iterator[Published]:
    """Its DDPM is a U-Net too. Modified cards are left out where there are stock ones."""
    jobs = {
        "resnet50": "torchvision:resnet50:train:{}:32",
        "vit": "timm:vit_base_patch16_224:train:{}:224",
        "unet": "own:unet:train:{}:256",
        "ddpm": "own:unet:train:{}:256",
    }
    file = folder / "public-timings/gpu-insights/benchmark-data.json"
    for row in json.loads(file.read_text("utf-8"))["benchmarks"]:
        several = re.search(r" - (\d) GPUs|^(\d)x ", row["device"])
        name = row["device"].replace(several[0], "") if several else row["device"]
        name = re.sub(r"NVIDIA vGPU \((.*)\)| \(180W\)", r"\1", name)
        name += f" {row['note']}" if re.fullmatch(r"\d+ Cores", row["note"]) else ""
        name += f" {row['memory']}" if re.search("[AV]100", name) else ""
        is_odd = re.search(r"vGPU \(RTX [34]090|Ti 22GB|120W", f"{row['device']} {row['memory']}")
        if row["vendor"] in ("nvidia", "amd", "apple", "intel") and not is_odd:
            count = int(several[1] or several[2]) if several else 1
            for column, precision in (("fp32", "tf32"), ("fp16", "fp16")):
                if row[column]:
                    batch = row[f"{column}bs"] or _USUAL_BATCH
                    # Its first version states the batch of all cards, and its second that of each.
                    batch *= count if row["version"] == "ver2" else 1
                    job, series = jobs[row["model"]].format(precision), row["model"]
                    table, seconds = f"gpu-insights-{row['version']}", batch / row[column]
                    yield Published(table, name, count, job, batch, seconds, series)


def zeus(folder: Path) -> Iterator[Published]:
    """At the highest power limit. Its PyTorch allowed TF32 in matrix products too."""
    cards = {"p100": "P100 PCIe 16GB", "v100": "V100 PCIe 32GB", "a40": "A40"}
    jobs = {
        ("imagenet", "128"): "torchvision:resnet50:train:tf32:224",
        ("squad", "24"): "eager:bert:train:tf32:384",
    }
    for key, card in (cards | {"rtx6000": "Quadro RTX 6000"}).items():
        rows = _rows(folder / f"public-timings/zeus/summary_power_{key}.csv")
        rows.sort(key=lambda row: float(row["power_limit"]))
        epochs = {(r["dataset"], r["batch_size"]): float(r["time_per_epoch"]) for r in rows}
        for (dataset, batch), job in jobs.items():
            yield Published("zeus", card, 1, job, int(batch), epochs[dataset, batch], dataset)


def stable_diffusion(folder: Path) -> Iterator[Published]:
    for row in _rows(folder / "model-timings/stable-diffusion.csv"):
        is_plain = (row["runtime"], row["autocast"].lower()) == ("pytorch", "false")
        if is_plain and row["n_samples"] == "4" and float(row["latency"]) > 0:
            job = f"own:diffusion:infer:{'fp16' if row['precision'] == 'half' else 'fp32'}:64"
            # Guidance doubles the batch.
            seconds = float(row["latency"])
            yield Published("stable-diffusion", row["device"], 1, job, 8, seconds, "image")


def mlx_operations(folder: Path) -> Iterator[Published]:
    """PyTorch's column, and not MLX's. A chip's later table replaces its earlier one."""
    operations = {
        "Linear / dim=100x1024x512 ": ("linear", 100),
        "MatMul / dim=1000x1024x64 ": ("batched_matmul", 1000),
        "Conv2d / dim=1x256x256x128 ": ("convolution", 1),
        "ReLU / dim=64x128x1024 ": ("relu", 64),
    }
    cards = {"Tesla V100 PCIe": "V100 PCIe 32GB", "Tesla V100 NVLink": "V100 SXM2 32GB"}
    cards |= {"RTX4090": "RTX 4090", "A100 80GB": "A100 PCIe 80GB"}
    device, column, found = "", 0, {}
    file = folder / "public-timings/mlx-benchmark/detailed_benchmark.md"
    for line in file.read_text("utf-8").splitlines():
        title, cells = line.lstrip("*"), [cell.strip() for cell in line.split("|")]
        if chip := re.match(r"M\d(?: Pro| Max| Ultra)?", title):
            cores = re.search(r"(\d+)GPU", title)
            device = f"Apple {chip[0]} {cores[1]} cores" if cores else f"Apple {chip[0]}"
        elif card := next((name for start, name in cards.items() if title.startswith(start)), None):
            device = card
        elif "Operation" in cells:
            column = cells.index("mps" if "mps" in cells else "cuda")
        for start, (name, batch) in operations.items():
            if line.startswith(f"| {start}"):
                job, seconds = f"own:{name}:infer:fp32:0", float(cells[column]) / 1000
                found[device, name] = Published("mlx", device, 1, job, batch, seconds, name)
    yield from found.values()


READERS = (
    *(torchvision, timm, neusight, fine_tuning),
    *(gpu_insights, zeus, stable_diffusion, mlx_operations),
)
