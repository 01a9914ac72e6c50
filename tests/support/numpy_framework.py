"""Takes PyTorch's place in a real worker, to run `launch` and `membw`. It starts much sooner.

It is the framework, its discovery and its back end at once.
"""

import sys

import numpy as np

from benchsuite_runner.protocol import Discovered
from benchsuite_runner.worker.probes import ProbeOperation


class NumpyBackend:
    def __init__(self):
        self.launches = 0

    def launch(self):
        def step():
            self.launches += 1

        return ProbeOperation(step, lambda: np.full(1, 2.0))

    def accumulate(self, size):
        total = np.zeros(size, "float32")
        return ProbeOperation(lambda: np.add(total, 1, total), lambda: total[:256])

    def max_across_ranks(self, seconds):
        return seconds

    def settings(self):
        return {}

    def _nothing(self, *_):
        pass

    synchronize = reset = prepare = activate = peak_memory_mib = _nothing


def discover(_checks):
    return Discovered("2.13.0", "3.12.0", {"numpy": np.__version__}, [], [])


def start(_placement):
    return NumpyBackend()


def install():
    package = "benchsuite_runner.worker.backends.pytorch"
    for name in ("torch", "torch._dynamo", f"{package}.discovery", f"{package}.backend"):
        sys.modules[name] = sys.modules[__name__]
