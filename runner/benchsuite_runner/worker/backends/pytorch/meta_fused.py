"""Stand-ins for kernels that the meta device lacks or unrolls: attention, experts and RNNs.

Each keeps the tensors that the real kernel keeps, and tells the recorder of its work.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch

from benchsuite_runner.worker.backends.pytorch.meta_recorder import StepRecorder, Work

_MAX_FLASH_HEAD_SIZE = 256
# cuDNN steps through a sequence on the device. About this many steps take as long as a launch.
_RNN_STEPS_IN_A_LAUNCH, _CUDNN_LAUNCHES = 4, 6


class AttentionCall(NamedTuple):
    """What decides whether PyTorch has a fused kernel for a call."""

    dtype: Any
    head_size: int
    value_size: int
    shares_heads: bool
    has_mask: bool
    has_dropout: bool

    def is_fused(self, kernels: str) -> bool:
        same_sizes = self.head_size == self.value_size
        if kernels == "cpu":
            return same_sizes and not self.has_dropout
        # The memory-efficient kernel refuses grouped-query attention, and bf16 before Ampere.
        if kernels == "cuda-no-flash":
            return not self.shares_heads and self.dtype != torch.bfloat16
        is_half = self.dtype in (torch.float16, torch.bfloat16)
        fits_flash = same_sizes and self.head_size <= _MAX_FLASH_HEAD_SIZE and not self.has_mask
        return kernels in ("cuda", "xpu") and (not self.shares_heads or (is_half and fits_flash))


class _Kernel(torch.autograd.Function):  # type: ignore[misc]
    """`run` returns the outputs, and the other tensors that the backward pass needs."""

    @staticmethod
    def forward(ctx: Any, run: Any, on_backward: Callable[[Any], None], *inputs: Any) -> Any:
        outputs, kept = run()
        ctx.save_for_backward(*inputs, *kept)
        ctx.on_backward = on_backward
        return tuple(outputs)

    @staticmethod
    def backward(ctx: Any, *gradients: Any) -> Any:
        needed = ctx.needs_input_grad[2:]
        inputs = zip(ctx.saved_tensors, needed, strict=False)
        made = [torch.empty_like(tensor) if wanted else None for tensor, wanted in inputs]
        ctx.on_backward(needed)
        return None, None, *made


def _bytes(tensors: Sequence[Any]) -> int:
    return sum(tensor.nbytes for tensor in tensors)


def attention(
    recorder: StepRecorder, query: Any, key: Any, value: Any, mask: Any, is_causal: bool
) -> Any:
    """It keeps its output and one number a row, and no scores. It skips what causality hides."""
    (batch, heads, length, size), width = query.shape, value.shape[-1]
    rows = batch * heads * length
    flop = 2 * rows * key.shape[-2] * (size + width) / (2 if is_causal else 1)
    masks = [] if mask is None else [mask.to(query.dtype)]
    moved = _bytes([query, key, value, *masks]) + rows * width * query.element_size()

    def run() -> tuple[list[Any], list[Any]]:
        strides = (length * heads * width, width, heads * width, 1)
        output = query.new_empty_strided((batch, heads, length, width), strides)
        recorder.add(Work(flop, moved))
        return [output], [output, query.new_empty(rows, dtype=torch.float32)]

    def on_backward(_: Any) -> None:
        recorder.add(Work(2.5 * flop, 2 * moved))

    return _Kernel.apply(run, on_backward, query, key, value, *masks)[0]


def grouped_product(recorder: StepRecorder, tokens: Any, experts: Any) -> Any:
    """Each row of `tokens` times the one matrix of `experts` that it was routed to."""
    (rows, size), width = tokens.shape, experts.shape[-1]
    moved = rows * (size + width) * tokens.element_size()
    work = Work(2 * rows * size * width, moved)

    def run() -> tuple[list[Any], list[Any]]:
        output = tokens.new_empty(rows, width)
        recorder.add(work)
        recorder.add_experts(experts, rows)
        return [output], []

    def on_backward(needed: Any) -> None:
        if needed[0]:
            recorder.add(work)
            recorder.add_experts(experts, rows)
        if needed[1]:
            recorder.add(work._replace(moved=moved + experts.nbytes))

    # The tokens are kept only for the experts' own gradient.
    kept = tokens if experts.requires_grad else _WithoutValues.apply(tokens)
    return _Kernel.apply(run, on_backward, kept, experts)[0]


class _WithoutValues(torch.autograd.Function):  # type: ignore[misc]
    """A tensor's shape and its place in the graph, without its memory."""

    @staticmethod
    def forward(ctx: Any, tensor: Any) -> Any:
        return tensor.new_empty_strided(tensor.shape, [0] * tensor.ndim)

    @staticmethod
    def backward(ctx: Any, gradient: Any) -> Any:
        return gradient


def recurrent(recorder: StepRecorder, inputs: Any, *arguments: Any) -> Any:
    """One call for all of a sequence, with the arguments of `torch.lstm` or `torch.gru`."""
    if getattr(arguments[0], "dtype", None) == torch.int64:
        batch_sizes, state, weights, _, layers, _, _, is_bidirectional = arguments
        steps = len(batch_sizes)
    else:
        state, weights, _, layers, _, _, is_bidirectional, is_batch_first = arguments
        steps = inputs.shape[int(is_batch_first)]
    states = list(state) if isinstance(state, (list, tuple)) else [state]
    rows, directions = inputs.numel() // inputs.shape[-1], 1 + is_bidirectional
    # For each step of each layer: its gates, its cell and its output.
    values = rows * layers * directions * (len(weights[0]) + sum(s.shape[-1] for s in states))
    work = Work(
        2 * rows * sum(weight.numel() for weight in weights if weight.ndim == 2),
        _bytes([inputs, *weights]) + 2 * values * inputs.element_size(),
        _CUDNN_LAUNCHES + steps * layers / _RNN_STEPS_IN_A_LAUNCH,
    )

    def run() -> tuple[list[Any], list[Any]]:
        output = inputs.new_empty(*inputs.shape[:-1], directions * states[0].shape[-1])
        recorder.add(work)
        return [output, *map(torch.empty_like, states)], [output, inputs.new_empty(values)]

    def on_backward(_: Any) -> None:
        recorder.add(work._replace(flop=2 * work.flop, moved=2 * work.moved))

    return _Kernel.apply(run, on_backward, inputs, *states, *weights)
