"""How well `quick` repeats, beside an earlier release, in alternating runs.

usage: python -m benchmarks.quick_scatter FOLDER EARLIER_CLONE [--runs N]

Runs that are in FOLDER already are used again. Each figure is the median over the cases. Targets:
0.6 of the earlier release's scatter, half its intervals' width, and no more time; twin runs called
different at most 5% of the time; the first figure within 20 s.
"""

import argparse
import itertools
import json
import math
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from benchsuite_registry.analysis.compare.comparison import ratio_of
from benchsuite_registry.analysis.results.records import timings_of
from benchsuite_runner.schema.bundle import Bundle
from benchsuite_runner.schema.reading import read_bundle_file
from benchsuite_runner.stats.stopping import estimate_rounds

ROOT = Path(__file__).parents[1]
# Ways to make a round's figure from its blocks.
ESTIMATORS: dict[str, Callable[[Sequence[float]], float]] = {
    "median": statistics.median,
    "mean": statistics.fmean,
    "lower quartile": lambda blocks: statistics.quantiles(blocks, method="inclusive")[0],
    "minimum": min,
}


def make(file: Path, clone: Path) -> None:
    command = [sys.executable, "-m", "benchsuite", "run", "--profile=quick", "--no-ingest"]
    packages = os.pathsep.join(str(clone / name) for name in (".", "runner", "registry"))
    settings = {"PYTHONPATH": packages, "BENCHSUITE_DATA_DIR": str(file.with_suffix(".data"))}
    began, first = time.monotonic(), None
    with subprocess.Popen(
        [*command, f"--out={file}"],
        cwd=clone,
        env=os.environ | settings,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
    ) as process:
        assert process.stderr
        for line in process.stderr:
            first = first or (time.monotonic() - began if line.startswith(b"[1/") else None)
    assert process.returncode == 0
    file.with_suffix(".times").write_text(json.dumps([time.monotonic() - began, first]))


def by_case(bundles: list[Bundle], estimator: str = "median") -> dict[str, tuple[float, ...]]:
    """Each case's scatter between runs, its interval's half-width, and its time, as logarithms."""
    found = {}
    for cases in zip(*(bundle.cases for bundle in bundles), strict=True):
        runs = [
            estimate_rounds(
                [
                    ESTIMATORS[estimator]([s / n for n, s in one.blocks]) / (one.work or 1)
                    for one in case.rounds
                ]
            )
            for case in cases
        ]
        logs = [run.log_mean for run in runs]
        width = statistics.median(run.log_margin() or 0 for run in runs)
        name = f"{cases[0].workload} ({cases[0].framework})"
        found[name] = statistics.stdev(logs), width, statistics.fmean(logs)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("earlier", type=Path)
    parser.add_argument("--runs", type=int, default=5)
    options = parser.parse_args()
    clones, folder = {"earlier": options.earlier.resolve(), "now": ROOT}, options.folder.resolve()
    files = {side: [folder / f"{side}-{n}.json" for n in range(options.runs)] for side in clones}
    for number, side in itertools.product(range(options.runs), clones):
        if not files[side][number].with_suffix(".times").exists():
            make(files[side][number], clones[side])
    bundles = {side: [read_bundle_file(file).bundle for file in files[side]] for side in clones}
    for side in clones:
        times = [json.loads(file.with_suffix(".times").read_text()) for file in files[side]]
        whole, first = zip(*times, strict=True)
        twins = itertools.combinations(map(timings_of, bundles[side]), 2)
        verdicts = [ratio_of(*pair).verdict for runs in twins for pair in zip(*runs, strict=True)]
        different = sum(verdict in ("faster", "slower") for verdict in verdicts)
        print(
            f"{side}: {statistics.median(whole):.0f} s, first figure by {max(first):.0f} s; "
            f"{different} of {len(verdicts)} twins called different"
        )
    earlier = by_case(bundles["earlier"])
    for name, now in by_case(bundles["now"]).items():
        then = earlier[name]
        print(
            f"{name}: scatter {then[0]:.1%} to {now[0]:.1%}, interval ±{then[1]:.1%} to "
            f"±{now[1]:.1%}, time {math.exp(now[2] - then[2]):.3f}×"
        )
    for estimator in ESTIMATORS:
        cases = by_case(bundles["now"], estimator)
        scatter, width = (
            statistics.median(cases[name][part] / earlier[name][part] for name in cases)
            for part in (0, 1)
        )
        print(f"{estimator}: {scatter:.2f} of the earlier scatter, {width:.2f} of its width")


if __name__ == "__main__":
    main()
