"""Builds a described network from Keras layers."""

from collections.abc import Callable
from typing import Any

import keras
from keras import layers as kl

from benchsuite_runner.protocol import Definition, Layer
from benchsuite_runner.worker import seeded


class KerasEmbedding(kl.Layer):  # type: ignore[misc]
    def __init__(self, vocabulary: int, length: int, width: int) -> None:
        super().__init__()
        self.tokens = self.add_weight(shape=(vocabulary, width), initializer="zeros")
        self.positions = self.add_weight(shape=(length, width), initializer="zeros")

    def call(self, tokens: Any) -> Any:
        return keras.ops.take(self.tokens, tokens, axis=0) + self.positions


def _padded(layer: Layer, x: Any) -> tuple[Any, str]:
    """Keras's `same` pads one side more than the other when it strides, so pad by hand then."""
    if not any(layer["padding"]):
        return x, "valid"
    if layer["stride"] == 1 and layer["padding"] == [side // 2 for side in layer["kernel"]]:
        return x, "same"
    return kl.ZeroPadding2D(tuple(layer["padding"]))(x), "valid"


def _conv(layer: Layer, x: Any) -> Any:
    x, padding = _padded(layer, x)
    return kl.Conv2D(
        layer["shape"][-1],
        tuple(layer["kernel"]),
        layer["stride"],
        padding,
        use_bias=len(layer["weights"]) == 2,
        kernel_initializer="zeros",
    )(x)


def _max_pool(layer: Layer, x: Any) -> Any:
    # Padding with zeros is right because every padded pool follows a ReLU.
    x, padding = _padded(layer, x)
    return kl.MaxPooling2D(tuple(layer["kernel"]), layer["stride"], padding)(x)


def _attention(layer: Layer, x: Any) -> Any:
    heads = layer["heads"]
    attend = kl.MultiHeadAttention(heads, layer["shape"][-1] // heads, kernel_initializer="zeros")
    return attend(x, x, use_causal_mask=True)


def _embedding(layer: Layer, x: Any) -> Any:
    return KerasEmbedding(layer["weights"][0]["shape"][0], *layer["shape"])(x)


def _add(layer: Layer, x: Any, branch: Any) -> Any:
    return kl.Add()([x, branch if layer["scale"] == 1 else branch * layer["scale"]])


_APPLY: dict[str, Callable[..., Any]] = {
    "conv": _conv,
    "dense": lambda layer, x: kl.Dense(
        layer["shape"][-1], use_bias=len(layer["weights"]) == 2, kernel_initializer="zeros"
    )(x),
    "max_pool": _max_pool,
    "batch_norm": lambda layer, x: kl.BatchNormalization(
        epsilon=layer["epsilon"], momentum=layer["momentum"]
    )(x),
    "layer_norm": lambda layer, x: kl.LayerNormalization(epsilon=layer["epsilon"])(x),
    "embedding": _embedding,
    "causal_attention": _attention,
    "relu": lambda _, x: kl.Activation("relu")(x),
    "gelu": lambda _, x: kl.Activation("gelu")(x),
    "dropout": lambda layer, x: kl.Dropout(layer["rate"])(x),
    "flatten": lambda _, x: kl.Flatten()(x),
    "global_average": lambda _, x: kl.GlobalAveragePooling2D()(x),
    "add": _add,
    "concat": lambda _, *branches: kl.Concatenate()(list(branches)),
}


def build(definition: Definition) -> tuple[Any, list[Any]]:
    """The model with its seeded weights, and those weights in the description's order."""
    first, *rest = definition["layers"]
    dtype = "int64" if first["vocabulary"] else "float32"
    nodes = [keras.Input(tuple(first["shape"]), dtype=dtype)]
    variables = []
    for place, layer in enumerate(rest, 1):
        nodes.append(_APPLY[layer["op"]](layer, *(nodes[source] for source in layer["inputs"])))
        if layer["weights"]:
            own = nodes[-1]._keras_history.operation.trainable_weights
            for variable, weight in zip(own, seeded.layer_weights(definition, place), strict=True):
                variable.assign(weight.reshape(variable.shape))
            variables += own
    return keras.Model(nodes[0], nodes[-1]), variables
