"""`ingest`."""

import gc
from collections import Counter
from dataclasses import asdict
from typing import Annotated

import typer

from benchsuite.cli.options import AsJson, RegistryFolder, open_store
from benchsuite.render.terminal import plain, say, show, show_json

_LISTED = 20


def ingest(
    paths: Annotated[
        list[str], typer.Argument(metavar="PATH...", help="Files, folders, zips, or - for stdin.")
    ],
    registry: RegistryFolder = None,
    as_json: AsJson = False,
) -> None:
    """Store bundles in the registry."""
    from benchsuite_registry.store.read_ahead import read_ahead
    from benchsuite_registry.store.sources import items_at

    # A bundle is thousands of small objects with no cycles, so collect garbage less often.
    gc.set_threshold(100_000)
    # Read before the lock is taken: what is piped in may be a run that takes minutes.
    piped = list(items_at(["-"])) if "-" in paths else []
    store = open_store(registry)
    items = (item for path in paths for item in (piped if path == "-" else items_at([path])))
    receipts = store.ingest(read_ahead(items))
    good = [receipt for receipt in receipts if not receipt.error]
    if as_json:
        show_json([asdict(receipt) for receipt in receipts])
    elif len(good) > _LISTED:
        counts = Counter(receipt.action.replace("_", " ") for receipt in receipts)
        show([", ".join(f"{count:,} {action}" for action, count in counts.items())])
    elif good:
        show(map(str, good))
    for receipt in receipts:
        if receipt.error:
            say(plain(f"benchsuite: {receipt.name} was refused: {receipt.error}"))
    if len(good) < len(receipts):
        raise typer.Exit(2)
