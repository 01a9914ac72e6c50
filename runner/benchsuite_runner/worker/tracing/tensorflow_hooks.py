"""Follows a TensorFlow script's functions, gradient tapes and input pipelines."""

import importlib
import os
import sys
import weakref
from collections import Counter
from time import perf_counter
from typing import Any

import tensorflow as tf

from benchsuite_runner.trace import GpuObstacle
from benchsuite_runner.worker.backends.tensorflow.devices import TensorFlowDevices
from benchsuite_runner.worker.backends.tensorflow.probes import TensorFlowProbes
from benchsuite_runner.worker.probes import device_limits
from benchsuite_runner.worker.tracing.tensorflow_operators import OperatorProfile, count_work
from benchsuite_runner.worker.tracing.tracer import StepKind, Tracer

_WARM_CALLS = 5
_RECORD_AFTER_STEP = 3
_MOST_RECORDED_STEPS = 5
_MOST_RECORDED_SECONDS = 0.1


class TensorFlowHooks:
    def __init__(self, tracer: Tracer) -> None:
        self._tracer, self._facts = tracer, tracer.facts
        self._inside = False
        self._calls: Counter[str] = Counter()
        # The function that is being called, and what functions turned out to do when traced.
        self._current: Any = None
        self._training_functions: weakref.WeakSet[Any] = weakref.WeakSet()
        self._model_functions: weakref.WeakSet[Any] = weakref.WeakSet()
        self._step_function: Any = None
        self._open_tapes = 0
        self._profile: OperatorProfile | None = None
        self._recorded: OperatorProfile | None = None

    def attach(self) -> None:
        tracer, wrap = self._tracer, self._tracer.patches.wrap
        wrap(type(tf.function(lambda: None)), "__call__", self._function_called)
        wrap(tf.GradientTape, "__enter__", self._tape_opened)
        wrap(tf.GradientTape, "__exit__", self._tape_closed)
        wrap(tf.GradientTape, "gradient", self._gradient)
        wrap(tf.data.Dataset, "map", self._mapped)
        tracer.after_step.append(self._after_step)
        tracer.at_end.append(self._end_recording)
        tracer.probes.append(self._probe)
        vectorizer = importlib.import_module("tensorflow.python.ops.parallel_for.pfor")
        wrap(vectorizer, "_fallback_converter", self._not_vectorized)
        iterator = importlib.import_module("tensorflow.python.data.ops.iterator_ops").OwnedIterator
        iterator.__del__ = lambda deleted: self._delete_iterator(deleted)
        tracer.patches.on_undo(lambda: delattr(iterator, "__del__"))

    def _delete_iterator(self, iterator: Any) -> None:
        """tf.data's tuning thread can miss its stop signal, and the deletion then waits for its
        next wake. That is random, and grows with the iterator's age, `ab`'s pauses included.
        """
        if self._tracer.in_script_thread():
            began = perf_counter()
            with self._tracer.own_work("delete an iterator"):
                vars(iterator).pop("_iterator_resource", None)
            self._tracer.untimed_seconds += perf_counter() - began

    def _follow_models(self) -> None:
        """Keras and TensorFlow import each other, so this waits until both are in use."""
        self._facts.framework, self._facts.framework_version = "tensorflow", tf.__version__
        self._facts.device = "cuda" if tf.config.get_visible_devices("GPU") else "cpu"
        if sys.platform == "darwin" and self._facts.device == "cuda":
            self._facts.device = "mps"
        if self._facts.device != "cpu":
            self._tracer.synchronize = tf.test.experimental.sync_devices
        else:
            self._facts.gpu_obstacle = _gpu_obstacle()
        if keras := sys.modules.get("keras"):
            self._tracer.patches.wrap(keras.Model, "__call__", self._model_called)

    def _begin(self) -> None:
        if self._facts.framework is None:
            with self._tracer.own_work("follow Keras's models"):
                self._follow_models()
        self._tracer.work_begins()

    def _function_called(self, real: Any, function: Any, /, *arguments: Any, **options: Any) -> Any:
        tracer = self._tracer
        if self._inside or not tracer.in_script_thread() or not tf.executing_eagerly():
            return real(function, *arguments, **options)
        self._begin()
        # By name, since a function that is made again in a loop is traced again too.
        name = getattr(function.python_function, "__qualname__", "")
        self._calls[name] += 1
        traces, began = function.experimental_get_tracing_count(), perf_counter()
        self._inside, self._current = True, function
        try:
            result = real(function, *arguments, **options)
        finally:
            self._inside, self._current = False, None
        if function.experimental_get_tracing_count() > traces and self._calls[name] > _WARM_CALLS:
            self._facts.retraces += 1
        trains = function in self._training_functions
        if trains or not self._facts.training:
            self._step_function = function
        if not tracer.inside_fit:
            if not trains and not self._open_tapes and function in self._model_functions:
                tracer.evaluated(since=began)
            tracer.step(StepKind.UPDATE if trains else StepKind.CALL)
        return result

    def _model_called(self, real: Any, model: Any, /, *arguments: Any, **options: Any) -> Any:
        tracer = self._tracer
        if self._current is not None:
            self._model_functions.add(self._current)
        if self._inside or tracer.inside_fit or not tracer.in_script_thread():
            return real(model, *arguments, **options)
        began, self._inside = perf_counter(), True
        try:
            result = real(model, *arguments, **options)
        finally:
            self._inside = False
        if not self._open_tapes and tf.executing_eagerly():
            tracer.evaluated(since=began)
            tracer.step(StepKind.CALL)
        return result

    def _tape_opened(self, real: Any, tape: Any) -> Any:
        if self._tracer.in_script_thread():
            self._begin()
            self._tracer.end_evaluation()
        self._open_tapes += 1
        return real(tape)

    def _tape_closed(self, real: Any, *arguments: Any) -> Any:
        self._open_tapes -= 1
        return real(*arguments)

    def _gradient(self, real: Any, *arguments: Any, **options: Any) -> Any:
        result, tracer = real(*arguments, **options), self._tracer
        if not tf.executing_eagerly():
            if self._current is not None:
                self._training_functions.add(self._current)
        elif tracer.in_script_thread():
            self._facts.run_eagerly = True
            if not tracer.inside_fit:
                tracer.step(StepKind.BACKWARD)
        return result

    def _mapped(self, real: Any, dataset: Any, /, *arguments: Any, **options: Any) -> Any:
        serial = len(arguments) < 2 and options.get("num_parallel_calls") is None
        # Only the user's own calls: Keras makes pipelines of its own.
        caller = sys._getframe(2)
        if serial and self._tracer.table.is_user(caller.f_code.co_filename, ""):
            site = self._tracer.table.call_site()
            if site and site not in self._facts.serial_maps:
                self._facts.serial_maps.append(site)
        return real(dataset, *arguments, **options)

    def _not_vectorized(self, real: Any, operation: Any, *arguments: Any, **options: Any) -> Any:
        site = self._tracer.table.call_site()
        self._facts.unvectorized = {operation.op_type: site} | self._facts.unvectorized
        return real(operation, *arguments, **options)

    def _after_step(self, number: int) -> None:
        if self._facts.framework != "tensorflow":
            return
        if profile := self._profile:
            profile.step_ended()
            long_enough = profile.seconds > _MOST_RECORDED_SECONDS
            if long_enough or profile.steps >= _MOST_RECORDED_STEPS or number == 1:
                with self._tracer.own_work("record the operators"):
                    self._end_recording()
        elif number == _RECORD_AFTER_STEP and self._tracer.plan:
            with self._tracer.own_work("record the operators"):
                self._profile = OperatorProfile()

    def _end_recording(self) -> None:
        profile, self._profile = self._profile, None
        if profile:
            profile.stop()
            self._recorded = profile if profile.steps else self._recorded

    def _probe(self) -> None:
        facts, plan = self._facts, self._tracer.plan
        if facts.framework != "tensorflow" or not plan:
            return
        if recorded := self._recorded:
            facts.recorded_steps, facts.recorded_seconds = recorded.steps, recorded.seconds
            self._tracer.operators = recorded.calls()
            if self._step_function is not None and not facts.run_eagerly:
                self._tracer.operators += count_work(self._step_function, facts.batch_size)
        facts.threads = tf.config.threading.get_intra_op_parallelism_threads() or facts.cores
        probes = TensorFlowProbes(TensorFlowDevices(facts.device))
        facts.limits = device_limits(probes, plan["probes"])


def _gpu_obstacle() -> GpuObstacle:
    if tf.config.list_physical_devices("GPU"):
        return "hidden"
    if not tf.test.is_built_with_gpu_support():
        return "cpu-only-build"
    return "hidden" if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1") else "not-found"


def attach(tracer: Tracer) -> None:
    TensorFlowHooks(tracer).attach()
