"""`predict` on five networks outside the suite: from one core to two, against a real run on two.

It uses the shipped "shared VM" runs, so it means something only on that machine. Elsewhere, first
make `standard` runs with and without `taskset -c 0`, and set BENCHSUITE_REGISTRY to where they are.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

NETWORKS = ("autoencoder", "lstm", "separable", "vgg", "encoder")


def call(*arguments: str, cpus: set[int]) -> Any:
    command = [
        sys.executable,
        "-m",
        "benchsuite",
        *arguments,
        "--device=cpu",
        "--rounds=3",
        "--json",
    ]
    pinned = ["taskset", "-c", ",".join(map(str, cpus)), *command]
    return json.loads(subprocess.run(pinned, capture_output=True, check=True).stdout)


def main() -> None:
    every = os.sched_getaffinity(0)
    errors, held = [], 0
    for name in NETWORKS:
        model = f"--model={Path(__file__).with_name('outside_networks.py')}:{name}"
        guesses = call("predict", model, cpus={min(every)})["predictions"]
        with tempfile.TemporaryDirectory() as folder:
            run = call("run", model, "--no-ingest", f"--out={folder}", cpus=every)
        guess = next(row for row in guesses if row["machine_id"] == run["machine_id"])
        truth = run["results"][0]["step_seconds"]
        errors.append(guess["step_seconds"] / truth - 1)
        held += guess["low"] <= truth <= guess["high"]
        print(f"{name}: {errors[-1]:+.0%}, interval ×/÷{guess['high'] / guess['step_seconds']:.2f}")
    print(f"median error {statistics.median(map(abs, errors)):.0%}; {held} of {len(errors)} held")


if __name__ == "__main__":
    main()
