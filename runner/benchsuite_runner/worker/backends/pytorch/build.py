"""Builds a described network from `torch.nn` modules, as straight-line code."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import nn

from benchsuite_runner.protocol import Definition, Layer
from benchsuite_runner.worker import seeded
from benchsuite_runner.worker.seeded import Array


class TorchEmbedding(nn.Module):  # type: ignore[misc]
    def __init__(self, vocabulary: int, length: int, width: int) -> None:
        super().__init__()
        # Registered in the description's order.
        self.tokens = nn.Parameter(torch.empty(vocabulary, width))
        self.positions = nn.Parameter(torch.empty(length, width))

    def forward(self, tokens: Any) -> Any:
        return nn.functional.embedding(tokens, self.tokens) + self.positions


class CausalAttention(nn.Module):  # type: ignore[misc]
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query, self.key, self.value, self.output = (nn.Linear(width, width) for _ in range(4))

    def forward(self, x: Any) -> Any:
        batch, length, width = x.shape
        query, key, value = (
            project(x).view(batch, length, self.heads, -1).transpose(1, 2)
            for project in (self.query, self.key, self.value)
        )
        mixed = nn.functional.scaled_dot_product_attention(query, key, value, is_causal=True)
        return self.output(mixed.transpose(1, 2).reshape(batch, length, width))


def _batch_norm(layer: Layer, source: Layer) -> Any:
    kind = nn.BatchNorm2d if len(source["shape"]) == 3 else nn.BatchNorm1d
    return kind(source["shape"][-1], eps=layer["epsilon"], momentum=1 - layer["momentum"])


_MODULES: dict[str, Callable[[Layer, Layer], Any]] = {
    "conv": lambda layer, source: nn.Conv2d(
        source["shape"][-1],
        layer["shape"][-1],
        tuple(layer["kernel"]),
        layer["stride"],
        tuple(layer["padding"]),
        bias=len(layer["weights"]) == 2,
    ),
    "dense": lambda layer, source: nn.Linear(
        source["shape"][-1], layer["shape"][-1], bias=len(layer["weights"]) == 2
    ),
    "max_pool": lambda layer, _: nn.MaxPool2d(
        tuple(layer["kernel"]), layer["stride"], tuple(layer["padding"])
    ),
    "batch_norm": _batch_norm,
    "layer_norm": lambda layer, _: nn.LayerNorm(layer["shape"][-1], eps=layer["epsilon"]),
    "embedding": lambda layer, source: TorchEmbedding(source["vocabulary"] or 0, *layer["shape"]),
    "causal_attention": lambda layer, _: CausalAttention(layer["shape"][-1], layer["heads"]),
    "relu": lambda *_: nn.ReLU(inplace=True),
    "gelu": lambda *_: nn.GELU(),
    "dropout": lambda layer, _: nn.Dropout(layer["rate"]),
    "flatten": lambda *_: nn.Flatten(),
    "global_average": lambda *_: nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten()),
}


def build(definition: Definition) -> Any:
    """The network on the host, with its seeded weights."""
    layers, graph, root = definition["layers"], torch.fx.Graph(), nn.Module()
    nodes = [graph.placeholder("x")]
    for place, layer in enumerate(layers[1:], 1):
        inputs = [nodes[source] for source in layer["inputs"]]
        if layer["op"] == "concat":
            nodes.append(graph.call_function(torch.cat, (inputs, 1)))
        elif layer["op"] == "add":
            if layer["scale"] != 1:
                inputs[1] = graph.call_function(operator.mul, (inputs[1], layer["scale"]))
            nodes.append(graph.call_function(operator.add, tuple(inputs)))
        else:
            module = _MODULES[layer["op"]](layer, layers[layer["inputs"][0]])
            weights = seeded.layer_weights(definition, place)
            with torch.no_grad():
                for parameter, weight in zip(module.parameters(), weights, strict=True):
                    parameter.copy_(torch.from_numpy(in_torch_layout(layers, place, weight)))
            root.add_module(f"layer{place}", module)
            nodes.append(graph.call_module(f"layer{place}", tuple(inputs)))
    graph.output(nodes[-1])
    # Only the generated `forward` is kept. A GraphModule generates its code again whenever
    # DataParallel replicates it, which happens for every device in every step.
    forward = type(torch.fx.GraphModule(root, graph)).forward
    network = type("Network", (nn.Module,), {"forward": forward})()
    for name, module in root.named_children():
        network.add_module(name, module)
    return network


def in_torch_layout(layers: list[Layer], place: int, weight: Array) -> Array:
    """Kernels put outputs first here, and a flattened image puts channels first."""
    layer = layers[place]
    if weight.ndim == 4:
        return weight.transpose(3, 2, 0, 1)
    if weight.ndim == 1 or layer["op"] == "embedding":
        return weight
    source = layers[layer["inputs"][0]]
    if source["op"] == "flatten":
        image = weight.reshape(*layers[source["inputs"][0]]["shape"], -1)
        weight = image.transpose(2, 0, 1, 3).reshape(weight.shape)
    return weight.T


def host_tensor(array: Array, *, channels_last: bool = False) -> Any:
    if array.ndim != 4:
        return torch.from_numpy(np.ascontiguousarray(array))
    layout = torch.channels_last if channels_last else torch.contiguous_format
    # A clone, because with one channel both layouts count as contiguous and strides decide.
    return torch.from_numpy(array).permute(0, 3, 1, 2).clone(memory_format=layout)
