"""Records the arithmetic, the traffic and the live memory of operations on the meta device."""

import collections
import sys
import weakref
from collections.abc import Iterable
from types import FrameType
from typing import Any, NamedTuple

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

from benchsuite_runner.launches import launches_of
from benchsuite_runner.worker.backends.pytorch import meta_values
from benchsuite_runner.worker.backends.pytorch.counting import operation_size, tensors_in

# Below 8 bits, a weight's share of its group's scale, as QLoRA, GPTQ and AWQ store it.
_SCALE_BITS = 0.16
# What the host spends on unpacking a quantised matrix, in simple launches.
_UNPACKING_LAUNCHES = 3
_MOST_DEPTHWISE_CHANNELS = 8


class Work(NamedTuple):
    flop: float
    moved: float
    launches: float = 1
    kind: str = "matmul"


class _Shape(NamedTuple):
    size: Any
    stride: Any
    dtype: Any


# A model repeats its layers, and PyTorch works out most shapes in slow Python.
_SEEN_CALLS: dict[Any, tuple[Any, Work]] = {}


def stored_bytes(tensor: Any) -> float:
    """A weight that is counted as quantised has `stored_bits`."""
    bits = getattr(tensor, "stored_bits", None)
    if bits is None:
        return float(tensor.nbytes)
    return float(tensor.numel() * (bits + _SCALE_BITS * (bits < 8)) / 8)


class StepRecorder(TorchDispatchMode):  # type: ignore[misc]
    """Sums each pass's operations, and notes the bytes that are alive after each one."""

    def __init__(self, model: Any, batch_size: int, guesses_values: bool) -> None:
        super().__init__()
        self._batch_size, self._guesses_values = batch_size, guesses_values
        self._weights = {weight.untyped_storage(): weight for weight in model.parameters()}
        self._seen: weakref.WeakSet[Any] = weakref.WeakSet(self._weights)
        self.live_bytes = sum(map(stored_bytes, self._weights.values()))
        self.hold(model.buffers())
        self.memory: list[float] = []
        self.passes: list[dict[str, float]] = []
        # The sizes of the weights that the latest pass has multiplied by, experts apart.
        self.used_weights: dict[int, int] = {}
        self.begin_pass()

    def begin_pass(self) -> None:
        self.passes.append(collections.defaultdict(float))
        self.used_weights.clear()

    def hold(self, tensors: Iterable[Any]) -> None:
        for storage in (tensor.untyped_storage() for tensor in tensors):
            if storage not in self._seen:
                self._seen.add(storage)
                self.live_bytes += storage.nbytes()
                weakref.finalize(storage, self._release, storage.nbytes())

    def _release(self, size: int) -> None:
        self.live_bytes -= size

    def add(self, work: Work, inputs: Iterable[Any] = ()) -> None:
        sums, moved = self.passes[-1], work.moved
        sums["launches"] += work.launches
        for weight in self._weights_in(inputs) if work.flop else ():
            self.used_weights[id(weight)] = weight.numel()
            moved += self._read_bytes(weight, weight.nbytes) - weight.nbytes
        sums["bytes_moved"] += moved
        if work.flop:
            for kind in {work.kind, "matmul" if work.kind == "matmul" else "convolution"}:
                sums[f"{kind}_flop"] += work.flop
                sums[f"{kind}_bytes"] += moved

    def add_experts(self, experts: Any, rows: int) -> None:
        """`rows` tokens are each multiplied by one of the matrices of `experts`."""
        weight, sums = next(self._weights_in([experts]), experts), self.passes[-1]
        sums["expert_bytes"] += self._read_bytes(weight, weight.nbytes / len(experts))
        sums["expert_weights"] += weight.numel()
        sums["expert_share"] = min(1, rows / self._batch_size / len(experts))

    def _weights_in(self, tensors: Iterable[Any]) -> Any:
        found = (self._weights.get(tensor.untyped_storage()) for tensor in tensors)
        return (weight for weight in found if weight is not None)

    def _read_bytes(self, weight: Any, unpacked_at_once: float) -> float:
        """A quantised matrix is unpacked, then read again. One token needs no such copy."""
        if not hasattr(weight, "stored_bits"):
            return float(weight.nbytes)
        self.passes[-1]["launches"] += _UNPACKING_LAUNCHES
        if len(self.passes) > 1:
            return stored_bytes(weight)
        self.memory.append(self.live_bytes + unpacked_at_once)
        return float(stored_bytes(weight) + 2 * weight.nbytes)

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        with torch._C.DisableTorchFunction():
            kwargs, inputs = kwargs or {}, list[Any]()
            key = func, _described((args, tuple(kwargs.items())), inputs)
            if seen := _SEEN_CALLS.get(key):
                result, work = _made(seen[0]), seen[1]
                outputs = [result] if isinstance(result, torch.Tensor) else tensors_in(result)
            else:
                result, work, is_reusable = self._run(func, args, kwargs, inputs)
                outputs = tensors_in(result)
                if is_reusable and _are_new(outputs, inputs):
                    _SEEN_CALLS[key] = _shapes(result), work
            if not work.flop:
                meta_values.follow(func, args, kwargs, inputs, outputs)
            self.hold(outputs)
            self.add(work, inputs)
            self.memory.append(self.live_bytes)
            return result

    def _run(self, func: Any, args: Any, kwargs: Any, inputs: list[Any]) -> tuple[Any, Work, bool]:
        """Also says whether the same shapes always give the same result."""
        try:
            result, is_reusable = func(*args, **kwargs), not func._schema.is_mutable
        except (RuntimeError, NotImplementedError):
            if not any(tensor.is_meta for tensor in inputs):
                raise
            result, is_reusable = self._run_with_values(func, args, kwargs, inputs), False
        if func.is_view:
            return result, Work(0, 0, launches=0), False
        name = func.overloadpacket.__name__
        flop, moved, _ = operation_size(func, args, kwargs, result)
        work = Work(flop, moved, launches_of(name, moved), _kind(name, args))
        return result, work, is_reusable

    def _run_with_values(self, func: Any, args: Any, kwargs: Any, inputs: list[Any]) -> Any:
        name = func.overloadpacket.__name__
        if all(map(meta_values.is_known, inputs)):
            result = meta_values.on_values(func, args, kwargs)
            stays = kwargs.get("device") == torch.device("cpu")
            return result if stays else tree_map_only(torch.Tensor, meta_values.to_meta, result)
        if name == "_local_scalar_dense" and (self._guesses_values or _is_called_by_library()):
            # Libraries read such values only to check for overflow and the like, which is absent.
            return False if args[0].dtype == torch.bool else 0
        if name == "index":
            return func(args[0], [each for index in args[1] for each in _positions(index)])
        # A model may keep a plain tensor on the CPU, or make one there.
        args, kwargs = tree_map_only(torch.Tensor, meta_values.to_meta, (args, kwargs))
        return func(*args, **kwargs)


