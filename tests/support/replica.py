"""Trains the perceptron with SGD on the worker's own code, and saves what each replica saw.

usage: replica.py FRAMEWORK REPLICAS RANK FOLDER
"""

import sys
from pathlib import Path

import numpy as np

from benchsuite_runner.protocol import RoundTimes
from benchsuite_runner.suite.recipes import recipe
from benchsuite_runner.suite.workloads import WORKLOADS
from benchsuite_runner.worker import seeded
from tests.support.workers import placement


class FiveSteps:
    """In the timer's place."""

    left = 5
    times = RoundTimes()

    def begin(self):
        steps, self.left = self.left, 0
        return steps

    def end(self):
        pass

    def run(self, step, _end_block):
        for _ in range(self.begin()):
            step()


def train_torch(job, case, batches, rank, replicas):
    import torch

    from benchsuite_runner.worker.backends.pytorch.backend import TorchBackend

    backend = TorchBackend({**job, "ranks": replicas, "rank": rank, "device_indices": [rank]})
    network, seen = backend.network(case), []
    network.optimizer = torch.optim.SGD(network.model.parameters(), lr=0.1)
    network.model.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0].numpy()))
    network.trainer(batches)(FiveSteps())
    return network.watched_weights(), seen[:1]


def train_tensorflow(job, case, batches, _rank, replicas):
    import keras
    import tensorflow as tf

    from benchsuite_runner.worker.backends.tensorflow.backend import TensorFlowBackend

    backend = TensorFlowBackend({**job, "device_indices": list(range(replicas))})
    keras.optimizers.Adam = lambda **_: keras.optimizers.SGD(0.1)
    network, seen = backend.network(case), {}
    real_step = network.model.train_step

    def train_step(data):
        def note(replica, inputs):
            seen.setdefault(int(replica), inputs.numpy())

        replica = tf.distribute.get_replica_context().replica_id_in_sync_group
        tf.py_function(note, [replica, data[0]], [])
        return real_step(data)

    network.model.train_step = train_step
    network.trainer(batches)(FiveSteps())
    return network.watched_weights(), list(seen.values())


if __name__ == "__main__":
    framework, replicas, rank, folder = sys.argv[1], int(sys.argv[2]), int(sys.argv[3]), sys.argv[4]
    definition = WORKLOADS["mlp-mnist-train"].definition()
    variant = "distributed" if replicas > 1 else "stock"
    case = {
        "workload": definition,
        "precision": "fp32",
        "xla": True,
        "recipe": recipe(variant, framework, "cpu"),
    }
    job = placement(threads=1, rendezvous=f"{folder}/rendezvous")
    train = {"torch": train_torch, "tensorflow": train_tensorflow}[framework]
    (first, last), seen = train(job, case, seeded.batches(definition, 32)[:5], rank, replicas)
    np.savez(Path(folder, f"{replicas}-{rank}"), first=first, last=last, seen=np.stack(seen))
