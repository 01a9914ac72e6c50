"""Counts a step's arithmetic, traffic and memory on the meta device, which holds no values."""

import contextlib
import inspect
import weakref
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from benchsuite_runner.protocol import (
    CaseSpec,
    CountTask,
    Event,
    Failed,
    Linear,
    ModelCount,
    ModelTask,
    PassCount,
    StepCount,
)
from benchsuite_runner.worker.backends.pytorch.counting import operation_size, tensors_in
from benchsuite_runner.worker.backends.pytorch.meta_kernels import LikeDevice
from benchsuite_runner.worker.backends.pytorch.model_call import ModelCall
from benchsuite_runner.worker.backends.pytorch.model_parts import parts_of
from benchsuite_runner.worker.backends.pytorch.network import HALF_TYPES
from benchsuite_runner.worker.profiling import user_model
from benchsuite_runner.worker.profiling.user_model import Parts, mapped

# For each byte of a trained weight: an optimiser's state, and what its update reads and writes.
_STATE = {"adam": 2, "adamw": 2, "sgd": 1, "none": 0}
_TRAFFIC = {"adam": 18, "adamw": 20, "sgd": 8, "none": 0}
# All that is counted grows in a line with the batch, so two sizes give every other.
_SIZES = (2, 4)


class _StepRecorder(TorchDispatchMode):  # type: ignore[misc]
    """Sums each pass's operations, and notes the bytes that are alive after each one."""

    def __init__(self, guesses_values: bool) -> None:
        super().__init__()
        self._guesses_values = guesses_values
        self._seen: weakref.WeakSet[Any] = weakref.WeakSet()
        self.live_bytes = 0
        self.memory: list[int] = []
        # For each pass: convolutions' FLOP, other FLOP, bytes moved, outputs and launches.
        self.passes: list[list[float]] = []

    def begin_pass(self) -> None:
        self.passes.append([0.0] * 5)

    def hold(self, tensors: Iterable[Any]) -> None:
        for storage in (tensor.untyped_storage() for tensor in tensors):
            if storage not in self._seen:
                self._seen.add(storage)
                self.live_bytes += storage.nbytes()
                weakref.finalize(storage, self._release, storage.nbytes())

    def _release(self, size: int) -> None:
        self.live_bytes -= size

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = func.overloadpacket.__name__
        if name == "_local_scalar_dense" and args[0].is_meta and self._guesses_values:
            # Libraries read values only to check for padding and the like, which is absent.
            return False if args[0].dtype == torch.bool else 0
        result = func(*args, **(kwargs or {}))
        flop, moved, outputs = operation_size(func, args, kwargs or {}, result)
        sums = self.passes[-1]
        sums["conv" not in name] += flop
        sums[2:] = sums[2] + moved, sums[3] + outputs * bool(flop), sums[4] + _launches(name, moved)
        self.hold(tensors_in(result))
        self.memory.append(self.live_bytes)
        return result


def _launches(name: str, moved: float) -> int:
    """A call to cuDNN costs the host several simple launches, and its backward pass twice that."""
    if "conv" in name or "batch_norm" in name:
        return 6 if name.endswith("backward") else 3
    return bool(moved)


def count_task(task: CountTask) -> Event:
    case = task["case"]
    try:
        return count_case(case, task["devices"])
    except Exception as error:
        doing = "building or counting it" if "named" in case["workload"] else "running the model"
        failure = user_model.model_failure(error, case["workload"].get("file", ""), doing)
        return Failed(failure.status, failure.reason)


def count_case(case: CaseSpec, devices: Sequence[str]) -> ModelCount:
    is_named = "named" in case["workload"]
    # A factory may need real values, to load a file or to choose a branch. It then runs on the CPU.
    with contextlib.nullcontext() if is_named else contextlib.suppress(Exception):
        return count_parts(meta_parts(case), case["precision"], devices, guesses_values=is_named)
    return count_parts(parts_of(case), case["precision"], devices, guesses_values=False)


def meta_parts(case: CaseSpec) -> Parts:
    with torch.device("meta"):
        parts = parts_of(case)
    batch = mapped(lambda tensor: tensor.to("meta"), parts.batch)
    return parts._replace(model=parts.model.to("meta"), batch=batch)


def count_parts(
    parts: Parts, precision: str, devices: Sequence[str], *, guesses_values: bool
) -> ModelCount:
    trains, weights = parts.loss is not None, list(parts.model.parameters())
    task: ModelTask = "generate" if parts.new_tokens else "train" if trains else "infer"
    parts.model.train(trains)
    first, dataset = user_model.arrays_of(parts.batch)[0], getattr(parts.loader, "dataset", None)
    return ModelCount(
        task,
        precision,
        user_model.batch_size_of(parts.batch),
        sum(weight.numel() for weight in weights),
        sum(weight.numel() for weight in weights if weight.requires_grad and trains),
        {device: _count_step(parts, device, guesses_values) for device in devices},
        type(parts.model).__name__,
        parts.tokens,
        parts.new_tokens,
        first.shape[-1] if first.ndim == 4 else None,
        len(dataset) if hasattr(dataset, "__len__") and dataset is not None else None,
    )


