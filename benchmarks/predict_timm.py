"""`predict`'s function on published timings, from 12 random rows a device.

usage: python -m benchmarks.predict_timm FOLDER [DRAWS]

FOLDER holds benchmark-infer-*.csv files from results/ of huggingface/pytorch-image-models
(Apache-2.0), whose authors measured them.
"""

import csv
import itertools
import sys
from pathlib import Path

import numpy as np

from benchsuite_registry.analysis.predict.extrapolation import extrapolate, least_squares

ROWS = 12

Timings = dict[tuple[str, str], list[float]]


def read(file: Path) -> Timings:
    """For each model and image size: seconds an image, then its sizes."""
    with file.open() as lines:
        return {
            (row["model"], row["infer_img_size"]): [
                1 / float(row["infer_samples_per_sec"]),
                *(float(row[size]) for size in ("infer_gmacs", "infer_macts", "param_count")),
            ]
            for row in csv.DictReader(lines)
            if row.get("infer_gmacs") and row.get("infer_macts")
        }


def judge(here: Timings, there: Timings, draws: int) -> tuple[float, ...]:
    """Median errors of the method and of two baselines, and the interval's coverage."""
    keys = sorted(here.keys() & there.keys())
    rows, truth = np.array([here[key] for key in keys]), np.array([there[key][0] for key in keys])
    models, results = np.array([model for model, _ in keys]), []
    for seed in range(draws):
        known = np.random.default_rng(seed).choice(len(keys), ROWS, replace=False)
        others = ~np.isin(models, models[known])
        ours = extrapolate(rows[known], truth[known], rows[others])
        baselines = [least_squares(rows[known, n:], truth[known], rows[others, n:]) for n in (1, 0)]
        errors = [np.median(abs(guess / truth[others] - 1)) for guess in (ours.seconds, *baselines)]
        results.append(
            [*errors, np.mean((ours.low <= truth[others]) & (truth[others] <= ours.high))]
        )
    return (*np.median(results, axis=0)[:3], np.mean(results, axis=0)[3])


def main(folder: str, draws: str = "200") -> None:
    devices = {
        file.stem.split("-", 5)[-1]: read(file) for file in sorted(Path(folder).glob("*.csv"))
    }
    print("from → to: median error; least squares on sizes; with the time here; 90% coverage")
    for a, b in itertools.permutations(devices, 2):
        print(
            f"{a} → {b}: "
            + "; ".join(f"{x:.1%}" for x in judge(devices[a], devices[b], int(draws)))
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
