"""Checks a report against py-spy, which samples the same run from outside the process.

    python -m benchmarks.script_py_spy SCRIPT [ARGS...]

For each of the script's lines it prints the share of the run that each sampler charged to it.
"""

import json
import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path


def from_py_spy(file: Path, script: Path) -> Counter[int]:
    lines: Counter[int] = Counter()
    for row in file.read_text(encoding="utf-8").splitlines():
        stack, _, samples = row.rpartition(" ")
        own = re.findall(rf"\({re.escape(str(script))}:(\d+)\)", stack)
        if own and "tracing/script.py" in stack:
            lines[int(own[-1])] += int(samples)
    return lines


def from_benchsuite(file: Path, script: Path) -> Counter[int]:
    saved = json.loads(file.read_text(encoding="utf-8"))
    frames, profile = saved["shared"]["frames"], saved["profiles"][0]
    lines: Counter[int] = Counter()
    for stack, seconds in zip(profile["samples"], profile["weights"], strict=True):
        if own := [frames[n]["line"] for n in stack if Path(frames[n]["file"]) == script]:
            lines[own[-1]] += seconds
    return lines


def main(name: str, *arguments: str) -> None:
    script = Path(name).resolve()
    with tempfile.TemporaryDirectory() as folder:
        theirs, ours = Path(folder, "py-spy.txt"), Path(folder, "trace.json")
        py_spy = [Path(sys.executable).with_name("py-spy"), "record", "--output", theirs]
        py_spy += ["--format", "raw", "--idle", "--subprocesses", "--nonblocking", "--rate", "50"]
        watch = [sys.executable, "-m", "benchsuite", "explain", "--script", script, "--save", ours]
        # py-spy can report an error after it has written its file.
        subprocess.run([*py_spy, "--full-filenames", "--", *watch, "--", *arguments], check=False)
        sides = from_benchsuite(ours, script), from_py_spy(theirs, script)
    shares = [{line: value / side.total() for line, value in side.items()} for side in sides]
    gaps = {
        line: abs(shares[0].get(line, 0) - shares[1].get(line, 0)) for line in sides[0] | sides[1]
    }
    print("Line  benchsuite  py-spy")
    for line, _ in sides[1].most_common(6):
        print(f"{line:4}  {shares[0].get(line, 0):10.1%}  {shares[1][line]:6.1%}")
    print(f"The largest difference on any line is {100 * max(gaps.values()):.1f} points.")


if __name__ == "__main__":
    main(*sys.argv[1:])
