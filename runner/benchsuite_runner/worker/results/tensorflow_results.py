"""Seeds TensorFlow, and notes where its random numbers are drawn."""

import importlib
import sys
import traceback
from collections import Counter
from collections.abc import Iterator
from typing import Any

import tensorflow as tf

from benchsuite_runner.worker.results.recorder import ResultRecorder

_CACHED, _BATCHED = (
    "the number of random maps that are cached",
    "the number of random maps of batches",
)
_RANDOM_MARK = "_benchsuite_is_random"


class TensorFlowResults:
    def __init__(self, recorder: ResultRecorder) -> None:
        self._recorder, self._found = recorder, recorder.found
        self._counts = Counter({_CACHED: 0, _BATCHED: 0})
        self._own_draws: set[str] = set()
        self._draws_in_map: int | None = None

    def attach(self) -> None:
        wrap = self._recorder.tracer.patches.wrap
        seeds = importlib.import_module("tensorflow.python.framework.random_seed")
        if offset := self._recorder.variation.get("seed"):
            wrap(tf.random, "set_seed", lambda real, seed: real((seed or 0) + offset))
        tf.random.set_seed(self._recorder.seed)
        wrap(seeds, "get_seed", self._drew)
        wrap(tf.data.Dataset, "map", self._mapped)
        wrap(tf.data.Dataset, "cache", self._cached)
        self._found.settings |= dict.fromkeys(self._counts, "0")

    def _drew(self, real: Any, *arguments: Any, **options: Any) -> Any:
        """A function's graph draws other numbers than the same code does eagerly."""
        if self._draws_in_map is not None:
            self._draws_in_map += 1
        elif not tf.executing_eagerly():
            frames = (frame for frame, _ in traceback.walk_stack(sys._getframe(3)))
            outside = (
                f for f in frames if not f.f_globals.get("__name__", "").startswith("tensorf")
            )
            caller = next(outside)
            if not caller.f_globals.get("__name__", "").startswith("keras"):
                self._own_draws.add(caller.f_code.co_name)
                self._found.draws["random operations in graphs"] = str(len(self._own_draws))
        return real(*arguments, **options)

    def _mapped(self, real: Any, dataset: Any, /, *arguments: Any, **options: Any) -> Any:
        outer, self._draws_in_map = self._draws_in_map, 0
        try:
            result = real(dataset, *arguments, **options)
        finally:
            draws, self._draws_in_map = self._draws_in_map, outer
        with self._recorder.recording():
            operations = (o for f in result._functions() for o in f.function.graph.get_operations())
            if draws or any("Random" in operation.type for operation in operations):
                setattr(result, _RANDOM_MARK, True)
                self._count(_BATCHED, any("Batch" in type(d).__name__ for d in _upstream(dataset)))
                if "Parallel" in type(result).__name__:
                    self._found.draws["parallel random maps"] = "True"
        return result

    def _cached(self, real: Any, dataset: Any, /, *arguments: Any, **options: Any) -> Any:
        with self._recorder.recording():
            self._count(_CACHED, sum(hasattr(each, _RANDOM_MARK) for each in _upstream(dataset)))
        return real(dataset, *arguments, **options)

    def _count(self, name: str, more: int) -> None:
        self._counts[name] += more
        self._found.settings[name] = str(self._counts[name])


def _upstream(dataset: Any) -> Iterator[Any]:
    yield dataset
    for source in dataset._inputs():
        yield from _upstream(source)


def attach(recorder: ResultRecorder) -> None:
    TensorFlowResults(recorder).attach()
