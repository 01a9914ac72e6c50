"""`compare`."""

from typing import Annotated

import typer

from benchsuite.cli.options import AsJson, FailIfSlower, RegistryFolder, chosen_format, open_store
from benchsuite.render.terminal import report_lines, say, show, show_json, utf8_stdout


def compare(
    sides: Annotated[list[str], typer.Argument(metavar="A B...")],
    output: Annotated[str, typer.Option("--format", metavar="table|markdown|html|json")] = "table",
    fail_if_slower: FailIfSlower = None,
    registry: RegistryFolder = None,
    as_json: AsJson = False,
) -> None:
    """Compare each side with the first one.

    A side is NAME[@key=value,...]. NAME is a label, part of a model's name, the start of an id or
    a bundle file. The keys are device, variant, precision, framework and threads.
    device=cuda:1 names one card.

    benchsuite compare laptop@device=cpu laptop@device=cuda n100
    """
    from benchsuite_registry.analysis.compare.gate import check_percent, gate_of_comparison
    from benchsuite_registry.reports.tables import layout
    from benchsuite_registry.service import comparison_of

    check_percent(fail_if_slower)
    output = chosen_format(output, as_json, ("table", "markdown", "html", "json"))
    comparison = comparison_of(open_store(registry).reader(), sides, files=True)
    gate = None if fail_if_slower is None else gate_of_comparison(comparison, fail_if_slower)
    if output == "json":
        show_json(comparison.to_json() | ({"gate": gate.to_json()} if gate else {}))
    elif output == "table":
        show(report_lines(layout(comparison, details=False)))
    else:
        from benchsuite_registry.reports import html_page, markdown

        write = html_page.page if output == "html" else markdown.post
        show(write(comparison).splitlines(), utf8_stdout())
    if gate:
        say("\n".join(gate.lines))
        raise typer.Exit(gate.exit_status)
