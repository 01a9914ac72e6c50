"""Counts the operations of a traced TensorFlow function."""

import math
from collections.abc import Iterator
from typing import Any

import tensorflow as tf

_NO_WORK = {"Const", "Placeholder", "NoOp", "ReadVariableOp", "Identity", "IdentityN"}
_VIEWS = {"Reshape", "Shape", "ShapeN", "Squeeze", "ExpandDims", "StopGradient", "Size", "Rank"}
_LOOPS = {"While", "StatelessWhile"}


def _size(tensor: Any) -> int:
    known = (
        tensor.dtype not in (tf.resource, tf.variant, tf.string) and tensor.shape.rank is not None
    )
    return math.prod(side or 1 for side in tensor.shape) if known else 0


def _flop(op: Any) -> float:
    inputs, kind = list(op.inputs), op.type
    if kind in ("MatMul", "BatchMatMulV2", "BatchMatMulV3"):
        transposed = op.get_attr("transpose_a" if kind == "MatMul" else "adj_x")
        return 2.0 * _size(op.outputs[0]) * (inputs[0].shape[-2 if transposed else -1] or 1)
    if kind == "Einsum" and len(inputs) == 2:
        terms = op.get_attr("equation").decode().split("->")[0].split(",")
        if not any("." in term for term in terms):
            sides = {
                a: n or 1
                for term, t in zip(terms, inputs, strict=True)
                for a, n in zip(term, t.shape, strict=True)
            }
            return 2.0 * math.prod(sides.values())
    if "Conv" in kind and kind.startswith(("Conv2D", "Conv3D", "Depthwise")):
        kernel = op.outputs[0] if "Filter" in kind else inputs[1]
        result = inputs[2] if "Backprop" in kind else op.outputs[0]
        if result.shape.rank:
            return 2.0 * _size(result) / (result.shape[-1] or 1) * _size(kernel)
    return 0.0


def operations(graph: Any) -> Iterator[tuple[float, float, float]]:
    for op in graph.get_operations():
        if op.type in _NO_WORK:
            continue
        if op.type in _LOOPS:
            turns = tf.get_static_value(op.inputs[1])
            body = graph._get_function(op.get_attr("body").name).graph
            yield from list(operations(body)) * (
                int(turns) if turns is not None and turns > 0 else 1
            )
        elif op.type.endswith("PartitionedCall"):
            yield from operations(graph._get_function(op.get_attr("f").name).graph)
        else:
            tensors = [*op.inputs, *op.outputs]
            moved = sum(_size(tensor) * tensor.dtype.size for tensor in tensors if _size(tensor))
            # An update in place also reads and writes the variable.
            moved *= 3 if op.type.startswith(("AssignAdd", "AssignSub")) else op.type not in _VIEWS
            yield _flop(op), moved, sum(map(_size, op.outputs))


def recurrent_dropout_layers(model: Any) -> int:
    layers = model._flatten_layers()
    return sum(
        hasattr(layer, "cell") and bool(getattr(layer.cell, "recurrent_dropout", 0))
        for layer in layers
    )
