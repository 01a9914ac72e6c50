"""`compare`."""

from typing import Annotated

import typer

from benchsuite.cli.options import AsJson, RegistryFolder, chosen_format, open_store
from benchsuite.render.terminal import report_lines, show, show_json, utf8_stdout


def compare(
    sides: Annotated[list[str], typer.Argument(metavar="A B...")],
    output: Annotated[str, typer.Option("--format", metavar="table|markdown|html|json")] = "table",
    registry: RegistryFolder = None,
    as_json: AsJson = False,
) -> None:
    """Compare each side with the first one.

    A side is NAME[@key=value,...]. NAME is a label, part of a model's name, the start of an id or
    a bundle file. The keys are device, variant, precision, framework and threads.
    device=cuda:1 names one card.

    benchsuite compare laptop@device=cpu laptop@device=cuda n100
    """
    from benchsuite_registry.reports.tables import layout
    from benchsuite_registry.service import comparison_of

    output = chosen_format(output, as_json, ("table", "markdown", "html", "json"))
    comparison = comparison_of(open_store(registry).reader(), sides, files=True)
    if output == "json":
        show_json(comparison.to_json())
    elif output == "table":
        show(report_lines(layout(comparison, details=False)))
    else:
        from benchsuite_registry.reports import html_page, markdown

        write = html_page.page if output == "html" else markdown.post
        show(write(comparison).splitlines(), utf8_stdout())
