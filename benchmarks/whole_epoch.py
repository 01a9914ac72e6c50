"""The estimated epoch, over a real one. Target: within 10%.

usage: python -m benchmarks.whole_epoch torch|tensorflow [WORKLOAD:BATCH:TURNS...]

A real epoch goes once through a whole data set in memory, shuffled: `fit` on arrays in Keras, and
a loop that gathers each batch in PyTorch. It is not the model's first.
"""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks.beside import in_turns, show, timed
from benchmarks.inside import become_worker, figure
from benchsuite_runner.suite.workloads import WORKLOADS
from benchsuite_runner.worker import cases, seeded
from benchsuite_runner.worker.seam import Backend, CaseSpec

DEFAULT = ("mlp-mnist-train:32:10", "cnn-mnist-train:128:3")


def real_epoch(backend: Backend, framework: str, case: CaseSpec) -> Callable[[], float]:
    layers, batch = case["workload"]["layers"], case["batch_size"]
    count = WORKLOADS[case["workload"]["name"]].epoch_samples
    assert count
    inputs = seeded.uniform([0], [count, *layers[0]["shape"]])
    labels = np.random.default_rng(0).integers(layers[-1]["shape"][-1], size=count)

    def in_keras(network: Any, samples: int) -> None:
        network.model.fit(inputs[:samples], labels[:samples], batch_size=batch, verbose=0)

    def in_torch(network: Any, samples: int) -> None:
        import torch

        x, y = torch.from_numpy(inputs), torch.from_numpy(labels)
        for picks in torch.randperm(samples).split(batch):
            network.optimizer.zero_grad()
            torch.nn.functional.cross_entropy(network.model(x[picks]), y[picks]).backward()
            network.optimizer.step()

    if framework == "torch" and inputs.ndim == 4:
        inputs = inputs.transpose(0, 3, 1, 2).copy()
    train = in_torch if framework == "torch" else in_keras

    def epoch() -> float:
        network = backend.network(case)
        # Meets every shape that the epoch has, the last short batch too.
        train(network, 4 * batch + count % batch)
        return timed(lambda: train(network, count))

    return epoch


def main(framework: str, *asked: str) -> None:
    backend, case_of = become_worker(framework)
    for workload, batch, turns in (text.split(":") for text in asked or DEFAULT):
        case = case_of(workload, int(batch))
        steps = WORKLOADS[workload].steps_per_epoch(int(batch)) or 0

        def estimated(case: CaseSpec = case, steps: int = steps) -> float:
            return steps * figure(cases.measure(backend, case, cold=False))

        sides = {"estimated": estimated, "real": real_epoch(backend, framework, case)}
        found = in_turns(sides, int(turns))
        show(f"{workload}, {framework}, estimated over real", found["estimated"], found["real"])


if __name__ == "__main__":
    main(*sys.argv[1:])
