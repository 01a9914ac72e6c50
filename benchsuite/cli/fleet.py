"""`fleet`."""

from dataclasses import asdict
from typing import Annotated, Any

import typer

from benchsuite.cli import choices
from benchsuite.cli.choices import option
from benchsuite.cli.machines import outliers_json, show_outliers
from benchsuite.cli.options import AsJson, RegistryFolder, open_store
from benchsuite.render.terminal import plain, say, show, show_json, table


def fleet(
    address: Annotated[str, option("--address", "ADDRESS", "HOST:PORT of the head, or auto.")],
    profile: choices.Profile = "standard",
    workloads: choices.Workloads = None,
    frameworks: choices.Frameworks = None,
    devices: choices.Devices = None,
    batch_sizes: choices.BatchSizes = None,
    variants: choices.Variants = None,
    precisions: choices.Precisions = None,
    rounds: choices.Rounds = None,
    threads: choices.Threads = None,
    label: choices.Label = None,
    registry: RegistryFolder = None,
    as_json: AsJson = False,
) -> None:
    """Measure every node of a Ray cluster at once, and name the slow ones."""
    from benchsuite.fleet.nodes import measure_fleet
    from benchsuite_runner.options import make_request

    chosen: dict[str, Any] = {
        "profile": profile,
        "workloads": workloads or (),
        "frameworks": frameworks or (),
        "devices": devices or (),
        "batch_sizes": batch_sizes or (),
        "variants": variants or (),
        "precisions": precisions or (),
        "rounds": rounds,
        "threads": threads,
        "label": label,
    }
    make_request(**chosen)
    store = open_store(registry)
    reports = measure_fleet(address, chosen, store, lambda text: say(plain(text)))
    if as_json:
        nodes = [asdict(report) for report in reports]
        show_json({"nodes": nodes, "outliers": outliers_json(store.reader())})
    else:
        rows = [(r.node, r.host_id, r.run_id and r.run_id[:12], r.status) for r in reports]
        show([*table(("Node", "Host", "Run", "Outcome"), rows), ""])
        show_outliers(store.reader(), as_json=False)
    if any(report.status not in ("stored", "skipped") for report in reports):
        raise typer.Exit(1)
