"""A run's wall time, over the time inside the frameworks. Target: at most 1.05.

usage: python -m benchmarks.run_overhead [OPTIONS OF RUN]

Inside are each measuring worker's import, set-up and steps, less what benchsuite itself does in
the set-up: making weights, inputs and pictures, and collecting garbage. The workers that only look
for devices, and the lead-in of each turn, count as outside. It also prints where the time went.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks.beside import timed
from benchmarks.stand_in import patched_workers

_LOG_EACH_PART = """
import json, time
from benchsuite_runner.worker import main, seeded
from benchsuite_runner.worker import measure
from benchsuite_runner.worker import images

def log(part, seconds):
    with open({log!r}, "a") as file:
        print(json.dumps([part, seconds]), file=file)

def own(module, name, part):
    real = getattr(module, name)
    def logged(*arguments):
        began = time.perf_counter()
        result = real(*arguments)
        log(part, time.perf_counter() - began)
        log("set-up", began - time.perf_counter())
        return result
    setattr(module, name, logged)

own(measure, "_collect_garbage", "collecting garbage")
for module, name in (seeded, "layer_weights"), (seeded, "batches"), (images, "jpegs"):
    own(module, name, "weights and inputs")

def run(task, turns, emit, real=main._run):
    began, logged = time.time(), dict()
    def logging(event):
        if getattr(event, "stage", None) == "ready":
            log("import", [began, time.time()])
        if one := getattr(event, "times", None):
            if id(one) not in logged:
                log("set-up", one.setup_seconds)
                log("first steps", one.first_step_seconds)
                log("warm-up", sum(seconds for _, seconds in one.warmup))
            done = logged.get(id(one), (one, 0))[1]
            log("timed blocks", sum(seconds for _, seconds in one.blocks[done:]))
            logged[id(one)] = one, len(one.blocks)
        emit(event)
    real(task, turns, logging)

main._run = run
"""
INSIDE = ("import", "set-up", "first steps", "warm-up", "timed blocks")


def main(*options: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log")
        settings = patched_workers(Path(folder), _LOG_EACH_PART.format(log=str(log)))
        settings |= {"BENCHSUITE_DATA_DIR": folder}
        command = [sys.executable, "-m", "benchsuite", "run", *options]
        wall = timed(
            lambda: subprocess.run(
                command, env=os.environ | settings, capture_output=True, check=True
            )
        )
        parts, imported_until = Counter[str](), 0.0
        for part, seconds in sorted(map(json.loads, log.read_text().splitlines())):
            if part == "import":  # Workers import at the same time.
                start, end = (max(moment, imported_until) for moment in seconds)
                seconds, imported_until = end - start, end
            parts[part] += seconds
    parts["the rest"] = wall - parts.total()
    print(", ".join(f"{part} {seconds:.0f} s" for part, seconds in parts.items()))
    print(f"wall {wall:.0f} s, {wall / sum(parts[part] for part in INSIDE):.3f}× the time inside")


if __name__ == "__main__":
    main(*sys.argv[1:])
