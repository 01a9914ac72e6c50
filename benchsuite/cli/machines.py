"""`machines`."""

from benchsuite.cli.options import AsJson, RegistryFolder, open_store
from benchsuite.render.terminal import show, show_json, table


def machines(registry: RegistryFolder = None, as_json: AsJson = False) -> None:
    """List the machines in the registry."""
    reader = open_store(registry).reader()
    if as_json:
        show_json(reader.view("machines"))
        return
    rows = [
        (m.machine_id[:12], m.title, m.runs, m.results, m.origin, m.source)
        for m in reader.machines()
    ]
    show(table(("Id", "Machine", "Runs", "Results", "Origin", "Source"), rows, ("Runs", "Results")))