def _positions(index: Any) -> list[Any]:
    if index is None or index.dtype != torch.bool or not meta_values.is_known(index):
        return [index]
    return [each.to("meta") for each in meta_values.value_of(index).nonzero(as_tuple=True)]


def _is_called_by_library() -> bool:
    frame: FrameType | None = sys._getframe()
    while frame:
        package = frame.f_globals.get("__name__", "").partition(".")[0]
        if package not in ("torch", "benchsuite_runner"):
            return package in ("transformers", "peft")
        frame = frame.f_back
    return False


def _described(value: Any, tensors: list[Any]) -> Any:
    if isinstance(value, torch.Tensor):
        tensors.append(value)
        return value.shape, value.stride(), value.dtype, value.is_meta
    if isinstance(value, (list, tuple)):
        return tuple([_described(each, tensors) for each in value])
    return type(value), value


def _are_new(outputs: list[Any], inputs: list[Any]) -> bool:
    if any(tensor.ndim and not tensor.is_meta for tensor in inputs):
        # Its values may have decided the result's shape.
        return False
    old = {tensor.untyped_storage() for tensor in inputs}
    return bool(outputs) and all(t.is_meta and t.untyped_storage() not in old for t in outputs)


def _shapes(result: Any) -> Any:
    if isinstance(result, (list, tuple)):
        return type(result)(map(_shapes, result))
    is_tensor = isinstance(result, torch.Tensor)
    return _Shape(result.shape, result.stride(), result.dtype) if is_tensor else result


def _made(shapes: Any) -> Any:
    if isinstance(shapes, _Shape):
        return torch.empty_strided(shapes.size, shapes.stride, dtype=shapes.dtype, device="meta")
    return type(shapes)(map(_made, shapes)) if isinstance(shapes, (list, tuple)) else shapes


def _kind(name: str, args: Any) -> str:
    if name not in ("convolution", "convolution_backward"):
        return "convolution" if "convolution" in name else "matmul"
    weight, groups = (args[1], args[8]) if name == "convolution" else (args[2], args[9])
    is_depthwise = groups > 1 and weight.shape[1] <= _MOST_DEPTHWISE_CHANNELS
    return "depthwise" if is_depthwise else "convolution"
