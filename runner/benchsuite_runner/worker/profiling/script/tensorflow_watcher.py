"""Sees the batches of `fit`, or else calls of `predict`, `train_on_batch` and `tf.function`s."""

import inspect
import time
from typing import Any

import keras
import tensorflow as tf

from benchsuite_runner.worker.backends.tensorflow import counting
from benchsuite_runner.worker.backends.tensorflow.callbacks import StepCallback
from benchsuite_runner.worker.profiling.script.log import Log, wrap
from benchsuite_runner.worker.profiling.user_model import arrays_of

_FEW_ROWS = 32
_WARM_CALLS = 5


class Steps(StepCallback):
    def __init__(self, log: Log) -> None:
        super().__init__()
        self._log = log

    def stepped(self, logs: Any) -> None:
        self._log.step()

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self._log.at_boundary = True


class KerasWatcher:
    def __init__(self, log: Log) -> None:
        self._log, self._inside, self._fitted = log, False, False
        self._calls: dict[str, int] = {}

    def fit(self, real: Any, model: Any, *arguments: Any, **options: Any) -> Any:
        call = inspect.signature(real).bind(model, *arguments, **options)
        given = call.arguments.get("callbacks") or []
        if isinstance(given, (list, tuple)):
            call.arguments["callbacks"] = [*given, Steps(self._log)]
        if not self._fitted:
            self._fitted = True
            self._log.restart()
        return self._outermost(real, model, *call.args[1:], **call.kwargs)

    def predict(self, real: Any, model: Any, *arguments: Any, **options: Any) -> Any:
        inputs = arguments[0] if arguments else options.get("x")
        arrays = arrays_of(inputs)
        if self._inside or not arrays or len(arrays[0]) > _FEW_ROWS:
            return self.other(real, model, *arguments, **options)
        facts, began = self._log.facts, self._log.now()
        result = self._outermost(real, model, *arguments, **options)
        facts["predict_calls"] = facts.get("predict_calls", 0) + 1
        if facts["predict_calls"] > 1:
            facts["predict_seconds"] = facts.get("predict_seconds", 0) + self._log.now() - began
        if facts["predict_calls"] == _WARM_CALLS:
            self._log.aside(lambda: self._outermost(self._time_direct_call, model, inputs))
        self._step()
        return result

    def other(self, real: Any, model: Any, *arguments: Any, **options: Any) -> Any:
        if self._inside:
            return real(model, *arguments, **options)
        result = self._outermost(real, model, *arguments, **options)
        self._step()
        return result

    def function(self, real: Any, traced: Any, *arguments: Any, **options: Any) -> Any:
        if self._inside or not tf.executing_eagerly():
            return real(traced, *arguments, **options)
        # By name, since a function that is made again in a loop is traced again too.
        name = getattr(traced.python_function, "__qualname__", "")
        self._calls[name] = self._calls.get(name, 0) + 1
        traces, began = traced.experimental_get_tracing_count(), self._log.now()
        result = self._outermost(real, traced, *arguments, **options)
        if traced.experimental_get_tracing_count() > traces and self._calls[name] > _WARM_CALLS:
            facts = self._log.facts
            facts["retraces"] = facts.get("retraces", 0) + 1
            facts["retrace_seconds"] = facts.get("retrace_seconds", 0) + self._log.now() - began
        self._step()
        return result

    def _outermost(self, real: Any, owner: Any, *arguments: Any, **options: Any) -> Any:
        log, was_inside, self._inside = self._log, self._inside, True
        log.work_begins()
        log.facts["framework"] = "tensorflow"
        if isinstance(owner, keras.Model) and "recurrent_dropout_layers" not in log.facts:
            log.facts["recurrent_dropout_layers"] = counting.recurrent_dropout_layers(owner)
        try:
            return real(owner, *arguments, **options)
        finally:
            self._inside = was_inside

    def _step(self) -> None:
        if not self._fitted:
            self._log.step()

    def _time_direct_call(self, model: Any, inputs: Any) -> None:
        times = []
        for _ in range(_WARM_CALLS):
            began = time.perf_counter()
            model.predict_on_batch(inputs)
            times.append(time.perf_counter() - began)
        self._log.facts["direct_call_seconds"] = min(times)


def attach(log: Log) -> None:
    watcher = KerasWatcher(log)
    wrap(keras.Model, "fit", watcher.fit)
    wrap(keras.Model, "predict", watcher.predict)
    for name in ("train_on_batch", "predict_on_batch", "evaluate"):
        wrap(keras.Model, name, watcher.other)
    wrap(type(tf.function(lambda: None)), "__call__", watcher.function)
