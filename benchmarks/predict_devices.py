"""`predict --on` against published timings, with the judged GPU hidden.

usage: python -m benchmarks.predict_devices PYTORCH_GPU_BENCHMARK_FOLDER TIMM_RESULTS_FOLDER CACHE

For each GPU, the scale and the calibration are fitted again without it. Targets: a median error of
25%, and 85% to 95% inside the 90% interval. It also prints the calibration of all the GPUs, which
is the one in `analysis/predict/gpu_time.py`. CACHE is a file that keeps the models' counts.
It needs the `models` extra.
"""

import csv
import math
import pickle
import random
import statistics
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchsuite_registry.analysis.predict.gpu_time import Calibration, GpuEvidence, pass_time
from benchsuite_registry.analysis.scale.scale import Scale, Z
from benchsuite_registry.catalogue.names import gpu_of
from benchsuite_registry.lookup import reference_results
from benchsuite_registry.store.store import Store
from benchsuite_runner.protocol import PassCount
from benchsuite_runner.worker.backends.pytorch import meta_count

NETWORKS = (
    *("resnet18", "resnet50", "resnet101", "resnext50_32x4d", "wide_resnet50_2", "vgg16"),
    *("vgg19_bn", "densenet121", "squeezenet1_0", "mnasnet1_0", "shufflenet_v2_x1_0"),
)
TIMM_MODELS = 80
FITTED = ("ordinary_seconds", "convolution_power", "plain_half_gain", "launch_seconds")


class Timed(NamedTuple):
    table: str
    gpu: str
    model: tuple[str, str, str, str, int | None]
    batch_size: int
    seconds: float


def torchvision_rows(folder: Path) -> Iterator[Timed]:
    for file in sorted(folder.glob("*/*/*_benchmark.csv")):
        if not file.parent.name.endswith(("NO_OPT", "2080_TI")):
            gpu = gpu_of(file.parent.name.removesuffix("_V2")).name
            batch = 4 if "7800" in file.name else 12
            task = "train" if "train" in file.name else "infer"
            precision = "fp16" if "half" in file.name else "fp32"
            rows = list(csv.DictReader(file.read_text().splitlines()))
            for name in filter(rows[0].__contains__, NETWORKS):
                seconds = statistics.median(float(row[name]) for row in rows) / 1000
                yield Timed(
                    "torchvision", gpu, ("torchvision", name, task, precision, 224), batch, seconds
                )


def timm_rows(folder: Path) -> Iterator[Timed]:
    tables = {}
    for card in ("3090", "5090"):
        (file,) = folder.glob(f"*amp*{card}.csv")
        rows = csv.DictReader(file.read_text().splitlines())
        tables[gpu_of(card).name] = {
            (row["model"], int(row["infer_img_size"])): row for row in rows
        }
    shared = sorted(set.intersection(*map(set, tables.values())))
    for name, size in random.Random(0).sample(shared, TIMM_MODELS):
        for gpu, rows in tables.items():
            row = rows[name, size]
            model = "timm", name, "infer", "fp16", size
            yield Timed(
                "timm",
                gpu,
                model,
                int(row["infer_batch_size"]),
                float(row["infer_step_time"]) / 1000,
            )


def counted(
    library: str, name: str, task: str, precision: str, size: int | None
) -> PassCount | None:
    """As each table ran it: timm under autocast, and the other in 16 bits with no optimiser."""
    named = {
        "library": library,
        "name": name,
        "task": task,
        "image_size": size,
        "optimizer": "none",
    }
    named |= {"tokens": None, "new_tokens": 0, "lora_rank": None}
    case: Any = {"workload": {"named": named}, "precision": "fp32", "batch_size": 2}
    try:
        parts = meta_count.meta_parts(case)
        if precision == "fp16" and library == "timm":
            parts = parts._replace(autocast="fp16")
        elif precision == "fp16":
            halved = meta_count.mapped(
                lambda t: t.half() if t.is_floating_point() else t, parts.batch
            )
            parts = parts._replace(model=parts.model.half(), batch=halved)
        return (
            meta_count.count_parts(parts, precision, ["cuda"], guesses_values=True)
            .steps["cuda"]
            .passes[0]
        )
    except Exception as error:
        print(f"{name} is left out: {str(error)[:100]}", file=sys.stderr)
        return None


def estimates(
    rows: Sequence[Timed], counts: dict[Any, Any], gpus: dict[str, GpuEvidence], fitted: Calibration
) -> Any:
    """The logarithm of each estimate ÷ its truth, and its deviation."""
    found = (
        pass_time(counts[r.model], r.batch_size, r.model[3], gpus[r.gpu], fitted) for r in rows
    )
    return np.array(
        [(math.log(e.seconds / r.seconds), e.log_sd) for e, r in zip(found, rows, strict=True)]
    ).T


