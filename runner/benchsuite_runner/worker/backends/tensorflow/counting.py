"""Counts the operations of a traced TensorFlow function."""

import functools
import math
from collections.abc import Iterator
from typing import Any

import tensorflow as tf

_NO_WORK = {"Const", "Placeholder", "NoOp", "ReadVariableOp", "Identity", "IdentityN"}
_VIEWS = {"Reshape", "Shape", "ShapeN", "Squeeze", "ExpandDims", "StopGradient", "Size", "Rank"}
_LOOPS = {"While", "StatelessWhile"}


def _size(tensor: Any, unknown_side: int) -> int:
    if tensor.dtype in (tf.resource, tf.variant, tf.string) or tensor.shape.rank is None:
        return 0
    sides = [side or 1 for side in tensor.shape]
    return math.prod(sides) * (unknown_side if sides and tensor.shape[0] is None else 1)


def _flop(op: Any, unknown_side: int) -> float:
    inputs, kind = list(op.inputs), op.type
    size = functools.partial(_size, unknown_side=unknown_side)
    if kind in ("MatMul", "BatchMatMulV2", "BatchMatMulV3"):
        transposed = op.get_attr("transpose_a" if kind == "MatMul" else "adj_x")
        return (
            2.0 * size(op.outputs[0]) * (inputs[0].shape[-2 if transposed else -1] or unknown_side)
        )
    if kind == "Einsum" and len(inputs) == 2:
        terms = op.get_attr("equation").decode().split("->")[0].split(",")
        if not any("." in term for term in terms):
            shapes = (side or 1 for tensor in inputs for side in tensor.shape)
            return 2.0 * math.prod(dict(zip("".join(terms), shapes, strict=True)).values())
    if "Conv" in kind and kind.startswith(("Conv2D", "Conv3D", "Depthwise")):
        kernel = op.outputs[0] if "Filter" in kind else inputs[1]
        result = inputs[2] if "Backprop" in kind else op.outputs[0]
        if result.shape.rank:
            return 2.0 * size(result) / (result.shape[-1] or 1) * size(kernel)
    return 0.0


def operations(graph: Any, unknown_side: int = 1) -> Iterator[tuple[float, float, float]]:
    """`unknown_side` stands for a first axis that the graph leaves open: the batch size."""
    size = functools.partial(_size, unknown_side=unknown_side)
    for op in graph.get_operations():
        if op.type in _NO_WORK:
            continue
        if op.type in _LOOPS:
            turns = tf.get_static_value(op.inputs[1])
            body = graph._get_function(op.get_attr("body").name).graph
            repeats = int(turns) if turns is not None and turns > 0 else 1
            yield from list(operations(body, unknown_side)) * repeats
        elif op.type.endswith("PartitionedCall"):
            yield from operations(graph._get_function(op.get_attr("f").name).graph, unknown_side)
        else:
            tensors = [*op.inputs, *op.outputs]
            moved = sum(size(tensor) * tensor.dtype.size for tensor in tensors if size(tensor))
            if op.type.startswith(("AssignAdd", "AssignSub")):
                moved *= 3  # An update in place also reads and writes the variable.
            elif op.type in _VIEWS:
                moved = 0
            yield _flop(op, unknown_side), moved, sum(map(size, op.outputs))


def recurrent_dropout_layers(model: Any) -> int:
    cells = [layer.cell for layer in model._flatten_layers() if hasattr(layer, "cell")]
    return len([cell for cell in cells if getattr(cell, "recurrent_dropout", 0)])
