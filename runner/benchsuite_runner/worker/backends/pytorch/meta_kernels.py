"""Makes the meta device choose the operations and the autocast that a real device would."""

from typing import Any

import torch
from torch.nn import functional
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_map_only

_IN_HALF = {
    *("linear", "matmul", "__matmul__", "mm", "bmm", "addmm", "baddbmm", "einsum", "prelu"),
    *("conv1d", "conv2d", "conv3d", "conv_transpose1d", "conv_transpose2d"),
    "scaled_dot_product_attention",
}
_LOSSES = {"cross_entropy", "nll_loss", "mse_loss"}
_IN_FP32 = {"layer_norm", "group_norm", "softmax", "log_softmax", "pow", "exp", "rsqrt", "sum"}


class LikeDevice(TorchFunctionMode):  # type: ignore[misc]
    def __init__(self, device: str, autocast: Any) -> None:
        super().__init__()
        self._device, self._autocast = device, autocast
        self._is_gpu = device in ("cuda", "xpu")
        # Autocast keeps the weights that it has cast until the forward pass ends.
        self._cast_weights: dict[int, Any] = {}

    def __exit__(self, *error: object) -> None:
        self._cast_weights.clear()
        super().__exit__(*error)

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = getattr(func, "__name__", ""), kwargs or {}
        if self._autocast and name in _IN_HALF:
            args, kwargs = tree_map_only(torch.Tensor, self._to_half, (args, kwargs))
        elif self._autocast and (name in _LOSSES or (name in _IN_FP32 and self._is_gpu)):
            args, kwargs = tree_map_only(torch.Tensor, _to_fp32, (args, kwargs))
        if name == "scaled_dot_product_attention" and args[0].is_meta and args[0].ndim == 4:
            return self._attention(*args, **kwargs)
        if func is functional.dropout and self._is_gpu and kwargs["training"] and kwargs["p"]:
            return torch.native_dropout(args[0], kwargs["p"], True)[0]
        return func(*args, **kwargs)

    def _to_half(self, tensor: Any) -> Any:
        if not tensor.is_floating_point():
            return tensor
        if not (tensor.is_leaf and tensor.requires_grad):
            return tensor.to(self._autocast)
        if id(tensor) not in self._cast_weights:
            self._cast_weights[id(tensor)] = tensor.to(self._autocast)
        return self._cast_weights[id(tensor)]

    def _attention(
        self,
        query: Any,
        key: Any,
        value: Any,
        attn_mask: Any = None,
        dropout_p: float = 0.0,
        *args: Any,
        **kwargs: Any,
    ) -> Any:
        """Fused attention keeps no scores. A CPU has it without dropout, and Metal not at all."""
        if self._is_gpu or (self._device == "cpu" and not dropout_p):
            kernel = torch.ops.aten._scaled_dot_product_flash_attention_for_cpu
            return kernel(query, key, value)[0]
        return functional.scaled_dot_product_attention(
            query, key, value, attn_mask, dropout_p, *args, **kwargs
        )


def _to_fp32(tensor: Any) -> Any:
    return tensor.float() if tensor.is_floating_point() else tensor