def calibrate(
    rows: Sequence[Timed], counts: dict[Any, Any], gpus: dict[str, GpuEvidence]
) -> Calibration:
    """Reweighted Gauss-Newton steps on the parameters' logarithms. Then the deviations."""
    start = np.log([getattr(Calibration(), name) for name in FITTED])

    def at(logs: Any) -> Calibration:
        return Calibration()._replace(**dict(zip(FITTED, np.exp(logs).tolist(), strict=True)))

    logs, unit = start, np.eye(len(FITTED))
    for _ in range(6):
        errors, sds = estimates(rows, counts, gpus, at(logs))
        slopes = np.array(
            [(estimates(rows, counts, gpus, at(logs + 0.01 * e))[0] - errors) / 0.01 for e in unit]
        )
        weights = 1 / (4 * sds**2 + errors**2)
        logs = logs - np.linalg.solve(slopes * weights @ slopes.T + unit, slopes * weights @ errors)
    # With no doubt of the cards or the host, what is left of the variance is the work's share.
    sure = {name: gpu._replace(log_sd=0) for name, gpu in gpus.items()}
    only_work = at(logs)._replace(work_sd=1, host_sd=0, maker_sd=0)
    errors, roots = estimates(rows, counts, sure, only_work)
    is_nvidia, is_work = np.array([gpus[r.gpu].spec.maker == "NVIDIA" for r in rows]), roots > 0.7
    work_sd, host_sd, other_sd = (
        float(np.quantile(abs(errors[part]), 0.9)) / Z
        for part in (is_nvidia & is_work, is_nvidia & ~is_work, ~is_nvidia)
    )
    maker_sd = math.sqrt(other_sd**2 - work_sd**2)
    return at(logs)._replace(work_sd=work_sd, host_sd=host_sd, maker_sd=maker_sd)


def with_a_dozen(rows: Sequence[Timed], counts: dict[Any, Any], gpu: GpuEvidence) -> float:
    """The median error, when the card's speed is refitted to twelve of its own figures."""
    medians = []
    for seed in range(20):
        shuffled, placed = random.Random(seed).sample(rows, len(rows)), gpu
        for _ in range(3):
            errors, _ = estimates(shuffled[:12], counts, {rows[0].gpu: placed}, Calibration())
            placed = placed._replace(speed=placed.speed * math.exp(np.median(errors)))
        errors, _ = estimates(shuffled[12:], counts, {rows[0].gpu: placed}, Calibration())
        medians.append(np.median(abs(errors)))
    return math.expm1(np.median(medians))


def report(what: str, errors: Any, sds: Any) -> None:
    median, inside = math.expm1(np.median(abs(errors))), np.mean(abs(errors) <= Z * sds)
    print(f"{what}: {len(errors)} figures, median error {median:.0%}, {inside:.0%} inside")


def main(torchvision_folder: str, timm_folder: str, cache: str) -> None:
    rows = [*torchvision_rows(Path(torchvision_folder)), *timm_rows(Path(timm_folder))]
    counts = pickle.loads(Path(cache).read_bytes()) if Path(cache).exists() else {}
    counts |= {model: counted(*model) for model in {row.model for row in rows} - set(counts)}
    Path(cache).write_bytes(pickle.dumps(counts))
    rows = [row for row in rows if counts[row.model]]
    with tempfile.TemporaryDirectory() as folder:
        reference = reference_results(Store(folder).reader())
    names = sorted({row.gpu for row in rows})

    def evidence(hidden: str | None) -> dict[str, GpuEvidence]:
        scale = Scale([each for each in reference if not each.spec or each.spec.name != hidden])
        places = {name: scale.place_of_card(gpu_of(name)) for name in names}
        return {name: GpuEvidence(p.spec, p.speed, p.log_sd) for name, p in places.items()}

    fitted = calibrate(rows, counts, gpus := evidence(None))
    print(", ".join(f"{name}={value:.3g}" for name, value in fitted._asdict().items()))
    report("Nothing hidden, as shipped", *estimates(rows, counts, gpus, Calibration()))
    for name in sorted({row.gpu for row in rows if row.table == "timm"}):
        own = [row for row in rows if (row.table, row.gpu) == ("timm", name)]
        print(f"{name}, timm, with a dozen figures: {with_a_dozen(own, counts, gpus[name]):.0%}")
    judged, results = [], []
    for name in names:
        gpus, own = evidence(name), [row for row in rows if row.gpu == name]
        fitted = calibrate([row for row in rows if row.gpu != name], counts, gpus)
        judged += own
        results.append(estimates(own, counts, gpus, fitted))
        report(f"  {name}", *results[-1])
    found, tables = np.concatenate(results, axis=1), np.array([row.table for row in judged])
    for table in ("torchvision", "timm"):
        report(f"Hidden, {table}", *found[:, tables == table])
    is_nvidia = np.array([gpu_of(row.gpu).maker == "NVIDIA" for row in judged])
    report("Hidden, NVIDIA", *found[:, is_nvidia])
    report("Hidden, AMD", *found[:, ~is_nvidia])
    report("Hidden, all", *found)


if __name__ == "__main__":
    main(*sys.argv[1:])
