"""`machines` and `history`."""

from typing import TYPE_CHECKING, Annotated

import typer

from benchsuite.cli.options import AsJson, RegistryFolder, open_store
from benchsuite.render.terminal import show, show_json, table

if TYPE_CHECKING:
    from benchsuite_registry.store.queries import Reader


def machines(
    outliers: Annotated[
        bool, typer.Option("--outliers", help="List the hosts that are slower than their siblings.")
    ] = False,
    registry: RegistryFolder = None,
    as_json: AsJson = False,
) -> None:
    """List the machines in the registry."""
    reader = open_store(registry).reader()
    if outliers:
        show_outliers(reader, as_json)
    elif as_json:
        show_json(reader.view("machines"))
    else:
        rows = [
            (m.machine_id[:12], m.title, m.runs, m.results, m.source or m.origin)
            for m in reader.machines()
        ]
        headers = ("Id", "Machine", "Runs", "Results", "Measured, or reported in")
        show(table(headers, rows, ("Runs", "Results")))


def show_outliers(reader: "Reader", as_json: bool) -> None:
    from benchsuite.render.hosts import outlier_lines
    from benchsuite_registry.service import outliers_of

    if as_json:
        show_json(outliers_json(reader))
    else:
        show(outlier_lines(outliers_of(reader)))


def outliers_json(reader: "Reader") -> list[dict[str, object]]:
    from benchsuite_registry.service import outliers_of

    return [{"machine": m.machine, **outlier.to_json()} for m, outlier in outliers_of(reader)]


def history(
    name: Annotated[str, typer.Argument(help="A host id, a label or a machine.")],
    registry: RegistryFolder = None,
    as_json: AsJson = False,
) -> None:
    """Show one host's runs, their spread, and what each software update did to its speed."""
    from benchsuite.render.hosts import history_lines
    from benchsuite_registry.service import history_of

    found = history_of(open_store(registry).reader(), name)
    if as_json:
        show_json(found.to_json())
    else:
        show(history_lines(found))
