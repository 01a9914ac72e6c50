"""`compare`."""

from typing import Annotated

import typer

from benchsuite.cli.options import AsJson, RegistryFolder, open_store
from benchsuite.render.terminal import show, show_json


def compare(
    sides: Annotated[list[str], typer.Argument(metavar="A B...")],
    registry: RegistryFolder = None,
    as_json: AsJson = False,
) -> None:
    """Compare each further side with the first.

    A side is NAME[@key=value,...]. NAME is a label, part of a model's name, the start of an id or
    a bundle file. The keys are device, variant, precision, framework and threads:

    benchsuite compare laptop@device=cpu laptop@device=cuda n100
    """
    from benchsuite.render.comparison import comparison_lines
    from benchsuite_registry.store.lookup import comparison_of

    comparison = comparison_of(open_store(registry).reader(), sides, files=True)
    if as_json:
        show_json(comparison.to_json())
    else:
        show(comparison_lines(comparison))
