"""The timings that the fit takes: the published tables and the shipped runs and reports."""

import csv
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from benchsuite_registry.analysis.results.pooling import grouped
from benchsuite_registry.analysis.results.records import machine_of, timings_of
from benchsuite_registry.analysis.scale import hardware
from benchsuite_registry.analysis.scale.jobs import CountedJob, amounts_of_timed
from benchsuite_registry.analysis.scale.machines import spec_of_device
from benchsuite_registry.analysis.scale.own_results import figure_sd, figures_of
from benchsuite_registry.analysis.scale.public_tables import PUBLIC_TABLES
from benchsuite_registry.analysis.scale.step_time import PCIE_BYTES_PER_SECOND
from benchsuite_registry.catalogue.cpus import cpu_named
from benchsuite_registry.catalogue.names import gpu_of
from benchsuite_registry.catalogue.spec import Spec
from benchsuite_registry.store.reference import reference_files, shipped_folder
from benchsuite_runner.protocol import Linear, PassCount
from benchsuite_runner.schema.reading import read_bundle
from tools.speed_model import priors
from tools.speed_model.fit import Observation
from tools.speed_model.tables import Published

FOLDER = Path(__file__).parents[2] / "data" / "published"
SOURCES = {
    "torchvision": "lamikr/pytorch-gpu-benchmark",
    "timm": "huggingface/pytorch-image-models",
    "timm-compiled": "huggingface/pytorch-image-models",
    "neusight": "sitar-lab/NeuSight",
    "fms": "foundation-model-stack/fms-acceleration",
    "gpu-insights-ver1": "xiaoran007/GPU-Insights",
    "gpu-insights-ver2": "xiaoran007/GPU-Insights",
    "zeus": "ml-energy/zeus",
    "stable-diffusion": "LambdaLabsML/lambda-diffusers",
    "mlx": "TristanBilot/mlx-benchmark",
}
_AMOUNTS = (
    *("convolution_flop", "depthwise_flop", "matmul_flop"),
    *("bytes_moved", "convolution_bytes", "matmul_bytes"),
)


def write_published(rows: Iterable[Published], counts: Mapping[str, CountedJob]) -> None:
    _write("timings.csv", Published._fields, (r._replace(seconds=_round(r.seconds)) for r in rows))
    header = [f"{name}_{part}" for name in _AMOUNTS for part in Linear._fields]
    lines = (
        [job, work.launches, _round(gradients)]
        + [_round(part) for name in _AMOUNTS for part in getattr(work, name)]
        for job, (work, gradients) in sorted(counts.items())
    )
    _write("jobs.csv", ["job", "launches", "gradient_bytes", *header], lines)


def _round(value: float) -> float:
    rounded = float(f"{value:.4g}")
    return int(rounded) if rounded.is_integer() else rounded


def _write(name: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    with (FOLDER / name).open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([header, *rows])


def _read(name: str) -> list[list[str]]:
    return list(csv.reader((FOLDER / name).read_text("utf-8").splitlines()))[1:]


def published() -> list[Published]:
    return [
        Published(table, device, int(count), job, int(batch), float(seconds), series)
        for table, device, count, job, batch, seconds, series in _read("timings.csv")
    ]


@cache
def job_counts() -> dict[str, CountedJob]:
    found = {}
    for job, launches, gradients, *parts in _read("jobs.csv"):
        lines = map(Linear, map(float, parts[::2]), map(float, parts[1::2]))
        amounts: dict[str, Any] = dict(zip(_AMOUNTS, lines, strict=True))
        work = PassCount(**amounts, launches=int(launches))
        found[job] = CountedJob(work, float(gradients))
    return found


@cache
def spec_named(name: str) -> Spec:
    spec = cpu_named(name) if name.startswith("Core") else gpu_of(name)
    if spec is None:
        raise SystemExit(f"the catalogue has no {name!r}")
    return spec


def precision_of(row: Published) -> str:
    return row.job.split(":")[3]


def upload_seconds(row: Published) -> float:
    """One table's steps include copying the batch to the GPU, which a counted step does not."""
    if row.table != "torchvision":
        return 0.0
    value_bytes = 2 if precision_of(row) == "fp16" else 4
    return row.batch_size * 3 * 224**2 * value_bytes / PCIE_BYTES_PER_SECOND


def published_observations() -> Iterator[Observation]:
    """Several GPUs are left out. They only check the cost of communication."""
    for row in published():
        if row.device_count == 1:
            spec = spec_named(row.device)
            yield Observation(
                row.table,
                SOURCES[row.table],
                spec.name,
                spec,
                job_counts()[row.job].amounts(row.batch_size, precision_of(row)),
                math.log(row.seconds - upload_seconds(row)),
                priors.FIGURE_SDS.get(row.table),
                row.series,
                "linked" if row.table == "mlx" else "reported",
            )


def reference_observations() -> Iterator[Observation]:
    """`machine` is the reference machine's id, and then its device."""
    bundles = [read_bundle(f.read_bytes()).bundle for f in reference_files(shipped_folder())]
    for same in grouped(bundles, lambda bundle: machine_of(bundle).machine_id):
        machine = machine_of(same[0])
        if machine.source in PUBLIC_TABLES:
            continue
        figures = figures_of([t for bundle in same for t in timings_of(bundle)], machine)
        for device, number, log_seconds in zip(*figures[2:], strict=True):
            key, job = figures.devices[device], figures.jobs[number]
            spec, amounts = spec_of_device(machine, key), amounts_of_timed(job)
            if spec and amounts is not None and not hardware.is_emulated(spec, job.arithmetic):
                yield Observation(
                    "measured" if job.is_measured else "report",
                    machine.source or "benchsuite's own runs",
                    f"{machine.machine_id} {key.device}",
                    spec,
                    amounts,
                    float(log_seconds),
                    figure_sd(job),
                    basis=machine.origin,
                )


def all_observations() -> list[Observation]:
    return [*published_observations(), *reference_observations()]
