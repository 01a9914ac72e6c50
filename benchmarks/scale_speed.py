"""The time of `compare` and `rank` against an earlier commit's `compare`, and of `--help`.

usage: python -m benchmarks.scale_speed EARLIER_CLONE

The commands take turns, each on its own fresh registry. Targets: at most twice the earlier
`compare`, and 0.3 s for `--help`.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).parents[1]
ROUNDS = 11
COMMANDS = (["compare", "n100", "14650hx"], ["compare", "m1", "p100"], ["rank"], ["--help"])
COMMANDS += (["compare", "rtx 4060", "a100"],)


def seconds(clone: Path, data: Path, arguments: list[str]) -> float:
    packages = os.pathsep.join(str(clone / name) for name in (".", "runner", "registry"))
    variables = os.environ | {"PYTHONPATH": packages, "BENCHSUITE_DATA_DIR": str(data)}
    command, began = [sys.executable, "-m", "benchsuite", *arguments], time.perf_counter()
    subprocess.run(command, cwd=clone, env=variables, capture_output=True, check=True)
    return time.perf_counter() - began


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        runs = [(Path(sys.argv[1]).resolve(), Path(folder, "earlier"), COMMANDS[0])]
        runs += [(ROOT, Path(folder, "now"), arguments) for arguments in COMMANDS]
        # The first round makes the registries.
        _, *rounds = ([seconds(*run) for run in runs] for _ in range(ROUNDS + 1))
    earlier, *now = map(statistics.median, zip(*rounds, strict=True))
    print(f"The earlier compare: {earlier:.2f} s")
    for arguments, took in zip(COMMANDS, now, strict=True):
        print(f"{' '.join(arguments)}: {took:.2f} s, {took / earlier:.2f}× that")


if __name__ == "__main__":
    main()
