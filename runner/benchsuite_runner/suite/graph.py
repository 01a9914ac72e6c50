"""A network as a list of layers, free of any framework.

Shapes leave out the batch and put channels last. A layer reads earlier layers by their place in
the list, and names the shape and the seeded range of each of its weights.
"""

import math
from collections.abc import Iterator
from typing import Any, cast

from benchsuite_runner.protocol import Layer, Weight

_BIAS_SPREAD = 0.05
# Every operator that has weights. Those that multiply list them as kernel, bias, kernel, ...
_MULTIPLIES_BY_KERNELS = {
    **dict.fromkeys(("conv", "dense", "causal_attention"), True),
    **dict.fromkeys(("batch_norm", "layer_norm", "embedding"), False),
}


def _weight(shape: list[int], spread: float, centre: float = 0.0) -> Weight:
    # Rounded, so that the digest does not depend on the platform's last bit.
    return {"shape": shape, "centre": centre, "spread": round(spread, 8)}


def _affine(shape: list[int], gain: float) -> list[Weight]:
    """A kernel that scales its input's variance by `gain`, and a bias."""
    spread = math.sqrt(3 * gain / math.prod(shape[:-1]))
    return [_weight(shape, spread), _weight(shape[-1:], _BIAS_SPREAD)]


def _scale_and_shift(width: int, scale: float) -> list[Weight]:
    return [_weight([width], 0.1 * scale, scale), _weight([width], _BIAS_SPREAD)]


class Graph:
    """Builds the list. Each method adds a layer and returns its place; the input's is 0."""

    def __init__(self, *shape: int, vocabulary: int | None = None) -> None:
        self.layers: list[Layer] = []
        self._add("input", [], list(shape), vocabulary=vocabulary)

    def shape(self, x: int) -> list[int]:
        return list(self.layers[x]["shape"])

    def conv(
        self,
        x: int,
        channels: int,
        kernel: int | tuple[int, int],
        *,
        stride: int = 1,
        padded: bool = True,
        bias: bool = False,
    ) -> int:
        """`padded` puts half a kernel of zeros on both sides, whatever the stride."""
        size = [kernel, kernel] if isinstance(kernel, int) else list(kernel)
        padding = [side // 2 if padded else 0 for side in size]
        weights = _affine([*size, self.shape(x)[-1], channels], gain=2)
        return self._add(
            "conv",
            [x],
            [*self._window(x, size, stride, padding), channels],
            weights if bias else weights[:1],
            kernel=size,
            stride=stride,
            padding=padding,
        )

    def max_pool(self, x: int, kernel: int, *, stride: int = 2, padding: int = 0) -> int:
        size, pads = [kernel, kernel], [padding, padding]
        shape = [*self._window(x, size, stride, pads), self.shape(x)[-1]]
        return self._add("max_pool", [x], shape, kernel=size, stride=stride, padding=pads)

    def batch_norm(self, x: int, *, epsilon: float, momentum: float, scale: float = 1.0) -> int:
        """`momentum` is the share of the running statistics that a step keeps."""
        weights = _scale_and_shift(self.shape(x)[-1], scale)
        return self._add(
            "batch_norm", [x], self.shape(x), weights, epsilon=epsilon, momentum=momentum
        )

    def layer_norm(self, x: int) -> int:
        weights = _scale_and_shift(self.shape(x)[-1], 1.0)
        return self._add("layer_norm", [x], self.shape(x), weights, epsilon=1e-5)

    def dense(self, x: int, width: int, *, bias: bool = True, gain: float = 2.0) -> int:
        *outer, inner = self.shape(x)
        weights = _affine([inner, width], gain)
        return self._add("dense", [x], [*outer, width], weights if bias else weights[:1])

    def embedding(self, x: int, width: int) -> int:
        """A learned vector for each token plus one for each position."""
        (length,), vocabulary = self.shape(x), self.layers[x]["vocabulary"]
        assert vocabulary
        weights = [_weight([vocabulary, width], 1.0), _weight([length, width], 1.0)]
        return self._add("embedding", [x], [length, width], weights)

    def causal_attention(self, x: int, heads: int) -> int:
        """The weights are a kernel and a bias for query, key, value and output."""
        width = self.shape(x)[-1]
        weights = [weight for _ in range(4) for weight in _affine([width, width], gain=1)]
        return self._add("causal_attention", [x], self.shape(x), weights, heads=heads)

    def relu(self, x: int) -> int:
        return self._add("relu", [x], self.shape(x))

    def gelu(self, x: int) -> int:
        return self._add("gelu", [x], self.shape(x))

    def dropout(self, x: int, rate: float) -> int:
        return self._add("dropout", [x], self.shape(x), rate=rate)

    def flatten(self, x: int) -> int:
        return self._add("flatten", [x], [math.prod(self.shape(x))])

    def global_average(self, x: int) -> int:
        return self._add("global_average", [x], self.shape(x)[-1:])

    def add(self, x: int, branch: int, *, scale: float = 1.0) -> int:
        """x + scale × branch."""
        return self._add("add", [x, branch], self.shape(x), scale=scale)

    def concat(self, *branches: int) -> int:
        channels = sum(self.shape(branch)[-1] for branch in branches)
        return self._add("concat", list(branches), [*self.shape(branches[0])[:-1], channels])

    def _window(self, x: int, size: list[int], stride: int, padding: list[int]) -> list[int]:
        sides = zip(self.shape(x)[:2], size, padding, strict=True)
        return [(side + 2 * pad - kernel) // stride + 1 for side, kernel, pad in sides]

    def _add(
        self,
        op: str,
        inputs: list[int],
        shape: list[int],
        weights: list[Weight] | None = None,
        **options: Any,
    ) -> int:
        layer = {"op": op, "inputs": inputs, "shape": shape, "weights": weights or []}
        self.layers.append(cast(Layer, {**layer, **options}))
        return len(self.layers) - 1


def weight_count(layers: list[Layer]) -> int:
    return sum(math.prod(weight["shape"]) for layer in layers for weight in layer["weights"])


def _matrix_layers(layers: list[Layer]) -> Iterator[tuple[Layer, list[int]]]:
    """Each kernel that a layer multiplies its input by, with the kernel's shape."""
    for layer in layers:
        if layer["weights"] and layer["op"] not in _MULTIPLIES_BY_KERNELS:
            raise NotImplementedError(f"say in _MULTIPLIES_BY_KERNELS how {layer['op']} counts")
        if _MULTIPLIES_BY_KERNELS.get(layer["op"]):
            yield from ((layer, kernel["shape"]) for kernel in layer["weights"][::2])


def forward_flop(layers: list[Layer]) -> int:
    """The multiplications and additions of one sample in convolutions and dense layers."""
    return sum(
        2 * math.prod(layer["shape"][:-1]) * math.prod(kernel)
        for layer, kernel in _matrix_layers(layers)
    )


def activations(layers: list[Layer]) -> int:
    """One sample's outputs of the layers that `forward_flop` counts."""
    return sum(math.prod(layer["shape"]) for layer, _ in _matrix_layers(layers))
