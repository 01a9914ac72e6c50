"""`app`."""

from typing import Annotated

import typer

from benchsuite.cli.options import RegistryFolder, open_store
from benchsuite.render.terminal import say


def app(
    host: Annotated[str, typer.Option(metavar="H", help="Address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(metavar="N", min=1, max=65535)] = 8501,
    registry: RegistryFolder = None,
) -> None:
    """Serve the app in a browser."""
    from benchsuite_registry.web.server import check_address, serve

    check_address(host, port)
    store = open_store(registry)
    store.reader()
    say(f"Serving {store.folder.path} at http://{f'[{host}]' if ':' in host else host}:{port}")
    serve(store.folder.path, host, port)
