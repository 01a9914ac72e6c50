"""A Keras model to be profiled."""

import contextlib
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from benchsuite_runner.protocol import (
    CaseSpec,
    ModelChanges,
    ModelProfile,
    OperationCost,
    RoundTimes,
)
from benchsuite_runner.worker import cartpole, checks, seeded
from benchsuite_runner.worker.backends.tensorflow import counting
from benchsuite_runner.worker.backends.tensorflow.build import build
from benchsuite_runner.worker.backends.tensorflow.devices import TensorFlowDevices
from benchsuite_runner.worker.backends.tensorflow.network import loss_named
from benchsuite_runner.worker.backends.tensorflow.probes import HALF_TYPES
from benchsuite_runner.worker.failures import CaseFailure
from benchsuite_runner.worker.profiling import user_model
from benchsuite_runner.worker.profiling.user_model import (
    Parts,
    Step,
    Trial,
    mapped,
    model_error,
    resized,
)
from benchsuite_runner.worker.seeded import Array


def _parts(case: CaseSpec) -> Parts:
    definition = case["workload"]
    if definition["kind"] != "custom":
        inputs, labels = seeded.batches(definition, case["batch_size"])[0]
        if "loss" not in definition:
            return Parts(build(definition)[0], inputs)
        targets = np.zeros((len(inputs), 2), np.float32) if definition["kind"] == "dqn" else labels
        return Parts(build(definition)[0], (inputs, targets), loss_named(definition["loss"]))
    if definition["factory"]:
        return user_model.load_parts(definition["file"], definition["factory"])
    try:
        model = keras.models.load_model(definition["file"], compile=False)
        shapes = [(1, *given.shape[1:]) for given in model.inputs]
    except Exception as error:
        raise user_model.model_failure(error, "", "loading it") from None
    if any(None in shape for shape in shapes):
        raise model_error("its input has no fixed shape; give an example with FILE.py:factory")
    arrays = [np.zeros(shape, x.dtype) for shape, x in zip(shapes, model.inputs, strict=True)]
    return Parts(model, arrays[0] if len(arrays) == 1 else arrays)


class _KerasTrial:
    """The model, called in one way."""

    def __init__(self, model: Any, call: str) -> None:
        self._model, self._call = model, call
        self.latest: Any = None
        traced = tf.function(jit_compile=call == "xla", autograph=False)
        self._forward = traced(lambda inputs: model(inputs, training=False))
        self._learn = traced(lambda inputs, targets: model.train_step((inputs, targets)))

    def predict(self, inputs: Any) -> Array:
        if self._call == "predict":
            size = user_model.batch_size_of(inputs)
            self.latest = self._model.predict(inputs, batch_size=size, verbose=0)
        elif self._call == "on_batch":
            self.latest = self._model.predict_on_batch(inputs)
        else:
            self.latest = tf.nest.map_structure(np.asarray, self._forward(inputs))
        output: Array = self.latest
        return output

    def train_on_batch(self, inputs: Any, targets: Any) -> None:
        learn = self._model.train_on_batch if self._call == "on_batch" else self._learn
        self.latest = learn(inputs, targets)


