"""How much watching slows a training loop. Target: at most 5%.

A watched process and a plain one take turns in short blocks, each stopped during the other's. This
is repeated with fresh processes. Recording one step's operators, at the start, is left out.

Both sides keep their freed memory. Otherwise page faults, which depend on where the heap's blocks
happen to lie, can cost either side a third of a step.
"""

import contextlib
import functools
import os
import signal
import subprocess
import sys
from collections.abc import Callable

import benchsuite
from benchmarks.beside import in_turns, show, timed
from benchsuite_runner.suite.recipes import KEEP_PAGES

_PAIRS, _TURNS = 4, 30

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


# Each loop, and the steps of about a tenth of a second.
LOOPS = {"tiny_mlp": (tiny_mlp, 200), "cnn": (cnn, 8), "keras_fit": (keras_fit, 60)}


def take_turns(name: str, is_watched: bool) -> None:
    make, steps = LOOPS[name]
    loop = make()
    with benchsuite.profile(show=False) if is_watched else contextlib.nullcontext():
        loop(50)
        while True:
            os.kill(os.getpid(), signal.SIGSTOP)
            print(timed(lambda: loop(steps)), flush=True)


def one_block(process: "subprocess.Popen[bytes]") -> float:
    assert process.stdout
    process.send_signal(signal.SIGCONT)
    seconds = float(process.stdout.readline())
    os.waitpid(process.pid, os.WUNTRACED)
    return seconds


def one_pair(name: str) -> dict[str, float]:
    """Each side's seconds in all its blocks."""
    with contextlib.ExitStack() as stack:
        sides = {}
        for side in ("watched", "plain"):
            command = [sys.executable, "-m", __spec__.name, name, side]
            process = subprocess.Popen(
                command,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env=os.environ | KEEP_PAGES,
            )
            stack.enter_context(process)
            stack.callback(process.kill)
            os.waitpid(process.pid, os.WUNTRACED)
            sides[side] = functools.partial(one_block, process)
        return {side: sum(blocks) for side, blocks in in_turns(sides, _TURNS).items()}


def main() -> None:
    for name, (_, steps) in LOOPS.items():
        pairs = [one_pair(name) for _ in range(_PAIRS)]
        watched, plain = ([pair[side] for pair in pairs] for side in ("watched", "plain"))
        show(f"{name}, {1e3 * min(plain) / _TURNS / steps:.1f} ms a step", watched, plain)


if __name__ == "__main__":
    take_turns(sys.argv[1], sys.argv[2] == "watched") if sys.argv[1:] else main()
