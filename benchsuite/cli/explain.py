"""`explain`."""

from pathlib import Path
from typing import Annotated

import typer

from benchsuite.cli.options import AsJson, RegistryFolder, open_store, show_result
from benchsuite.cli.run_options import MODEL_OPTIONS, with_run_options
from benchsuite_runner.options import RunOptions


@with_run_options(*MODEL_OPTIONS)
def explain(
    options: RunOptions,
    words: Annotated[
        list[str] | None,
        typer.Argument(metavar="[A B... | -- ARGS]", help="Sides, or the script's arguments."),
    ] = None,
    script: Annotated[Path | None, typer.Option(metavar="FILE", help="Watch this script.")] = None,
    no_remedies: Annotated[bool, typer.Option("--no-remedies", help="Skip trying them.")] = False,
    seconds: Annotated[
        float, typer.Option(min=1, max=86400, help="How long to watch a script.")
    ] = 90,
    registry: RegistryFolder = None,
    as_json: AsJson = False,
) -> None:
    """Say why a model or a script is slow here, or why one stored machine beats another."""
    from benchsuite.flows.explain import ExplainTarget, explain

    sides, arguments = ([], words or []) if script else (words or [], [])
    target = ExplainTarget(sides, script, arguments, seconds, not no_remedies)
    show_result(lambda listener: explain(target, options, open_store(registry), listener), as_json)
