"""Make the bundles of data/public-timings from the published tables.

usage: python tools/import_public_timings.py FOLDER

FOLDER has a folder for each source, named as in `READERS`, with that repository's result files.
Only fp32 is taken, and only single cards that the catalogue knows.
"""

import csv
import json
import re
import statistics
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from benchsuite_registry.analysis.scale.public_tables import PUBLIC_TABLES
from benchsuite_registry.catalogue.names import gpu_of
from benchsuite_registry.catalogue.spec import CATALOGUE_PREFIX
from benchsuite_runner.schema.bundle import Bundle

OUT = Path(__file__).parents[1] / "data" / "public-timings"


class TableRow(NamedTuple):
    """`case` holds the fields of a reported case that differ from row to row."""

    device: str
    job: str
    case: dict[str, Any]
    caveat: str | None = None


def _observed(kind: str, seconds: float) -> list[dict[str, Any]]:
    return [{"kind": kind, "seconds": float(f"{seconds:.4g}")}]


def torchvision_steps(folder: Path) -> Iterator[TableRow]:
    """The small networks show each host's fixed cost, which the large ones have too."""
    networks = ("squeezenet1_1", "resnet18", "resnet50", "resnet152", "wide_resnet50_2", "vgg16")
    # Two are second tables of one card. The third has a batch size that no other card has.
    left_out = ("GeForce_RTX_2080_TI", "AMD_Radeon_RX_7700S_NO_OPT", "AMD_Radeon_RX_7800_XT")
    for file in sorted(folder.glob("*/*/*float_model_train_benchmark.csv")):
        if file.parent.name not in left_out:
            rows = list(csv.DictReader(file.read_text("utf-8").splitlines()))
            for network in filter(rows[0].__contains__, networks):
                seconds = statistics.median(float(row[network]) for row in rows) / 1000
                case = {"batch_size": 12, "observations": _observed("step", seconds)}
                yield TableRow(file.parent.name.removesuffix("_V2"), f"{network}-train", case)


def gpu_insights_scores(folder: Path) -> Iterator[TableRow]:
    """Where a card has several rows of one job, the best is kept."""
    rows = json.loads((folder / "benchmark-data.json").read_text("utf-8"))["benchmarks"]
    for row in sorted(rows, key=lambda row: row["fp32"]):
        name = re.sub(r"NVIDIA vGPU \((.*)\)| \(\d+W\)", r"\1", row["device"])
        if cores := re.fullmatch(r"\d+ Cores", row["note"]):
            name += f" {cores[0]}"
        has_stock_rows = re.search(
            r"vGPU \(RTX [34]090|2080 Ti 22GB", f"{row['device']} {row['memory']}"
        )
        is_known = row["vendor"] in ("nvidia", "amd", "apple", "intel")
        if is_known and not has_stock_rows and not re.search(r"\d GPUs|^\dx ", row["device"]):
            is_modified = "RTX 4080" in name or "Expansion" in row["note"]
            caveat = "The card had more memory than it is sold with." if is_modified else None
            job = f"{row['model']}-{row['version']}"
            memory = f" {row['memory']}" if re.search("[AV]100", name) else ""
            yield TableRow(name + memory, job, {"score": float(row["fp32"])}, caveat)


def zeus_epochs(folder: Path) -> Iterator[TableRow]:
    """Each job at the largest batch size that every card has, and the highest power limit."""
    cards = {
        "p100": "P100 PCIe 16GB",
        "v100": "V100 PCIe 32GB",
        "a40": "A40",
        "rtx6000": "RTX 6000",
    }
    jobs = {"imagenet": 128, "librispeech": 64, "sentiment140": 64, "squad": 24}
    for key, card in cards.items():
        text = (folder / f"summary_power_{key}.csv").read_text("utf-8")
        for row in sorted(csv.DictReader(text.splitlines()), key=lambda r: float(r["power_limit"])):
            if (batch := int(row["batch_size"])) == jobs.get(row["dataset"]):
                epoch = _observed("mean_epoch", float(row["time_per_epoch"]))
                job = f"{row['network'].partition('_')[0]}-{row['dataset']}"
                yield TableRow(card, job, {"batch_size": batch, "observations": epoch})


