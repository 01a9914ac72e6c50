"""What the functions of the Python API share: their arguments and warnings."""

import contextlib
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from benchsuite.render.terminal import say
from benchsuite_runner.errors import InputError
from benchsuite_runner.manager.live_objects import copied_model, framework_of_model
from benchsuite_runner.manager.rounds import Listener
from benchsuite_runner.manager.user_model import factory_reference
from benchsuite_runner.options import NAMED_MODEL_OPTIONS, RunOptions

# `FILE.py:factory`, a Keras file, a name such as `hf:NAME`, or the factory itself.
ModelSource = str | Path | Callable[[], object]


def warn(text: str) -> None:
    warnings.warn(text, stacklevel=2)


class Warner(Listener):
    def __init__(self, verbose: bool = False) -> None:
        self._verbose = verbose

    def notice(self, text: str) -> None:
        warn(text)

    def info(self, text: str) -> None:
        if self._verbose:
            say(text)


def run_options(model: ModelSource | None = None, **values: Any) -> RunOptions:
    return RunOptions(
        model=factory_reference(model) if callable(model) else str(model) if model else None,
        **values,
    )


@contextlib.contextmanager
def live_model(model: object, batch: object = None, loss: object = None) -> Iterator[str | None]:
    """What `--model` would be, for a `ModelSource` or a live model. A copy lasts for the block."""
    if isinstance(model, tuple) and batch is None and loss is None:
        parts = model
    else:
        parts = (model, batch) if loss is None else (model, batch, loss)
    if parts and framework_of_model(parts[0]):
        if len(parts) < 2 or parts[1] is None:
            raise InputError("a live model needs one batch of its inputs: pass batch=...")
        with copied_model(parts) as reference:
            yield reference
    elif batch is not None or loss is not None:
        raise InputError("batch and loss go with a live model; for a size, pass batch_size")
    elif model is None or isinstance(model, (str, Path)):
        yield str(model) if model else None
    elif not callable(model):
        raise InputError(
            "model takes a PyTorch or Keras model, a function that returns one with its batch, "
            f"or a name, not a {type(model).__name__}"
        )
    else:
        with contextlib.ExitStack() as copies:
            try:
                reference = factory_reference(model)
            except InputError:  # It uses a notebook's variables, or has no source.
                reference = copies.enter_context(copied_model(model))
            yield reference


def named_options(given: dict[str, Any]) -> dict[str, Any]:
    if unknown := given.keys() - set(NAMED_MODEL_OPTIONS):
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    return given
