"""Options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from benchsuite.render.terminal import say
from benchsuite_runner.errors import InputError

if TYPE_CHECKING:
    from benchsuite_registry.store.store import Store

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
RegistryFolder = Annotated[
    Path | None,
    typer.Option(
        "--registry",
        metavar="DIR",
        help="The registry's folder. Default: $BENCHSUITE_REGISTRY, else your data folder.",
    ),
]


def open_store(folder: Path | None) -> "Store":
    from benchsuite_registry.store.store import Store

    return Store(folder, lambda text: say(f"Warning: {text}"))


def chosen_format(typed: str, as_json: bool, formats: tuple[str, ...]) -> str:
    if typed.lower() not in formats:
        raise InputError(f"there is no format {typed!r}; choose from {', '.join(formats)}")
    return "json" if as_json else typed.lower()
