"""The estimated epoch, over a real one. Target: within 10%.

usage: python -m benchmarks.whole_epoch torch|tensorflow [WORKLOAD:BATCH:TURNS...]

A real epoch goes once through a whole data set in memory, shuffled: `fit` on arrays in Keras, and
a loop that gathers each batch in PyTorch. It is not the model's first. At even intervals its clock
is stopped while a worker takes a timed block, and every five of those count as a round.
"""

import statistics
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks.beside import key_of, show, supervisor_of, timed
from benchmarks.held import BLOCKS_OF_A_ROUND, Held, held
from benchmarks.inside import become_worker
from benchsuite_runner.stats.estimate import estimate
from benchsuite_runner.suite.workloads import WORKLOADS
from benchsuite_runner.worker import seeded
from benchsuite_runner.worker.seam import Backend, CaseSpec

DEFAULT = ("mlp-mnist-train:32:8", "cnn-mnist-train:128:4")
ROUNDS = 5

# Trains a network on so many samples, and calls back after each step.
Train = Callable[[Any, int, Callable[[], object]], None]


def in_keras(inputs: seeded.Array, labels: seeded.Array, batch: int) -> Train:
    from benchsuite_runner.worker.tensorflow_backend.fitting import AfterEachStep

    def train(network: Any, samples: int, stepped: Callable[[], object]) -> None:
        hook: Any = AfterEachStep()
        hook.stepped = lambda _: stepped()
        x, y = inputs[:samples], labels[:samples]
        network.model.fit(x, y, batch_size=batch, verbose=0, callbacks=[hook])

    return train


def in_torch(inputs: seeded.Array, labels: seeded.Array, batch: int) -> Train:
    import torch

    x = torch.from_numpy(inputs.transpose(0, 3, 1, 2).copy() if inputs.ndim == 4 else inputs)
    y = torch.from_numpy(labels)

    def train(network: Any, samples: int, stepped: Callable[[], object]) -> None:
        for picks in torch.randperm(samples).split(batch):
            network.optimizer.zero_grad()
            torch.nn.functional.cross_entropy(network.model(x[picks]), y[picks]).backward()
            network.optimizer.step()
            stepped()

    return train


def one_turn(backend: Backend, framework: str, case: CaseSpec, worker: Held) -> tuple[float, float]:
    """The estimated epoch's seconds, and the real one's."""
    layers, batch = case["workload"]["layers"], case["batch_size"]
    workload = WORKLOADS[case["workload"]["name"]]
    count, steps = workload.epoch_samples, workload.steps_per_epoch(batch)
    assert count and steps
    inputs = seeded.uniform([0], [count, *layers[0]["shape"]])
    labels = np.random.default_rng(0).integers(layers[-1]["shape"][-1], size=count)
    train = (in_torch if framework == "torch" else in_keras)(inputs, labels, batch)
    network = backend.network(case)
    # Meets every shape that the epoch has, the last short batch too.
    train(network, 4 * batch + count % batch, int)

    places = iter(range(steps))
    stops = set(np.linspace(0, steps, 2 * ROUNDS * BLOCKS_OF_A_ROUND + 1, dtype=int)[1::2])
    blocks, stopped = list[float](), list[float]()

    def stepped() -> None:
        if next(places) in stops:
            stopped.append(timed(lambda: blocks.append(worker.block())))

    real = timed(lambda: train(network, count, stepped)) - sum(stopped)
    rounds = [statistics.median(one) for one in np.array_split(blocks, ROUNDS)]
    return steps * estimate(rounds).value, real


def main(framework: str, *asked: str) -> None:
    with supervisor_of(framework) as supervisor:
        backend, case_of = become_worker(framework)
        for workload, batch, turns in (text.split(":") for text in asked or DEFAULT):
            key = key_of(supervisor.machine, framework, workload, int(batch))
            case, found = case_of(workload, int(batch)), []
            for _ in range(int(turns)):
                with held(supervisor, [key]) as worker:
                    found.append(one_turn(backend, framework, case, worker))
                    worker.next_case()
            show(f"{workload}, {framework}, estimated over real", *zip(*found, strict=True))


if __name__ == "__main__":
    main(*sys.argv[1:])
