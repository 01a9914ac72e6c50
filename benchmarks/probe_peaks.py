"""A probe's rate, over the best that its framework or NumPy reaches. Target: at least 95%.

usage: python -m benchmarks.probe_peaks torch|tensorflow [TURNS]

A sweep, with sizes between the probe's own too, picks each rival's best size. That size is then
timed afresh, because the best of many noisy figures is too good. In each turn the probe climbs its
sizes again, then alternates with the rivals block by block.
"""

import statistics
import sys
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from benchmarks.beside import case_of, in_turns, show, supervisor_of, timed
from benchmarks.held import held
from benchsuite_runner.manager.local_machine import LocalMachine
from benchsuite_runner.manager.supervisor import Supervisor

SIDES = (256, 384, 512, 768, 1024, 1536, 2048, 3072)
TIMES_THE_CACHE = (4.5, 6, 8, 16, 32)
BLOCKS = 8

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


def blocks_of(library: str, workload: str, size: int, seconds: float) -> Callable[[], float]:
    """Times a block at each call, in the probe's own unit: 10⁹ FLOP or bytes a second."""
    step = step_of(library, workload, size)
    # The first step wakes the threads, so the quickest of a few says how many fill a block.
    steps = max(1, round(seconds / min(timed(step) for _ in range(4))))
    work = 2 * size**3 if workload == "matmul" else 12 * size

    def rate() -> float:
        took = timed(lambda: [step() is None for _ in range(steps)])
        # NumPy's threads spin on for a while, and would slow whatever comes next.
        time.sleep(0.2 if (library, workload) == ("numpy", "matmul") else 0.02)
        return work * steps / took / 1e9

    return rate


def medians(sides: dict[Any, Callable[[], float]], blocks: int) -> dict[Any, float]:
    return {name: statistics.median(rates) for name, rates in in_turns(sides, blocks).items()}


def best_size(library: str, workload: str, sizes: Sequence[int]) -> int:
    swept = medians({size: blocks_of(library, workload, size, 0.1) for size in sizes}, 5)
    print(f"  {library}: " + ", ".join(f"{size}: {rate:.0f}" for size, rate in swept.items()))
    return max(swept, key=swept.__getitem__)


def judge(
    supervisor: Supervisor, machine: LocalMachine, framework: str, workload: str, turns: int
) -> None:
    key = case_of(machine, framework, workload)
    cache_bytes = key.cache_bytes
    sizes = SIDES if workload == "matmul" else [int(n * cache_bytes / 8) for n in TIMES_THE_CACHE]
    best = {library: best_size(library, workload, sizes) for library in (framework, "numpy")}
    found = []
    with held(supervisor, [key] * turns) as probe:
        for _ in range(turns):
            rivals = {name: blocks_of(name, workload, size, 0.2) for name, size in best.items()}
            found.append(medians({"probe": probe.block, **rivals}, BLOCKS))
            probe.next_case()
        rounds = probe.rounds()
    print(f"  the probe chose {[one.size for one in rounds]}")
    ours = [(one.work or 0) / turn["probe"] for one, turn in zip(rounds, found, strict=True)]
    theirs = {library: [turn[library] for turn in found] for library in best}
    for library, size in best.items():
        show(f"{workload}, {framework}, over {library} at {size}", ours, theirs[library])
    show(f"{workload}, the best of {framework} over NumPy's", *theirs.values())


def main(framework: str, turns: str = "8") -> None:
    with supervisor_of(framework) as (supervisor, machine):
        for workload in ("matmul", "membw"):
            judge(supervisor, machine, framework, workload, int(turns))


if __name__ == "__main__":
    main(*sys.argv[1:])
