"""Counts a step's arithmetic, traffic and memory on the meta device, which holds no values."""

import inspect
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import torch

from benchsuite_runner.protocol import (
    CaseSpec,
    CountedCase,
    CountTask,
    Event,
    Failed,
    Linear,
    ModelCount,
    ModelTask,
    PassCount,
    StepCount,
    TokenCount,
)
from benchsuite_runner.worker.backends.pytorch.meta_build import TooLarge, meta_parts, real_parts
from benchsuite_runner.worker.backends.pytorch.meta_kernels import LikeDevice, is_gpu
from benchsuite_runner.worker.backends.pytorch.meta_recorder import StepRecorder, stored_bytes
from benchsuite_runner.worker.backends.pytorch.meta_values import to_meta
from benchsuite_runner.worker.backends.pytorch.model_call import ModelCall
from benchsuite_runner.worker.backends.pytorch.network import HALF_TYPES
from benchsuite_runner.worker.failures import CaseFailure
from benchsuite_runner.worker.profiling import user_model
from benchsuite_runner.worker.profiling.user_model import Parts, mapped

__all__ = ["count_case", "count_parts", "count_task", "meta_parts"]

# The most weights of a model that needs real values, and so runs a step on the CPU.
MOST_REAL_WEIGHTS = 100_000_000
# All that is counted grows in a line with the batch, so two sizes give every other.
_SIZES = (2, 4)
_AMOUNTS = (
    *("convolution_flop", "matmul_flop", "bytes_moved"),
    *("convolution_bytes", "matmul_bytes", "depthwise_flop"),
)


class _OptimizerCost(NamedTuple):
    """`traffic` is what an update reads and writes, for each byte of a trained weight."""

    states: int
    traffic: int
    copies_weights: bool = False
    state_bytes: int | None = None


_OPTIMIZERS = {
    "adam": _OptimizerCost(2, 18, copies_weights=True),
    "adamw": _OptimizerCost(2, 20, copies_weights=True),
    "adamw-fused": _OptimizerCost(2, 7),
    "adamw-8bit": _OptimizerCost(2, 5, state_bytes=1),
    "sgd": _OptimizerCost(1, 8),
    "none": _OptimizerCost(0, 0),
}


class _CountedStep(NamedTuple):
    """`cache_bytes` are the key-value cache's after the prompt, and after one more token."""

    step: StepRecorder
    device: LikeDevice
    cache_bytes: tuple[int, int]


def count_task(task: CountTask) -> Event:
    case = task["case"]
    try:
        counted = count_case(case, task["devices"])
    except Exception as error:
        failure = _failure(error, case)
        return Failed(failure.status, failure.reason)
    counted.alternatives = list(map(_count_if_possible, task["alternatives"]))
    return counted


def _count_if_possible(alternative: CountedCase) -> ModelCount | None:
    try:
        return count_case(alternative["case"], alternative["devices"])
    except Exception:
        return None


def _failure(error: Exception, case: CaseSpec) -> CaseFailure:
    doing = "building or counting it" if "named" in case["workload"] else "running the model"
    return user_model.model_failure(error, case["workload"].get("file", ""), doing)


def count_case(case: CaseSpec, devices: Sequence[str]) -> ModelCount:
    precision = case["precision"] or "fp32"
    if "named" in case["workload"]:
        # Its batch is made small, since only its size matters.
        parts = meta_parts({**case, "batch_size": _SIZES[0]})
        counted = count_parts(parts, precision, devices, guesses_values=True)
        counted.batch_size = case["batch_size"]
        return counted
    case = {**case, "precision": precision}
    try:
        return count_parts(meta_parts(case), precision, devices, guesses_values=False)
    except Exception as error:
        reason = _failure(error, case).reason
    # A factory may need real values, to load a file or to choose a branch.
    try:
        parts = real_parts(case, MOST_REAL_WEIGHTS)
    except TooLarge:
        raise user_model.model_error(
            f"it cannot be counted without its weights' values ({reason}), and a real step is run "
            f"only up to {MOST_REAL_WEIGHTS:,} weights; let the factory do without them"
        ) from None
    counted = count_parts(parts, precision, devices, guesses_values=False)
    counted.notes.append(
        "The model needs real values, so it was counted from real steps on this CPU, with the "
        "CPU's kernels."
    )
    return counted


