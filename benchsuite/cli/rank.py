"""`rank`."""

from typing import Annotated

import typer

from benchsuite.cli.options import AsJson, RegistryFolder, open_store
from benchsuite.render.terminal import show_output
from benchsuite_runner.errors import InputError


def rank(
    workload: Annotated[
        str | None, typer.Option(metavar="W", help="Rank on one network of the suite.")
    ] = None,
    find: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Search, also among GPUs with no timings.")
    ] = None,
    registry: RegistryFolder = None,
    as_json: AsJson = False,
) -> None:
    """Show every known machine on one scale of training speed."""
    from benchsuite.render.scale import ranking_lines
    from benchsuite_registry.placing import ranking_of, search
    from benchsuite_runner.files import data_folder
    from benchsuite_runner.host_id import existing_host_id

    reader = open_store(registry).reader()
    whole = ranking_of(reader, existing_host_id(data_folder()), workload)
    shown = whole if find is None else search(reader, whole, find)
    if not shown.places:
        raise InputError(f"no machine or GPU has {find!r} in its name; try a part of it")
    show_output(as_json, shown.to_json(), ranking_lines(whole, shown.places))
