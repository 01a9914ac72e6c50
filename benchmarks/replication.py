"""What DataParallel's replication of a suite network costs, over a plain module's, in turns."""

import statistics
import time
from typing import Any

import torch

from benchsuite_runner.suite.workloads import WORKLOADS
from benchsuite_runner.worker.backends.pytorch.build import build


def replication_seconds(network: Any) -> float:
    """The part of `torch.nn.parallel.replicate` that needs no GPU."""
    began = time.perf_counter()
    for module in network.modules():
        module._replicate_for_data_parallel()
    return time.perf_counter() - began


if __name__ == "__main__":
    for name in ("resnet18-train", "resnet50-cifar-train"):
        network = build(WORKLOADS[name].definition())
        plain = torch.nn.Sequential(*network.children())
        pairs = [(replication_seconds(network), replication_seconds(plain)) for _ in range(200)]
        ratio = statistics.median(ours / theirs for ours, theirs in pairs)
        milliseconds = 1000 * statistics.median(ours for ours, _ in pairs)
        print(f"{name}: {milliseconds:.2f} ms, {ratio:.2f} of a plain module's")
