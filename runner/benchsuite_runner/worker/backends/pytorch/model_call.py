"""Calls a user's model on a batch, in whichever way the two fit, and finds the loss."""

import inspect
from collections.abc import Mapping
from typing import Any

import torch

from benchsuite_runner.worker.profiling.user_model import (
    OWN_LOSS,
    Parts,
    arrays_of,
    model_error,
    takes_targets,
)

_TARGET_KEYS = ("labels", "label", "targets", "target", "y")


class ModelCall:
    """`called` may be a compiled form of `parts.model`, whose signature says what it takes."""

    def __init__(self, parts: Parts, called: Any) -> None:
        self._called, self._loss = called, parts.loss
        self._signature = inspect.signature(parts.model.forward)
        self._wants_targets = callable(parts.loss) and takes_targets(parts.loss)
        self._binds: dict[tuple[Any, ...], bool] = {}

    def output(self, inputs: Any) -> Any:
        arguments = inputs if isinstance(inputs, list) else [inputs]
        if len(arguments) == 1 and isinstance(arguments[0], dict) and self._takes(arguments[0]):
            return self._called(**arguments[0])
        return self._called(*arguments)

    def loss(self, batch: Any) -> Any:
        inputs, targets = self._split(batch) if self._wants_targets else (batch, None)
        output = self.output(inputs)
        if self._loss == OWN_LOSS:
            return _own_loss(output)
        if not self._wants_targets:
            return self._loss(output)
        # A loss of the user's own may want the whole output, but PyTorch's want one tensor.
        if isinstance(output, Mapping) and self._loss.__module__.startswith("torch."):
            output = output["logits"] if "logits" in output else arrays_of(output)[0]
        if isinstance(output, torch.Tensor) and output.ndim == 0:
            return output
        return self._loss(output, self._zeros_for(output) if targets is None else targets)

    def _split(self, batch: Any) -> tuple[Any, Any]:
        if isinstance(batch, list) and len(batch) > 1:
            return batch[:-1], batch[-1]
        key = next((k for k in _TARGET_KEYS if isinstance(batch, dict) and k in batch), None)
        if key is None:
            return batch, None
        rest = {name: value for name, value in batch.items() if name != key}
        return rest if self._takes(rest) or not self._takes(batch) else batch, batch[key]

    def _takes(self, keywords: dict[Any, Any]) -> bool:
        if (names := tuple(keywords)) not in self._binds:
            try:
                self._binds[names] = bool(self._signature.bind(**keywords))
            except TypeError:
                self._binds[names] = False
        return self._binds[names]

    def _zeros_for(self, output: Any) -> Any:
        name = getattr(self._loss, "__name__", type(self._loss).__name__).lower()
        if "nll" in name or ("entropy" in name and "binary" not in name):
            return torch.zeros_like(output[:, 0], dtype=torch.long)
        return torch.zeros_like(output)


def _own_loss(output: Any) -> Any:
    """Under the name `loss`, or else the sum of the single numbers, as detection models give."""
    loss = output.get("loss") if isinstance(output, Mapping) else getattr(output, "loss", None)
    parts = [loss] if loss is not None else [a for a in arrays_of(output) if a.ndim == 0]
    if not parts:
        raise model_error("the model returned no loss; put its labels in the batch, or give a loss")
    return sum(parts[1:], parts[0])