def mlx_operations(folder: Path) -> Iterator[TableRow]:
    """PyTorch's column, and not MLX's. A chip's later table replaces its earlier one."""
    operations = {
        "Linear / dim=100x1024x512 ": "linear",
        "MatMul / dim=1000x1024x64 ": "batched-matmul",
        "Conv2d / dim=100x256x256x3 ": "conv-3-channels",
        "Conv2d / dim=1x256x256x128 ": "conv-128-channels",
        "ReLU / dim=64x128x1024 ": "relu",
    }
    cards = {"Tesla V100 PCIe": "V100 PCIe 32GB", "Tesla V100 NVLink": "V100 SXM2 32GB"}
    cards |= {"RTX4090": "RTX 4090", "A100 80GB": "A100 PCIe 80GB"}
    device, caveat, column = "", None, 0
    for line in (folder / "detailed_benchmark.md").read_text("utf-8").splitlines():
        title, cells = line.lstrip("*"), [cell.strip() for cell in line.split("|")]
        if chip := re.match(r"M\d(?: Pro| Max| Ultra)?", title):
            cores = re.search(r"(\d+)GPU", title)
            device = f"Apple {chip[0]} {cores[1]} cores" if cores else f"Apple {chip[0]}"
            caveat = None if cores else "The GPU's cores are not stated; the most are assumed."
        elif card := next((name for start, name in cards.items() if title.startswith(start)), None):
            device, caveat = card, None
        elif "Operation" in cells:
            column = cells.index("mps" if "mps" in cells else "cuda")
        for start, job in operations.items():
            if line.startswith(f"| {start}"):
                case = {"observations": _observed("step", float(cells[column]) / 1000)}
                yield TableRow(device, job, case, caveat)


READERS: dict[str, tuple[Callable[[Path], Iterator[TableRow]], str]] = {
    "pytorch-gpu-benchmark": (
        torchvision_steps,
        "pytorch-gpu-benchmark's steps have no optimiser, and its software spans seven years. At "
        "batch 12 a fast GPU mostly waits for its host.",
    ),
    "gpu-insights": (
        gpu_insights_scores,
        "GPU-Insights gives scores, of which only ratios mean anything. Its fp32 allows TF32, "
        "channels-last and torch.compile.",
    ),
    "zeus": (
        zeus_epochs,
        "Zeus's hosts differ, its epochs probably include loading, and its tables do not say which "
        "version of a card was used.",
    ),
    "mlx-benchmark": (
        mlx_operations,
        "mlx-benchmark times single operations, not training, with several versions of PyTorch.",
    ),
}


def bundles_of(folder: Path) -> Iterator[Bundle]:
    read, caveat = READERS[folder.name]
    source = next(name for name in PUBLIC_TABLES if name.lower().endswith(f"/{folder.name}"))
    table, by_card = PUBLIC_TABLES[source], defaultdict[Any, dict[str, TableRow]](dict)
    for row in read(folder):
        if (card := gpu_of(row.device)) is None:
            raise SystemExit(f"{source}: the catalogue has no {row.device!r}")
        by_card[card][row.job] = row
    for card, rows in by_card.items():
        shared = {"framework": "torch", "device": card.device, "precision": "fp32"}
        document = {
            "format_version": 1,
            "suite_version": 1,
            "origin": "reported",
            "run_id": f"{folder.name}-{card.machine_id.removeprefix(CATALOGUE_PREFIX)}",
            "source": {
                "name": source,
                "place": card.name,
                "url": f"https://github.com/{source}/tree/{table.commit}",
                "licence": table.licence,
                "credit": table.credit,
            },
            "caveats": [caveat, *sorted({row.caveat for row in rows.values() if row.caveat})],
            "fingerprint": {"gpus": [{"model": card.name}], "gpu_count": 1},
            "cases": [
                {
                    "workload": f"custom/{folder.name}/{job}",
                    "gpu_model": card.name,
                    **shared,
                    **row.case,
                }
                for job, row in sorted(rows.items())
            ],
        }
        yield Bundle.model_validate(document)


def main() -> None:
    if len(sys.argv) != 2:
        raise SystemExit(__doc__)
    OUT.mkdir(exist_ok=True)
    for name in READERS:
        for bundle in bundles_of(Path(sys.argv[1], name)):
            text = bundle.to_json(with_defaults=False)
            (OUT / f"{bundle.run_id}.json").write_text(text, "ascii", newline="\n")


if __name__ == "__main__":
    main()
