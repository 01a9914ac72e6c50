"""`fingerprint` and `workloads`."""

from pathlib import Path
from typing import Annotated

import typer

from benchsuite.cli.options import AsJson
from benchsuite.render.terminal import show, show_json, table


def fingerprint(
    root: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Read a copy of /proc and /sys instead.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show this machine's hardware, and how much of it can be used."""
    from benchsuite.flows.describe import fingerprint_json, fingerprint_of
    from benchsuite_registry.reports.spec_sheet import spec_sheet

    found = fingerprint_of(root)
    described = fingerprint_json(found)
    if as_json:
        show_json(described)
    else:
        lines = {"Machine": described["machine"], "Machine id": described["machine_id"]}
        show(f"{label + ':':18}{value}" for label, value in (lines | spec_sheet(found)).items())


def workloads(as_json: AsJson = False) -> None:
    """List the workloads of the suite."""
    from benchsuite.flows.describe import workloads_json

    listed = workloads_json()
    if as_json:
        show_json(listed)
        return
    rows = [
        (
            item["workload"],
            item["trainable_weights"] and f"{item['trainable_weights']:,}",
            ", ".join(map(str, item["batch_sizes"])),
            " or ".join(map(str, item["accelerator_batch_sizes"])),
            item["summary"],
        )
        for item in listed
    ]
    show(table(("Workload", "Weights", "Batch", "Also on a GPU", "One step"), rows, ["Weights"]))
