"""How much watching slows a training loop, timed in turns in one process. Target: at most 5%.

Each watched turn starts the tracer anew, so it pays again for what a script pays for once.
"""

import math
import statistics
import sys
import time
from collections.abc import Callable

import benchsuite

_TURNS = 12
_TURN_SECONDS = 1.5

Loop = Callable[[int], object]


def torch_loop(model: object, shape: tuple[int, ...]) -> Loop:
    import torch

    assert isinstance(model, torch.nn.Module)
    optimizer = torch.optim.SGD(model.parameters(), 1e-4)
    batch = (torch.randn(shape), torch.randint(10, shape[:1]))

    def run(steps: int) -> None:
        for inputs, labels in torch.utils.data.DataLoader([batch] * steps, batch_size=None):
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(model(inputs), labels).backward()
            optimizer.step()

    return run


def tiny_mlp() -> Loop:
    from torch import nn

    return torch_loop(nn.Sequential(nn.Linear(32, 32), nn.ReLU(), nn.Linear(32, 10)), (32, 32))


def cnn() -> Loop:
    from torch import nn

    layers = (nn.Conv2d(3, 32, 3), nn.ReLU(), nn.Conv2d(32, 64, 3, 2), nn.ReLU())
    head = (nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, 10))
    return torch_loop(nn.Sequential(*layers, *head), (32, 3, 32, 32))


def keras_fit() -> Loop:
    import keras
    import numpy as np

    dense = keras.layers.Dense
    model = keras.Sequential([keras.Input((32,)), dense(256, "relu"), dense(1)])
    model.compile("sgd", "mse")
    rows = np.ones((2**18, 32), "float32")
    return lambda steps: model.fit(rows[: 64 * steps], rows[: 64 * steps, 0], 64, verbose=0)


def seconds_of(loop: Loop, steps: int) -> float:
    began = time.perf_counter()
    loop(steps)
    return time.perf_counter() - began


def watched_seconds_of(loop: Loop, steps: int) -> float:
    with benchsuite.profile(show=False):
        return seconds_of(loop, steps)


def main(*names: str) -> None:
    for make in (tiny_mlp, cnn, keras_fit):
        if names and make.__name__ not in names:
            continue
        loop = make()
        watched_seconds_of(loop, 20)
        steps = round(_TURN_SECONDS * 100 / seconds_of(loop, 100))
        logs = []
        for turn in range(_TURNS):
            order = (seconds_of, watched_seconds_of)[:: 1 if turn % 2 else -1]
            took = {side: side(loop, steps) for side in order}
            logs.append(math.log(took[watched_seconds_of] / took[seconds_of]))
        # Student's t for 11 degrees of freedom.
        mean, margin = statistics.mean(logs), 2.2 * statistics.stdev(logs) / math.sqrt(_TURNS)
        low, middle, high = (math.expm1(mean + sign * margin) for sign in (-1, 0, 1))
        print(
            f"{make.__name__}: {middle:+.1%} (95% interval {low:+.1%} to {high:+.1%}), "
            f"at {took[seconds_of] / steps * 1e3:.2f} ms a step",
            flush=True,
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
