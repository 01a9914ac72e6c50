"""The step time that a case reports, over that of a bare loop. Target: within 3%.

usage: python -m benchmarks.step_time torch|tensorflow [WORKLOAD...]

The case runs as in any worker. Between its timed blocks, loops that are written here take as many
steps. Keras's `fit` cannot be entered twice, so its bare side trains a twin, with a clock read at
the start of each step.
"""

import itertools
import sys
import time
from collections.abc import Callable
from typing import Any
from unittest import mock

from benchmarks.beside import show, timed
from benchmarks.inside import become_worker
from benchsuite_runner.protocol import DEFAULT_TIMING, CaseSpec
from benchsuite_runner.worker import cartpole, measure, seeded
from benchsuite_runner.worker.backends.base import Backend
from benchsuite_runner.worker.timing import BlockTimer

# The workload, its batch, and the turns.
CASES = (
    ("mlp-mnist-train", 32, 40),
    ("cnn-mnist-train", 32, 30),
    ("facenet-infer", 1, 30),
    ("dqn-cartpole", 32, 40),
    ("resnet50-cifar-train", 64, 8),
    ("resnet18-train", 8, 12),
)

# The seconds that so many steps take.
Loop = Callable[[int], float]


class Interleaved(BlockTimer):
    def __init__(self, backend: Backend, turns: int, others: dict[str, Loop]) -> None:
        super().__init__(backend.synchronize, {**DEFAULT_TIMING, "min_blocks": turns})
        self.others, self.theirs = others, dict[str, list[float]]()

    def begin(self) -> int:
        """Each other timer runs before the next block, in an order that is reversed every turn."""
        if self._warm and self._steps:
            for name in list(self.others)[:: -1 if len(self.times.blocks) % 2 else 1]:
                if name not in self.theirs:
                    self.others[name](1)
                self.theirs.setdefault(name, []).append(self.others[name](self._steps))
        return super().begin()


def looped(step: Callable[[], object]) -> Loop:
    def loop(steps: int) -> None:
        for _ in range(steps):
            step()

    return lambda steps: timed(lambda: loop(steps))


def torch_other_timers(network: Any, case: CaseSpec, _: Backend) -> dict[str, Loop]:
    import torch
    from torch.utils.benchmark import Timer

    definition, model, optimizer = case["workload"], network.model, network.optimizer

    def tensor(array: seeded.Array) -> Any:
        return torch.from_numpy(array.transpose(0, 3, 1, 2).copy() if array.ndim == 4 else array)

    if definition["kind"] == "dqn":
        step = cartpole.Agent(network, definition, case["batch_size"]).step
    elif definition["kind"] == "infer":
        image = tensor(seeded.fixed_input(definition))
        step = torch.no_grad()(lambda: model(image).numpy())
    else:
        batches = seeded.batches(definition, case["batch_size"])
        pool = itertools.cycle([(tensor(x), tensor(y)) for x, y in batches])

        def step() -> None:
            inputs, labels = next(pool)
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(model(inputs), labels).backward()
            optimizer.step()

    clock = Timer("step()", globals={"step": step}, num_threads=torch.get_num_threads())
    # `timeit` would first take two more steps as a warm-up.
    return {"a bare loop": looped(step), "torch.utils.benchmark": clock._timeit}


def keras_other_timers(network: Any, case: CaseSpec, backend: Backend) -> dict[str, Loop]:
    import keras

    from benchsuite_runner.worker.backends.tensorflow.network import dataset_of

    definition = case["workload"]
    if definition["kind"] == "dqn":
        return {"a bare loop": looped(cartpole.Agent(network, definition, case["batch_size"]).step)}
    if definition["kind"] == "infer":
        image = seeded.fixed_input(definition)
        predict = network.model.predict
        return {"a bare loop": looped(lambda: predict(image, batch_size=1, verbose=0))}
    twin: Any = backend.network(case)
    dataset = dataset_of(seeded.batches(definition, case["batch_size"]))

    def fit(steps: int) -> float:
        starts: list[float] = []
        clock = keras.callbacks.LambdaCallback(
            on_train_batch_begin=lambda *_, **__: starts.append(time.perf_counter()),
            on_epoch_end=lambda *_, **__: starts.append(time.perf_counter()),
        )
        options = {"steps_per_epoch": steps + 2 * skipped, "shuffle": False, "verbose": 0}
        twin.model.fit(dataset, callbacks=[clock], **options)
        return starts[skipped + steps] - starts[skipped]

    # The first and last steps carry the start and end of `fit`, which only a short step notices.
    skipped = int("mnist" in definition["name"])
    return {"a bare fit": fit}


def main(framework: str, *only: str) -> None:
    backend, spec_of = become_worker(framework)
    for workload, batch, turns in CASES:
        if only and workload not in only:
            continue
        case = spec_of(workload, batch)
        backend.reset()
        backend.prepare(case)
        network = backend.network(case)
        others = (torch_other_timers if framework == "torch" else keras_other_timers)(
            network, case, backend
        )
        timer = Interleaved(backend, turns, others)
        with (
            mock.patch.object(measure, "_timer", return_value=timer),
            mock.patch.object(backend, "network", return_value=network),
            mock.patch.multiple(backend, reset=mock.DEFAULT, prepare=mock.DEFAULT),
        ):
            measure.measure(backend, case, cold=False)
        for name, theirs in timer.theirs.items():
            # A long step's first block was also its last warm-up, so it has no partner.
            own = [seconds for _, seconds in timer.times.blocks[-len(theirs) :]]
            show(f"{workload}, {framework}, over {name}", own, theirs)


if __name__ == "__main__":
    main(*sys.argv[1:])