class ProfiledKerasModel:
    def __init__(self, case: CaseSpec, devices: TensorFlowDevices) -> None:
        self._definition, self._devices = case["workload"], devices
        self._xla_works: bool = case["xla"]
        self._parts = parts = _parts(case)
        if not isinstance(parts.model, keras.Model):
            raise model_error(
                f"the model is a {type(parts.model).__name__}, not a Keras model; "
                "for a PyTorch module add --framework torch"
            )
        self._training = parts.loss is not None
        self.batch_size: int = case["batch_size"] or user_model.batch_size_of(parts.batch)
        self._batch = self._split(resized(mapped(np.asarray, parts.batch), self.batch_size))
        self._models: dict[object, Any] = {}
        self._running: _KerasTrial | None = None

    def describe(self) -> ModelProfile:
        model, arrays = self._parts.model, user_model.arrays_of(self._batch)
        return ModelProfile(
            batch_size=self.batch_size,
            training=self._training,
            weights=sum(int(np.prod(weight.shape)) for weight in model.trainable_weights),
            batch_bytes=sum(array.nbytes for array in arrays),
            float_batch=arrays[0].dtype.kind == "f",
            has_loader=self._parts.loader is not None,
            recurrent_dropout_layers=counting.recurrent_dropout_layers(model),
            uses_predict=self._definition.get("keras_call") == "predict",
        )

    def switched(self, changes: ModelChanges) -> contextlib.AbstractContextManager[None]:
        return contextlib.nullcontext()

    def trial(self, changes: ModelChanges) -> Trial:
        if changes.get("call") == "xla" and not self._xla_works:
            raise CaseFailure("unsupported", "XLA does not work on this device")
        usual = "predict" if self._definition.get("keras_call") == "predict" else "on_batch"
        self._running = running = _KerasTrial(self._model(changes), changes.get("call", usual))
        size = changes.get("batch_size", self.batch_size)

        def step(batch: list[Any]) -> None:
            (running.train_on_batch if self._training else running.predict)(*batch)

        if self._definition["kind"] == "dqn":
            return Trial(cartpole.Agent(running, self._definition, size).step)
        if "loader" in changes:
            batches = user_model.endless(self._parts.loader)
            return Trial(lambda: step(self._split(next(batches), from_loader=True)))
        batch = resized(self._batch, size)
        return Trial(lambda: step(batch))

    def count(self) -> list[OperationCost]:
        model = self._model({})

        def step(x: Any, *targets: Any) -> Any:
            return model.train_step((x, *targets)) if targets else model(x, training=False)

        tensors = mapped(tf.constant, self._batch)
        traced = tf.function(step, autograph=False).get_concrete_function(*tensors)
        return list(counting.operations(traced.graph))

    def copy_step(self) -> Step:
        def copy() -> object:
            with tf.device(self._devices.names[0]):
                return mapped(tf.identity, self._batch)

        return copy

    def note_tokens(self, times: RoundTimes) -> None:
        """Only named models have tokens, and those are PyTorch's."""

    def check(self) -> None:
        for output in tf.nest.flatten(self._running and self._running.latest)[:1]:
            checks.check_finite(np.asarray(output), "the model's output or loss")

    def _split(self, batch: Any, *, from_loader: bool = False) -> list[Any]:
        """[inputs] or [inputs, targets]. Targets that were not given are zeros."""
        is_pair = isinstance(batch, (list, tuple)) and len(batch) == 2
        if not self._training:
            labelled = from_loader and is_pair and hasattr(self._batch[0], "shape")
            return [batch[0] if labelled else batch]
        if is_pair:
            return list(batch)
        if from_loader:
            return [batch, resized(self._batch[1], user_model.batch_size_of(batch))]
        shape = tuple(self._parts.model(batch).shape)
        loss = self._parts.loss
        sparse = "sparse" in str(getattr(loss, "__name__", loss)).lower()
        return [batch, np.zeros(shape[:-1] if sparse else shape, np.float32)]

    def _model(self, changes: ModelChanges) -> Any:
        """The given model, or a copy with other layer options. Each is compiled once."""
        options: dict[str, Any] = {}
        if changes.get("precision") in HALF_TYPES:
            options["dtype"] = f"mixed_{HALF_TYPES[changes['precision']]}"
        if "recurrent_dropout" in changes:
            options["recurrent_dropout"] = changes["recurrent_dropout"]
        key = tuple(options.items())
        if key not in self._models:
            model = self._parts.model
            self._models[key] = model = _with_options(model, options) if options else model
            if self._training:
                loss = self._parts.loss
                output_only = callable(loss) and not user_model.takes_targets(loss)
                model.compile("adam", (lambda _, output: loss(output)) if output_only else loss)
            if not self._xla_works:
                model.jit_compile = False
        return self._models[key]


def _with_options(model: Any, options: dict[str, Any]) -> Any:
    def changed(config: Any) -> Any:
        if not isinstance(config, dict):
            return config
        return {key: options.get(key, changed(value)) for key, value in config.items()}

    copy = keras.models.clone_model(
        model, clone_function=lambda layer: type(layer).from_config(changed(layer.get_config()))
    )
    for new, old in zip(copy.trainable_weights, model.trainable_weights, strict=True):
        new.assign(old)
    return copy
