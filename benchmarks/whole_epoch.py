"""The estimated epoch, over a real one. Target: within 10%.

usage: python -m benchmarks.whole_epoch torch|tensorflow [WORKLOAD:BATCH:TURNS...]

A real epoch goes once through a whole data set in memory, shuffled: `fit` on arrays in Keras, and
a loop that gathers each batch in PyTorch. It is not the model's first. In each turn a fresh worker
takes timed blocks before and after it, and every few seconds within it, while its clock is stopped.
A short epoch is also run on batches that were gathered beforehand, to show what gathering costs.
`fit` is also timed up to its last step, because it can sleep for long after that.
"""

import statistics
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from benchmarks.beside import case_of, show, supervisor_of, timed
from benchmarks.held import BLOCKS_OF_A_ROUND, Held, held
from benchmarks.inside import become_worker
from benchsuite_runner.protocol import CaseSpec
from benchsuite_runner.suite.workloads import WORKLOADS
from benchsuite_runner.worker import seeded

DEFAULT = ("mlp-mnist-train:32:12", "cnn-mnist-train:128:6")
# The first steps after a stop are slow, so stops are far apart.
SECONDS_BETWEEN_STOPS = 4
SHORT_SECONDS = 10

# Trains for one epoch, and calls back after each step.
Epoch = Callable[[Callable[[], object]], None]


def in_keras(network: Any, x: seeded.Array, y: seeded.Array, batch: int, gathered: bool) -> Epoch:
    import tensorflow as tf

    from benchsuite_runner.worker.backends.tensorflow.callbacks import StepCallback

    data: dict[str, Any] = {"x": x, "y": y, "batch_size": batch}
    if gathered:
        cached = tf.data.Dataset.from_tensor_slices((x, y)).batch(batch).cache()
        list(cached)
        data = {"x": cached, "shuffle": False}

    def epoch(stepped: Callable[[], object]) -> None:
        hook: Any = StepCallback()
        hook.stepped = lambda _: stepped()
        network.model.fit(**data, verbose=0, callbacks=[hook])

    return epoch


def in_torch(network: Any, x: seeded.Array, y: seeded.Array, batch: int, gathered: bool) -> Epoch:
    import torch

    inputs = torch.from_numpy(x.transpose(0, 3, 1, 2).copy() if x.ndim == 4 else x)
    labels = torch.from_numpy(y)

    def batches() -> Iterable[tuple[Any, Any]]:
        if gathered:
            return zip(inputs.split(batch), labels.split(batch), strict=True)
        return ((inputs[picks], labels[picks]) for picks in torch.randperm(len(y)).split(batch))

    def epoch(stepped: Callable[[], object]) -> None:
        for samples, answers in batches():
            network.optimizer.zero_grad()
            torch.nn.functional.cross_entropy(network.model(samples), answers).backward()
            network.optimizer.step()
            stepped()

    return epoch


def beside(epoch: Epoch, worker: Held) -> tuple[float, float, float]:
    """The worker's seconds a step, the real epoch's seconds, and those after its last step."""
    blocks = [worker.block() for _ in range(BLOCKS_OF_A_ROUND)]
    stopped = 0.0
    resumed = last_step = time.perf_counter()

    def stepped() -> None:
        nonlocal stopped, resumed, last_step
        last_step = time.perf_counter()
        if last_step - resumed > SECONDS_BETWEEN_STOPS:
            stopped += timed(lambda: blocks.append(worker.block()))
            resumed = last_step = time.perf_counter()

    seconds = timed(lambda: epoch(stepped)) - stopped
    afterwards = time.perf_counter() - last_step
    blocks += [worker.block() for _ in range(BLOCKS_OF_A_ROUND)]
    return statistics.median(blocks), seconds, afterwards


def one_turn(
    framework: str, network: Any, case: CaseSpec, worker: Held
) -> dict[str, tuple[float, float]]:
    """The estimated epoch's seconds and the real one's, for each kind of real one."""
    layers, batch = case["workload"]["layers"], case["batch_size"]
    workload = WORKLOADS[case["workload"]["name"]]
    count, steps = workload.epoch_samples, workload.steps_per_epoch(batch)
    assert count and steps
    x = seeded.uniform([0], [count, *layers[0]["shape"]])
    y = np.random.default_rng(0).integers(layers[-1]["shape"][-1], size=count)
    epoch_of = in_torch if framework == "torch" else in_keras
    # Meets every shape that the epoch has, the last short batch too.
    few = 4 * batch + count % batch
    found = {}
    for name, gathered in (("real", False), ("real with its batches ready", True)):
        epoch_of(network, x[:few], y[:few], batch, gathered)(int)
        step, real, afterwards = beside(epoch_of(network, x, y, batch, gathered), worker)
        found[name] = steps * step, real
        if framework == "tensorflow":
            found[f"{name}, up to its last step"] = steps * step, real - afterwards
        if steps * step > SHORT_SECONDS:
            break
    return found


def main(framework: str, *asked: str) -> None:
    with supervisor_of(framework) as (supervisor, machine):
        backend, spec_of = become_worker(framework)
        for workload, batch, turns in (text.split(":") for text in asked or DEFAULT):
            key = case_of(machine, framework, workload, int(batch))
            case = spec_of(workload, int(batch))
            found = defaultdict[str, list[tuple[float, float]]](list)
            for _ in range(int(turns)):
                with held(supervisor, [key]) as worker:
                    turn = one_turn(framework, backend.network(case), case, worker)
                    worker.next_case()
                for name, pair in turn.items():
                    found[name].append(pair)
            for name, pairs in found.items():
                show(f"{workload}, {framework}, estimated over {name}", *zip(*pairs, strict=True))
                print("  seconds: " + ", ".join(f"{a:.3g} / {b:.3g}" for a, b in pairs))


if __name__ == "__main__":
    main(*sys.argv[1:])
