"""`image build`."""

from typing import Annotated

import typer

from benchsuite.cli.options import AsJson
from benchsuite.render.terminal import say, show_output
from benchsuite_runner.errors import InputError

app = typer.Typer(help="Build the Docker images.", no_args_is_help=True, rich_markup_mode=None)


@app.command()
def build(
    flavour: Annotated[str, typer.Argument(help="cpu, cuda, cuda13 or ipex.")],
    base_image: Annotated[
        str | None,
        typer.Option(
            metavar="TAG", help="Debian with Python 3.11. Default: $BENCHSUITE_BASE_IMAGE."
        ),
    ] = None,
    network: Annotated[
        str | None, typer.Option(metavar="NAME", help="The build's network.")
    ] = None,
    build_arg: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="TORCH or TORCH_INDEX.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Build an image, and tag it benchsuite:FLAVOUR and benchsuite:FLAVOUR-VERSION."""
    from benchsuite.flows import images
    from benchsuite_runner.containers.flavours import FLAVOURS
    from benchsuite_runner.options import choose

    arguments = {"BASE_IMAGE": base_image} if base_image else {}
    for pair in build_arg or []:
        name, equals, value = pair.partition("=")
        if not equals:
            raise InputError(f"--build-arg takes NAME=VALUE, not {pair!r}")
        arguments[name] = value
    tags = images.build(choose("flavour", flavour, FLAVOURS), arguments, network, say)
    show_output(as_json, {"tags": tags}, tags)
