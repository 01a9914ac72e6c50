"""Weights and inputs that are the same on every machine and in both frameworks.

They come from PCG64's raw output, the one stream that NumPy promises never to change.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchsuite_runner.protocol import Definition

Array = NDArray[Any]
Batch = tuple[Array, Array]

_WEIGHTS, _FIXED_INPUT, _INPUTS, _LABELS = range(4)
# Enough different samples that a small network cannot memorise them while it is timed:
# a loss near zero brings denormal numbers, which some processors handle slowly.
_POOL_VALUES = 2**23
_MAX_POOL_BATCHES = 512


def _bits(seed: Sequence[int], shape: Sequence[int]) -> Array:
    count = math.prod(shape)
    raw = np.random.PCG64(list(seed)).random_raw(-(-count // 4))
    return np.asarray(raw, dtype="<u8").view("<u2")[:count].reshape(shape)


def uniform(seed: Sequence[int], shape: Sequence[int], spread: float = 1.0) -> Array:
    """float32 values between -spread and spread."""
    values: Array = _bits(seed, shape).astype(np.float32)
    values -= np.float32(32767.5)
    values *= np.float32(spread / 32768)
    return values


def layer_weights(definition: Definition, place: int) -> list[Array]:
    arrays = []
    for number, weight in enumerate(definition["layers"][place]["weights"]):
        seed = [definition["seed"], _WEIGHTS, place, number]
        arrays.append(uniform(seed, weight["shape"], weight["spread"]))
        if weight["centre"]:
            arrays[-1] += np.float32(weight["centre"])
    return arrays


def fixed_input(definition: Definition) -> Array:
    """The one sample whose output is known."""
    return _inputs(definition, _FIXED_INPUT, 1)


def batches(definition: Definition, batch_size: int) -> list[Batch]:
    """Inputs with class labels, to be used in a cycle."""
    layers = definition["layers"]
    fitting = _POOL_VALUES // (batch_size * math.prod(layers[0]["shape"]))
    count = max(2, min(fitting, _MAX_POOL_BATCHES))
    inputs = _inputs(definition, _INPUTS, count * batch_size)
    *positions, classes = layers[-1]["shape"]
    labels = _bits([definition["seed"], _LABELS], [len(inputs), *positions]) % classes
    return list(zip(np.split(inputs, count), np.split(labels.astype(np.int64), count), strict=True))


def _inputs(definition: Definition, stream: int, count: int) -> Array:
    layer, seed = definition["layers"][0], [definition["seed"], stream]
    if layer["vocabulary"]:
        return np.asarray(_bits(seed, [count, *layer["shape"]]) % layer["vocabulary"], np.int64)
    return uniform(seed, [count, *layer["shape"]])