def count_parts(
    parts: Parts, precision: str, devices: Sequence[str], *, guesses_values: bool
) -> ModelCount:
    trains, weights = parts.loss is not None, list(parts.model.parameters())
    task: ModelTask = "generate" if parts.new_tokens else "train" if trains else "infer"
    parts.model.train(trains)
    first, dataset = user_model.arrays_of(parts.batch)[0], getattr(parts.loader, "dataset", None)
    recordings = _recordings(parts, devices, guesses_values)
    large = [each for _, each in recordings.values()]
    settings = dict(parts.settings or {})
    counted = ModelCount(
        task,
        str(settings.get("precisions", precision)),
        user_model.batch_size_of(parts.batch),
        sum(weight.numel() for weight in weights),
        sum(weight.numel() for weight in weights if weight.requires_grad and trains),
        {kernels: _step_count(parts, kernels, *each) for kernels, each in recordings.items()},
        type(parts.model).__name__,
        parts.tokens,
        parts.new_tokens,
        first.shape[-1] if first.ndim == 4 else None,
        len(dataset) if hasattr(dataset, "__len__") and dataset is not None else None,
        min((w.stored_bits for w in weights if hasattr(w, "stored_bits")), default=None),
        _token_count(parts.model, large[0].step) if parts.new_tokens and large else None,
        settings,
    )
    if any(each.device.has_recurrent_layer for each in large):
        counted.notes.append("No published timing checks the estimate of a recurrent network.")
    if task != "generate" and any(w.ndim == 3 and hasattr(w, "stored_bits") for w in weights):
        counted.notes.append(
            "The experts are counted as quantised. Check that your library does so: bitsandbytes "
            "may leave those of transformers 5 in 16 bits."
        )
    return counted


def _recordings(
    parts: Parts, devices: Sequence[str], guesses_values: bool
) -> dict[str, list[_CountedStep]]:
    """At both sizes. GPUs that fuse the same calls of attention share their recordings."""
    found: dict[str, list[_CountedStep]] = {}
    for kernels in devices:
        same = (
            each
            for other, each in found.items()
            if is_gpu(other) and is_gpu(kernels)
            if all(c.is_fused(other) == c.is_fused(kernels) for c in each[0].device.attention_calls)
        )
        found[kernels] = next(same, []) or [
            _record(parts, size, kernels, guesses_values) for size in _SIZES
        ]
    return found


def _step_count(parts: Parts, kernels: str, small: _CountedStep, large: _CountedStep) -> StepCount:
    optimizer, model = _OPTIMIZERS[parts.optimizer], parts.model
    trained = [w for w in model.parameters() if w.requires_grad and parts.loss is not None]
    gradients = sum(weight.nbytes for weight in trained)
    state = optimizer.states * sum(
        weight.numel() * (optimizer.state_bytes or weight.element_size()) for weight in trained
    )
    passes = list(map(_pass_count, small.step.passes, large.step.passes))
    passes[0].bytes_moved = _plus(passes[0].bytes_moved, optimizer.traffic * gradients, 0)
    weight_bytes = sum(map(stored_bytes, (*model.parameters(), *model.buffers())))
    # On a GPU, Adam makes one more copy of all the weights, and elsewhere two of one tensor.
    largest = max((weight.nbytes for weight in trained), default=0)
    update = optimizer.copies_weights * (gradients if is_gpu(kernels) else 2 * largest)
    lines = [_plus(line, state, 0) for line in _moments(small.step.memory, large.step.memory)]
    lines.append(Linear(weight_bytes + gradients + state + update, 0))
    cache = 0.0
    if parts.new_tokens:
        # Only one new token was counted.
        after_prompt, after_token = (size / _SIZES[1] for size in large.cache_bytes)
        growth = (after_token - after_prompt) * parts.new_tokens
        cache = after_prompt + growth
        lines.append(Linear(weight_bytes, cache))
        passes[-1].repeats = parts.new_tokens - 1
        # The mean token finds half of that growth, which it copies and then reads.
        passes[-1].bytes_moved = _plus(passes[-1].bytes_moved, 0, 3 * growth / 2)
    is_unfused = not all(call.is_fused(kernels) for call in large.device.attention_calls)
    peaks = list(_highest(lines))
    return StepCount(passes, peaks, weight_bytes, gradients, state, cache, update, is_unfused)


