"""A probe's rate, over the best that its framework or NumPy reaches. Target: at least 95%.

usage: python -m benchmarks.probe_peaks torch|tensorflow [TURNS]

A sweep, with sizes between the ladder's rungs too, picks each rival's best size. That size is then
timed afresh in turns with the probe, because the best of many noisy figures is too good.
"""

import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from benchmarks.beside import in_turns, show, timed
from benchmarks.inside import become_worker, figure
from benchsuite_runner.worker import cases

SIDES = (256, 384, 512, 768, 1024, 1536, 2048, 3072)
TIMES_THE_CACHE = (4.5, 6, 8, 16, 32)

Step = Callable[[], object]


def step_of(library: str, workload: str, size: int) -> Step:
    shape = (size, size) if workload == "matmul" else (size,)
    a, b, out = (np.full(shape, 0.5, np.float32) for _ in range(3))
    if library == "tensorflow":
        import tensorflow as tf

        total, left, right = tf.Variable(a), tf.constant(a), tf.constant(b)
        if workload == "matmul":
            return lambda: tf.matmul(left, right)
        return lambda: total.assign_add(right, read_value=False)
    api: Any = np
    if library == "torch":
        import torch as api

        a, b, out = (api.from_numpy(array).clone() for array in (a, b, out))
    if workload == "matmul":
        return lambda: api.matmul(a, b, out=out)
    return lambda: api.add(a, b, out=a)


def rate(library: str, workload: str, size: int, seconds: float) -> float:
    """In the probe's own unit: 10⁹ FLOP or bytes a second."""
    step = step_of(library, workload, size)
    step()
    steps = max(1, round(seconds / 5 / timed(step)))
    blocks = [timed(lambda: [step() is None for _ in range(steps)]) for _ in range(5)]
    # NumPy's threads spin on for a while, and would slow whatever comes next.
    time.sleep(0.2 * (library == "numpy"))
    work = 2 * size**3 if workload == "matmul" else 12 * size
    return work * steps / statistics.median(blocks) / 1e9


def main(framework: str, turns: str = "8") -> None:
    backend, case_of = become_worker(framework)
    for workload in ("matmul", "membw"):
        case = case_of(workload)
        past_caches = [int(times * case["cache_bytes"] / 8) for times in TIMES_THE_CACHE]
        sides = {"probe": lambda case=case: 1 / figure(cases.measure(backend, case, cold=False))}
        for library in (framework, "numpy"):
            sizes = SIDES if workload == "matmul" else past_caches
            swept = {size: rate(library, workload, size, 0.25) for size in sizes}
            best = max(swept, key=swept.__getitem__)
            print(f"  {library}: " + ", ".join(f"{n}: {r:.0f}" for n, r in swept.items()))
            sides[f"{library} at {best}"] = partial(rate, library, workload, best, 1)
        found = in_turns(sides, int(turns))
        for rival in list(sides)[1:]:
            show(f"{workload}, {framework}, over {rival}", found["probe"], found[rival])


if __name__ == "__main__":
    main(*sys.argv[1:])
