"""How often `compare` calls equal things different, and how often it finds a real 2× slowdown.

usage: python -m benchmarks.verdicts [--runs N] [--keep FOLDER]

Each run is the `run` command: 10 light cases, 5 rounds. Runs go idle and beside a neighbour in
turn, and every two of one kind are compared, so 5 runs of each give 200 pairs. Pairs that share a
run are not independent. Targets: at most 15 of 200 called different; 90% of slowdowns found.
"""

import argparse
import contextlib
import itertools
import os
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import benchsuite
from benchmarks.stand_in import patched_workers
from benchsuite_runner.stats.estimate import estimate

LIGHT = [
    *("--framework=torch", "--device=cpu", "--workload=mlp-mnist-train,dqn-cartpole"),
    *(f"--batch={size}" for size in (8, 16, 32, 64, 128)),
]
# Busy a quarter of the time, in spells of up to a second.
NEIGHBOUR = """
import random, time
while True:
    until = time.monotonic() + random.random()
    while time.monotonic() < until:
        pass
    time.sleep(3 * random.random())
"""
EACH_STEP_TWICE = """
from benchsuite_runner.worker import timing

def run(timer, step, *more, real=timing.BlockTimer.run):
    real(timer, lambda: (step(), step()), *more)

timing.BlockTimer.run = run
"""


@contextlib.contextmanager
def neighbour() -> Iterator[None]:
    with subprocess.Popen([sys.executable, "-c", NEIGHBOUR]) as process:
        try:
            yield
        finally:
            process.kill()


def make(file: Path) -> None:
    command = [sys.executable, "-m", "benchsuite", "run", *LIGHT, "--no-ingest", f"--out={file}"]
    settings = dict(os.environ)
    if file.name.startswith("doubled"):
        settings |= patched_workers(file.parent, EACH_STEP_TWICE)
    with neighbour() if file.name.startswith("beside") else contextlib.nullcontext():
        subprocess.run(command, env=settings, capture_output=True, check=True)


def rows_of(pairs: Iterable[tuple[Path, Path]]) -> list[Any]:
    with tempfile.TemporaryDirectory() as folder:
        registry = benchsuite.Registry(folder)
        return [row for a, b in pairs for row in registry.compare(a, b)["rows"]]


def report(what: str, rows: list[Any]) -> None:
    counts = ", ".join(f"{n} {v}" for v, n in Counter(row["verdict"] for row in rows).items())
    width = estimate([row["high"] / row["speedup"] for row in rows]).value
    ratio = estimate([1 / row["speedup"] for row in rows]).value
    print(f"{what}: of {len(rows)}, {counts}; b takes {ratio:.2f}× as long, ×/÷{width:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--keep", type=Path, help="runs that are there already are used again")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        idle, beside = (
            [folder / f"{kind}-{n}.json" for n in range(options.runs)]
            for kind in ("idle", "beside")
        )
        order = [*itertools.chain(*zip(idle, beside, strict=True))]
        doubled = folder / "doubled.json"
        for file in [*order[: options.runs], doubled, *order[options.runs :]]:
            if not file.exists():
                make(file)
        report("both idle", rows_of(itertools.combinations(idle, 2)))
        report("both beside a neighbour", rows_of(itertools.combinations(beside, 2)))
        report("idle against doubled", rows_of((file, doubled) for file in idle))


if __name__ == "__main__":
    main()