def _count_step(parts: Parts, device: str, guesses_values: bool) -> StepCount:
    (small, _), (large, cache_bytes) = (_record(parts, n, device, guesses_values) for n in _SIZES)
    trained = [
        w.nbytes for w in parts.model.parameters() if w.requires_grad and parts.loss is not None
    ]
    state = _STATE[parts.optimizer] * sum(trained)
    passes = []
    for few, many in zip(small.passes, large.passes, strict=True):
        convolutions, others, moved, outputs, _ = map(_line, few, many)
        moved = moved._replace(fixed=moved.fixed + _TRAFFIC[parts.optimizer] * sum(trained))
        passes.append(PassCount(convolutions, others, moved, outputs, int(many[4])))
    if parts.new_tokens:
        passes[-1].repeats = parts.new_tokens - 1

    same_operations = len(small.memory) == len(large.memory)
    moments = (
        zip(small.memory, large.memory, strict=True)
        if same_operations
        else [(max(small.memory), max(large.memory))]
    )
    lines = [_line(few + state, many + state) for few, many in moments]
    weight_bytes = sum(t.nbytes for t in (*parts.model.parameters(), *parts.model.buffers()))
    if trained:
        # On a GPU, Adam makes one more copy of all the weights, and elsewhere two of one tensor.
        copies = sum(trained) if device in ("cuda", "xpu") else 2 * max(trained)
        lines.append(
            Linear(weight_bytes + sum(trained) + state + copies * ("adam" in parts.optimizer), 0)
        )
    # Only one new token was counted.
    per_token = cache_bytes / _SIZES[-1] / ((parts.tokens or 0) + 1)
    cache = per_token * ((parts.tokens or 0) + parts.new_tokens)
    lines.append(Linear(weight_bytes, cache))
    return StepCount(passes, list(_highest(lines)), weight_bytes, sum(trained), state, cache)


def _record(
    parts: Parts, size: int, device: str, guesses_values: bool
) -> tuple[_StepRecorder, int]:
    """Also returns the bytes of the key-value cache."""
    model, batch, cache = parts.model, user_model.resized(parts.batch, size), None
    model.zero_grad()
    recorder, call = _StepRecorder(guesses_values), ModelCall(parts, model)
    recorder.hold([*model.parameters(), *model.buffers(), *user_model.arrays_of(batch)])
    recorder.begin_pass()
    like_device = LikeDevice(device, HALF_TYPES.get(parts.autocast or ""))
    with recorder, torch.set_grad_enabled(parts.loss is not None):
        with like_device:
            if parts.new_tokens:
                cache = _two_tokens(model, batch["input_ids"], recorder)
            else:
                output = call.output(batch) if parts.loss is None else call.loss(batch)
        if parts.loss is not None:
            output.backward()
    return recorder, _cache_bytes(cache)


def _two_tokens(model: Any, prompt: Any, recorder: _StepRecorder) -> Any:
    token, takes = prompt[:, :1], inspect.signature(model.forward).parameters
    # Newer releases of transformers have renamed it.
    cache = "cache" if "cache" in takes else "past_key_values"
    if model.config.is_encoder_decoder:
        inputs = {"encoder_outputs": model.get_encoder()(prompt), "decoder_input_ids": token}
        first = model(**inputs, use_cache=True)
    else:
        only_last = {"logits_to_keep": 1} if "logits_to_keep" in takes else {}
        first, inputs = model(prompt, use_cache=True, **only_last), {"input_ids": token}
    recorder.begin_pass()
    if first.get(cache) is None:
        raise user_model.model_error("it has no key-value cache, so generating is not supported")
    return model(**inputs, **{cache: first[cache]}, use_cache=True)[cache]


def _cache_bytes(cache: Any) -> int:
    if isinstance(cache, torch.Tensor):
        return int(cache.nbytes)
    is_list = isinstance(cache, (list, tuple))
    is_part = type(cache).__module__.startswith("transformers.cache")
    return sum(map(_cache_bytes, cache if is_list else vars(cache).values() if is_part else ()))


def _line(few: float, many: float) -> Linear:
    per_sample = (many - few) / (_SIZES[1] - _SIZES[0])
    return Linear(few - per_sample * _SIZES[0], per_sample)


def _highest(lines: Iterable[Linear]) -> Iterator[Linear]:
    """Those that are the highest at some batch size."""
    distinct = set(lines)
    sizes = (round(2 ** (power / 2)) for power in range(41))
    return iter(dict.fromkeys(max(distinct, key=lambda line, n=n: line.at(n)) for n in sizes))  # type: ignore[misc]
