"""The estimated epoch, over a real one. Target: within 10%.

usage: python -m benchmarks.whole_epoch torch|tensorflow [WORKLOAD:BATCH:TURNS...]

A real epoch goes once through a whole data set in memory, shuffled: `fit` on arrays in Keras, and
a loop that gathers each batch in PyTorch. It is timed from its first step to the next epoch's first
step. So it has all that each epoch costs, and not what a training costs once, such as copying the
arrays. In each turn a fresh worker takes timed blocks before and after it, and every few seconds
within it, while its clock is stopped. The wait between the two epochs is also shown by itself,
because `fit` can sleep there.
"""

import statistics
import sys
import time
from collections.abc import Callable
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

# Trains for up to two epochs, and calls back after each step. It stops when that returns True.
Training = Callable[[Callable[[], bool]], None]


def in_keras(network: Any, x: seeded.Array, y: seeded.Array, batch: int) -> Training:
    from benchsuite_runner.worker.backends.tensorflow.callbacks import StepCallback

    def train(stepped: Callable[[], bool]) -> None:
        hook: Any = StepCallback()
        hook.stepped = lambda _: setattr(network.model, "stop_training", stepped())
        network.model.fit(x, y, batch_size=batch, epochs=2, verbose=0, callbacks=[hook])

    return train


def in_torch(network: Any, x: seeded.Array, y: seeded.Array, batch: int) -> Training:
    import torch

    inputs = torch.from_numpy(x.transpose(0, 3, 1, 2).copy() if x.ndim == 4 else x)
    labels = torch.from_numpy(y)

    def train(stepped: Callable[[], bool]) -> None:
        for picks in (picks for _ in range(2) for picks in torch.randperm(len(y)).split(batch)):
            network.optimizer.zero_grad()
            outputs = network.model(inputs[picks])
            torch.nn.functional.cross_entropy(outputs, labels[picks]).backward()
            network.optimizer.step()
            if stepped():
                return

    return train


def beside(train: Training, steps: int, worker: Held) -> tuple[float, float, float]:
    """The estimated epoch's seconds, the real one's, and those of its wait for the next epoch."""
    blocks = [worker.block() for _ in range(BLOCKS_OF_A_ROUND)]
    stopped, resumed, ends = 0.0, time.perf_counter(), list[float]()

    def stepped() -> bool:
        nonlocal stopped, resumed
        ends.append(time.perf_counter() - stopped)
        if len(ends) < steps and time.perf_counter() - resumed > SECONDS_BETWEEN_STOPS:
            stopped += timed(lambda: blocks.append(worker.block()))
            resumed = time.perf_counter()
        return len(ends) > steps

    train(stepped)
    blocks += [worker.block() for _ in range(BLOCKS_OF_A_ROUND)]
    return steps * statistics.median(blocks), ends[steps] - ends[0], ends[steps] - ends[steps - 1]


def one_turn(
    framework: str, network: Any, case: CaseSpec, worker: Held
) -> tuple[float, float, float]:
    layers, batch = case["workload"]["layers"], case["batch_size"]
    workload = WORKLOADS[case["workload"]["name"]]
    count, steps = workload.epoch_samples, workload.steps_per_epoch(batch)
    assert count and steps
    x = seeded.uniform([0], [count, *layers[0]["shape"]])
    y = np.random.default_rng(0).integers(layers[-1]["shape"][-1], size=count)
    training_of = in_torch if framework == "torch" else in_keras
    # Meets every shape that the epoch has, the last short batch too.
    few = 4 * batch + count % batch
    training_of(network, x[:few], y[:few], batch)(bool)
    return beside(training_of(network, x, y, batch), steps, worker)


def main(framework: str, *asked: str) -> None:
    with supervisor_of(framework) as (supervisor, machine):
        backend, spec_of = become_worker(framework)
        for workload, batch, turns in (text.split(":") for text in asked or DEFAULT):
            key = case_of(machine, framework, workload, int(batch))
            case = spec_of(workload, int(batch))
            found = []
            for _ in range(int(turns)):
                with held(supervisor, [key]) as worker:
                    found.append(one_turn(framework, backend.network(case), case, worker))
                    worker.next_case()
            estimated, real, _ = zip(*found, strict=True)
            show(f"{workload}, {framework}, estimated over real", estimated, real)
            show("  without the wait", estimated, [whole - wait for _, whole, wait in found])
            print("  seconds: " + ", ".join(f"{a:.3g} / {b:.3g} ({c:.2f})" for a, b, c in found))


if __name__ == "__main__":
    main(*sys.argv[1:])
