"""Keeps samples of losses, weights, inputs and outputs. Each framework's hooks feed it.

Samples stay on their device until they are asked for, so that recording never waits for a GPU.
"""

import contextlib
import importlib
import itertools
import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from time import perf_counter
from typing import Any

from benchsuite_runner.protocol import ROUNDING, Computed, OutputSample, Variation
from benchsuite_runner.worker.patches import Patches
from benchsuite_runner.worker.results import samples
from benchsuite_runner.worker.results.printed import PrintedLines
from benchsuite_runner.worker.tracing.tracer import Tracer

_HOOKS = {"torch": "pytorch_results", "tensorflow": "tensorflow_results", "keras": "keras_results"}
_MOST_STEPS, _MOST_INPUT_ROWS, _MOST_WEIGHT_SAMPLES = 4096, 100_000, 48
_MOST_OUTPUTS, _MOST_OUTPUT_ROWS = 64, 512


class ResultRecorder:
    """`seconds` is the time that recording has taken, which is not the script's."""

    def __init__(self, tracer: Tracer, variation: Variation, seed: int = 0) -> None:
        self.tracer, self.variation, self.seed = tracer, variation, seed
        self.found = Computed()
        self.seconds = 0.0
        # Keras's own count, where the tracer's steps are several updates or a part of one.
        self.keras_updates = 0
        self.trained_weights: Callable[[], Sequence[Any]] = list
        self.losses: dict[int, list[Any]] = {}
        self.weights: dict[int, list[Any]] = {}
        self.printed = PrintedLines(tracer)
        self._inputs: list[Any] = []
        self._input_rows = 0
        self._outputs: dict[str, tuple[OutputSample, list[Any]]] = {}

    def start(self) -> None:
        """A script that sets its own seeds keeps them."""
        self.tracer.follow_steps()
        random.seed(self.seed)
        self.printed.start()
        # The tracer waits for the same imports, and one `Patches` has one action for each.
        patches = Patches()
        self.tracer.patches.on_undo(patches.undo)
        patches.after_import("numpy.random", self._seed_numpy)
        for framework in _HOOKS:
            patches.after_import(framework, lambda name=framework: self._attach(name))  # type: ignore[misc]

    @contextlib.contextmanager
    def recording(self) -> Iterator[None]:
        began = perf_counter()
        with self.tracer.own_work("record the results"):
            yield
        self.seconds += perf_counter() - began

    def add_loss(self, step: int, loss: Any) -> None:
        if step <= _MOST_STEPS:
            self.losses.setdefault(step, []).append(loss)

    def stepped(self, step: int, *, ends_epoch: bool = False) -> bool:
        """Whether the weights were sampled: after 1, 2, 4, 8... updates, and after epochs."""
        self.found.steps = step
        is_due = step.bit_count() == 1 or (ends_epoch and len(self.weights) < _MOST_WEIGHT_SAMPLES)
        if is_due:
            self._sample_weights()
        return is_due

    def add_input(self, batch: Any) -> None:
        """The first of each step."""
        has_room = len(self._inputs) < _MOST_STEPS and self._input_rows < _MOST_INPUT_ROWS
        if has_room and len(self._inputs) <= self.found.steps:
            self._inputs.append(samples.of_rows(batch, 48))
            self._input_rows += len(batch)

    def add_output(self, name: str, result: Any) -> None:
        """By the row, so that one call for a batch agrees with a call for each of its rows."""
        key = f"the outputs of {name} after {self.found.steps} steps"
        if key not in self._outputs and len(self._outputs) >= _MOST_OUTPUTS:
            return
        if (output := next(samples.arrays_with_rows(result), None)) is None:
            return
        sample, parts = self._outputs.setdefault(key, (OutputSample(self.found.steps), []))
        if (room := _MOST_OUTPUT_ROWS - sample.rows) > 0:
            # With a key-value cache, a language model gives only its last position.
            rows = output[:room, -1] if len(output.shape) == 3 else output[:room]
            parts.append(samples.of_rows(rows, 8))
        sample.rows += int(output.shape[0])

    def add_value(self, name: str, value: Any) -> None:
        """All that a function returned."""
        with self.recording():
            if numbers := samples.numbers_of(value):
                self._outputs[name] = (OutputSample(self.found.steps, 1, [numbers]), [])
            elif value is not None and " at 0x" not in (text := repr(value)[:400]):
                self.found.metrics.append(f"{name} is {text}")

    def note_type(self, name: object) -> None:
        rounding = ROUNDING.get(str(name).removeprefix("torch."), 0.0)
        self.found.rounding = max(self.found.rounding, rounding)

    def computed(self, *, ended: bool = False) -> Computed:
        found = self.found
        with self.recording():
            if ended and found.steps:
                self._sample_weights()
            found.losses = {
                step: sum(float(samples.as_numpy(loss).sum()) for loss in losses)
                for step, losses in self.losses.items()
                if step <= found.steps
            }
            found.weights = {
                step: [value for part in parts for value in samples.as_numpy(part).ravel().tolist()]
                for step, parts in self.weights.items()
            }
            found.repeated_inputs = list(self._repeated_inputs())
            for key, (sample, parts) in self._outputs.items():
                rows = [row for part in parts for row in samples.as_rows(part).tolist()]
                found.outputs[key] = replace(sample, values=rows or sample.values)
        return replace(found, ended=ended, printed=self.printed.lines())

    def _sample_weights(self) -> None:
        if weights := self.trained_weights():
            self.found.shapes = self.found.shapes or [list(map(int, w.shape)) for w in weights]
            self.weights[self.found.steps] = samples.of_weights(weights)

    def _repeated_inputs(self) -> Iterator[float]:
        seen, count = set[bytes](), 0
        for batch in map(samples.as_rows, self._inputs):
            seen.update(row.tobytes() for row in batch)
            count += len(batch)
            yield 1 - len(seen) / max(count, 1)

    def _seed_numpy(self) -> None:
        generators = importlib.import_module("numpy.random")
        generators.seed(self.seed)
        # The source of `default_rng()` without a seed. Forked processes get the real one back.
        seeds = itertools.count((self.seed << 32) + 1)
        self.tracer.patches.replace(generators.bit_generator, "randbits", lambda _: next(seeds))

    def _attach(self, framework: str) -> None:
        with self.tracer.own_work(f"record the results of {framework}"):
            importlib.import_module(f"{__package__}.{_HOOKS[framework]}").attach(self)


@contextlib.contextmanager
def recorded(variation: Variation) -> Iterator[ResultRecorder]:
    """For a few calls of a function or a model. No hook is left for the calls that are timed."""
    tracer = Tracer(None, None)
    recorder = ResultRecorder(tracer, variation)
    recorder.start()
    try:
        yield recorder
    finally:
        tracer.patches.undo()
