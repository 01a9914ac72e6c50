"""How often `ab` finds a model with more work, and how often it calls twins different.

usage: python -m benchmarks.ab_verdicts [--tries N] [--extra PERCENT]... [--seconds N] [--pyperf]

The model is a perceptron, whose hidden layers are made wider. Targets, of 20 tries within two
minutes each: 10% more work is `slower` in 18; twins differ in at most 2 and are `equivalent` in 14.
With --pyperf, each try is followed by pyperf's (`pip install pyperf`), given as long as `ab` took.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

MODEL = """
import torch
from torch import nn

def make():
    blocks = [[nn.Linear(256, {width}), nn.ReLU(), nn.Linear({width}, 256)] for _ in range(2)]
    return nn.Sequential(*blocks[0], *blocks[1]), torch.randn(256, 256), nn.MSELoss()
"""
WIDTH = 800
PYPERF_SETUP = """
import runpy, torch
model, batch, loss = runpy.run_path({file!r})["make"]()
optimizer, targets = torch.optim.Adam(model.parameters()), torch.zeros_like(batch)
"""
PYPERF_STEP = "optimizer.zero_grad(); loss(model(batch), targets).backward(); optimizer.step()"


def python(*arguments: object) -> str:
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def by_pyperf(files: list[Path], seconds: float) -> tuple[str, float]:
    """Its own verdict, and the speed-up. It times one side and then the other."""
    import pyperf

    with tempfile.TemporaryDirectory() as folder:
        results = [Path(folder, f"{side}.json") for side in "ab"]
        for file, result in zip(files, results, strict=True):
            end = time.monotonic() + seconds / 2
            options = (
                "--processes=1",
                "--values=10",
                "--loops=10",
                "--name=step",
                "--append",
                result,
            )
            while time.monotonic() < end:
                setup = PYPERF_SETUP.format(file=str(file))
                python("-m", "pyperf", "timeit", *options, "--setup", setup, PYPERF_STEP)
        said = python("-m", "pyperf", "compare_to", "--min-speed=5", *results)
        a, b = (pyperf.Benchmark.load(str(result)).mean() for result in results)
    verdict = next((word for word in ("slower", "faster") if word in said), "not significant")
    return verdict, a / b


def report(what: str, tries: list[tuple[str, float]]) -> None:
    verdicts = ", ".join(f"{n} {verdict}" for verdict, n in Counter(v for v, _ in tries).items())
    changes = [1 / speedup - 1 for _, speedup in tries]
    print(
        f"{what}: {verdicts}; B's time is {statistics.median(changes):+.1%} at the median, "
        f"{min(changes):+.1%} to {max(changes):+.1%}",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--tries", type=int, default=20)
    parser.add_argument("--extra", type=float, action="append")
    parser.add_argument("--seconds", type=float, default=120)
    parser.add_argument("--pyperf", type=int, nargs="?", const=20, default=0, metavar="TRIES")
    options, for_ab = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as folder:
        for extra in options.extra or [10, 0]:
            files = [Path(folder, f"{side}.py") for side in "ab"]
            for file, width in zip(files, (WIDTH, round(WIDTH * (1 + extra / 100))), strict=True):
                file.write_text(MODEL.format(width=width), encoding="utf-8")
            ours, theirs, took = [], [], []
            for number in range(options.tries):
                command = [sys.executable, "-m", "benchsuite", "ab", *(f"{f}:make" for f in files)]
                command += ["--json", f"--seconds={options.seconds}", *for_ab]
                # A gate's exit status is not an error.
                result = json.loads(subprocess.run(command, capture_output=True).stdout)
                ours.append((result["verdict"], result["speedup"]))
                took.append(result["seconds"])
                if number < options.pyperf:
                    theirs.append(by_pyperf(files, took[-1]))
                print(json.dumps(result), theirs[number:], file=sys.stderr, flush=True)
            times = f"in {statistics.median(took):.0f} s at the median, {max(took):.0f} s at most"
            report(f"{extra:g}% more work, ab {times}", ours)
            if theirs:
                report(f"{extra:g}% more work, pyperf", theirs)


if __name__ == "__main__":
    main()
