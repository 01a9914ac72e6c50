"""Keeps experiment trackers offline, so that a repeated script adds nothing to a user's projects.

They log to files instead, which are thrown away with the script's other writes.
"""

import functools
import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from benchsuite_runner.worker.patches import Patches
from benchsuite_runner.worker.protection.refusal import REFUSALS

_ONLINE_VARIABLE = "BENCHSUITE_ONLINE_TRACKERS"
_replaced_servers: set[str] = set()


def keep_trackers_offline() -> None:
    """A variable also reaches the programs that a script starts, but an argument overrides it."""
    online = os.environ.get(_ONLINE_VARIABLE, "").lower().replace(",", " ").split()
    patches = Patches()
    for name, keep_offline in _TRACKERS.items():
        if name not in online:
            keep_offline(patches)


def replaced_servers() -> list[str]:
    """The trackers whose server the script would have waited for. The others send in a thread."""
    return sorted(_replaced_servers)


def _wandb(patches: Patches) -> None:
    patches.wrap_after_import("wandb", "init", _offline_mode("WANDB_MODE", "disabled"))


def _swanlab(patches: Patches) -> None:
    patches.wrap_after_import("swanlab", "init", _offline_mode("SWANLAB_MODE", "disabled", "local"))


def _neptune(patches: Patches) -> None:
    start = _offline_mode("NEPTUNE_MODE", "debug", "read-only")
    patches.wrap_after_import("neptune", "Run.__init__", start)


def _offline_mode(variable: str, *harmless: str) -> Callable[..., Any]:
    """Sets the variable, and gives a wrapper that sets `mode`. The `harmless` modes stay."""
    if os.environ.get(variable) not in harmless:
        os.environ[variable] = "offline"

    def start(real: Any, /, *arguments: Any, **options: Any) -> Any:
        asked = (options.get("mode"), os.environ.get(variable))
        mode = next((each for each in asked if each in harmless), "offline")
        return real(*arguments, **{**options, "mode": mode})

    return start


def _clearml(_: Patches) -> None:
    os.environ["CLEARML_OFFLINE_MODE"] = "1"


def _comet(patches: Patches) -> None:
    def forcing(**forced: bool) -> Callable[..., Any]:
        return lambda real, /, *arguments, **options: real(*arguments, **{**options, **forced})

    def patch() -> None:
        comet = sys.modules["comet_ml"]
        # `Experiment` has no offline mode.
        patches.wrap(comet.Experiment, "__init__", forcing(disabled=True))
        if hasattr(comet, "start"):
            patches.wrap(comet, "start", forcing(online=False))

    os.environ["COMET_START_ONLINE"] = "0"
    patches.after_import("comet_ml", patch)


def _mlflow(patches: Patches) -> None:
    """It has no offline mode, so a folder takes the place of a server."""

    def get_store(
        default: str, real: Any, owner: Any, /, store_uri: Any = None, *more: Any, **options: Any
    ) -> Any:
        scheme = urlsplit(str(store_uri or getattr(sys.modules["mlflow"], default)())).scheme
        # One letter is a drive of Windows.
        if len(scheme) < 2 or scheme in ("file", "sqlite"):
            return real(owner, store_uri, *more, **options)
        _replaced_servers.add("MLflow")
        os.environ["MLFLOW_ALLOW_FILE_STORE"] = "true"
        # All processes of a script get the same name.
        folder = Path(tempfile.gettempdir(), f"mlflow-{os.path.basename(REFUSALS)}")
        return real(owner, folder.as_uri())

    patches.wrap_after_import(
        "mlflow.tracking._tracking_service.registry",
        "TrackingStoreRegistry.get_store",
        functools.partial(get_store, "get_tracking_uri"),
    )
    patches.wrap_after_import(
        "mlflow.tracking._model_registry.registry",
        "ModelRegistryStoreRegistry.get_store",
        functools.partial(get_store, "get_registry_uri"),
    )


_TRACKERS = {
    "wandb": _wandb,
    "swanlab": _swanlab,
    "neptune": _neptune,
    "clearml": _clearml,
    "comet": _comet,
    "mlflow": _mlflow,
}