def _pass_count(few: dict[str, float], many: dict[str, float]) -> PassCount:
    amounts: dict[str, Any] = {name: _line(few[name], many[name]) for name in _AMOUNTS}
    return PassCount(
        launches=round(many["launches"]),
        expert_bytes=many["expert_bytes"],
        expert_share=many["expert_share"] or 1,
        **amounts,
    )


def _token_count(model: Any, step: StepRecorder) -> TokenCount:
    layers = getattr(model.config.get_text_config(decoder=True), "num_hidden_layers", 1)
    return TokenCount(
        sum(step.used_weights.values()), int(step.passes[-1]["expert_weights"]), layers
    )


def _record(parts: Parts, size: int, kernels: str, guesses_values: bool) -> _CountedStep:
    model, batch, cache_bytes = parts.model, user_model.resized(parts.batch, size), (0, 0)
    if all(weight.is_meta for weight in model.parameters()):
        batch = mapped(to_meta, batch)
    model.zero_grad()
    recorder, call = StepRecorder(model, size, guesses_values), ModelCall(parts, model)
    recorder.hold(user_model.arrays_of(batch))
    device = LikeDevice(kernels, HALF_TYPES.get(parts.autocast or ""), recorder)
    with recorder, torch.set_grad_enabled(parts.loss is not None), device:
        if parts.new_tokens:
            cache_bytes = _two_tokens(model, batch["input_ids"], recorder)
        elif parts.loss is None:
            call.output(batch)
        else:
            device.backward(call.loss(batch))
    return _CountedStep(recorder, device, cache_bytes)


def _two_tokens(model: Any, prompt: Any, recorder: StepRecorder) -> tuple[int, int]:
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
    after_prompt = _cache_bytes(first[cache])
    return after_prompt, _cache_bytes(
        model(**inputs, **{cache: first[cache]}, use_cache=True)[cache]
    )


def _cache_bytes(cache: Any) -> int:
    if isinstance(cache, torch.Tensor):
        return int(cache.nbytes)
    if isinstance(cache, (list, tuple, dict)):
        return sum(map(_cache_bytes, cache.values() if isinstance(cache, dict) else cache))
    is_part = type(cache).__module__.startswith("transformers") and "Cache" in str(
        type(cache).mro()
    )
    return _cache_bytes(vars(cache)) if is_part else 0


def _moments(few: list[float], many: list[float]) -> list[Linear]:
    """The memory after each operation. Where the sizes ran other operations, those of the peaks."""
    if len(few) == len(many):
        return list(map(_line, few, many))
    return [_line(max(few), max(many))]


def _line(few: float, many: float) -> Linear:
    per_sample = (many - few) / (_SIZES[1] - _SIZES[0])
    return Linear(few - per_sample * _SIZES[0], per_sample)


def _plus(line: Linear, fixed: float, per_sample: float) -> Linear:
    return Linear(line.fixed + fixed, line.per_sample + per_sample)


def _highest(lines: Iterable[Linear]) -> Iterator[Linear]:
    """Those that are the highest at some batch size."""
    distinct: list[Linear] = []
    for line in sorted(set(lines), reverse=True):
        if not distinct or line.per_sample > distinct[-1].per_sample:
            distinct.append(line)
    sizes = (round(2 ** (power / 2)) for power in range(41))
    return iter(dict.fromkeys(max(distinct, key=lambda line, n=n: line.at(n)) for n in sizes))  # type: ignore[misc]
