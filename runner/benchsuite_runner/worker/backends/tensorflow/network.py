"""A Keras model under a variant's recipe, with its training and inference steps."""

import contextlib
import functools
import itertools
from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from benchsuite_runner.protocol import CaseSpec
from benchsuite_runner.worker.backends.tensorflow.build import build
from benchsuite_runner.worker.backends.tensorflow.callbacks import StepCallback
from benchsuite_runner.worker.backends.tensorflow.devices import TensorFlowDevices
from benchsuite_runner.worker.seeded import Array, Batch
from benchsuite_runner.worker.timing import BlockTimer

# Low enough that no step overflows and is skipped, which would look like speed.
_LOSS_SCALE = 1024.0


class TimerCallback(StepCallback):
    """Times the blocks of one `fit`, and stops it after the last block of its turn."""

    def __init__(self, block_timer: BlockTimer) -> None:
        super().__init__()
        self._timer = block_timer
        # The first step includes the start of `fit`. A later turn's block must not.
        self._left = 0 if block_timer.times.blocks else block_timer.begin()
        self.loss = float("nan")
        self.fed: tuple[Any, ...] = ()

    def _step_and_report(self, *arguments: Any) -> Any:
        self.fed, self._left = arguments, self._left or self._timer.begin()
        return super()._step_and_report(*arguments)

    def stepped(self, logs: Any) -> None:
        self._left -= 1
        if not self._left:
            self.loss = float(logs["loss"])
            self._timer.end()
            self._left = self._timer.begin()
            self.model.stop_training = not self._left


def dataset_of(batches: list[Batch]) -> Any:
    with tf.device("CPU:0"):
        stacked = tuple(np.stack(part) for part in zip(*batches, strict=True))
        return tf.data.Dataset.from_tensor_slices(stacked).repeat()


def loss_named(name: str) -> Any:
    if name == "mse":
        return keras.losses.MeanSquaredError()
    return keras.losses.SparseCategoricalCrossentropy(from_logits=True)


class KerasNetwork:
    """Keras as people use it: `fit`, `predict`, `predict_on_batch` and `train_on_batch`."""

    restart = None

    def __init__(self, case: CaseSpec, devices: TensorFlowDevices, strategy: Any = None) -> None:
        self._definition, self._devices = case["workload"], devices
        self._loss: Any = float("nan")
        # The dataset iterators of `fit`, kept for the back end to free.
        self.iterators: list[Any] = []
        with strategy.scope() if strategy else contextlib.nullcontext():
            self.model, self.variables = build(self._definition)
            if adam := self._definition.get("adam"):
                optimizer = keras.optimizers.Adam(**adam)
                if case["precision"] == "fp16":
                    optimizer = keras.optimizers.LossScaleOptimizer(optimizer, _LOSS_SCALE)
                self.model.compile(optimizer, loss_named(self._definition["loss"]))
        if not case["xla"]:
            self.model.jit_compile = False

    @property
    def uses_xla(self) -> bool:
        return bool(self.model.jit_compile)

    def check_placement(self) -> None:
        self._devices.check([variable.value for variable in self.variables])

    def untimed_output(self, inputs: Array) -> Array:
        return np.asarray(tf.cast(self.model(inputs, training=False), tf.float32))

    def watched_weights(self) -> list[Array]:
        kernels = [variable for variable in self.variables if len(variable.shape) > 1]
        return [np.array(kernel.numpy()) for kernel in (kernels[0], kernels[-1])]

    def predictor(self, inputs: Array) -> Callable[[], Array]:
        if self._definition["keras_call"] == "predict":
            return lambda: self.model.predict(inputs, batch_size=len(inputs), verbose=0)
        return lambda: self.predict(inputs)

    def predict(self, inputs: Array) -> Array:
        return np.asarray(self.model.predict_on_batch(inputs))

    def train_on_batch(self, inputs: Array, targets: Array) -> None:
        self._loss = self.model.train_on_batch(inputs, targets)

    def trainer(self, batches: list[Batch]) -> Callable[[BlockTimer], None]:
        return functools.partial(self._fit, dataset_of(batches))

    def _fit(self, dataset: Any, block_timer: BlockTimer) -> None:
        timer = TimerCallback(block_timer)
        self.model.fit(dataset, steps_per_epoch=2**30, shuffle=False, verbose=0, callbacks=[timer])
        self._loss = timer.loss
        self.iterators += [one for one in timer.fed if isinstance(one, tf.data.Iterator)]

    def loss(self) -> float:
        return float(self._loss)


class FunctionNetwork(KerasNetwork):
    """The same model in plain `tf.function` loops, with or without XLA."""

    def __init__(self, case: CaseSpec, devices: TensorFlowDevices) -> None:
        super().__init__(case, devices)
        self._xla = bool(case["recipe"].get("compile"))
        traced = tf.function(jit_compile=self._xla, autograph=False)
        self._forward = traced(lambda inputs: self.model(inputs, training=False))
        self._step = traced(self._untraced_step)
        if "adam" in self._definition:
            self.model.optimizer.build(self.model.trainable_weights)

    @property
    def uses_xla(self) -> bool:
        return self._xla

    def predictor(self, inputs: Array) -> Callable[[], Array]:
        return lambda: self.predict(inputs)

    def predict(self, inputs: Array) -> Array:
        return np.asarray(self._forward(inputs))

    def train_on_batch(self, inputs: Array, targets: Array) -> None:
        self._loss = self._step(inputs, targets)

    def trainer(self, batches: list[Batch]) -> Callable[[BlockTimer], None]:
        with tf.device("CPU:0"):
            pool = itertools.cycle([(tf.constant(x), tf.constant(y)) for x, y in batches])
        return lambda timer: timer.run(lambda: self.train_on_batch(*next(pool)), self.loss)

    def _untraced_step(self, inputs: Any, targets: Any) -> Any:
        optimizer, weights = self.model.optimizer, self.model.trainable_weights
        with tf.GradientTape() as tape:
            loss = self.model.loss(targets, self.model(inputs, training=True))
            scaled = optimizer.scale_loss(loss)
        optimizer.apply_gradients(zip(tape.gradient(scaled, weights), weights, strict=True))
        return loss
