"""`ingest`."""

import gc
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from benchsuite.cli.options import AsJson, RegistryFolder, open_store
from benchsuite.render.terminal import plain, say, show, show_json

if TYPE_CHECKING:
    from benchsuite_registry.store.transaction import Receipt

_LISTED = 20


def ingest(
    paths: Annotated[
        list[str],
        typer.Argument(metavar="PATH...", help="Files, folders, zips, URLs, or - for stdin."),
    ],
    registry: RegistryFolder = None,
    as_json: AsJson = False,
) -> None:
    """Store bundles, or the runs in posts that `share` made."""
    from benchsuite.flows.download import items_named
    from benchsuite_registry.store.read_ahead import read_ahead

    # A bundle is thousands of small objects with no cycles, so collect garbage less often.
    gc.set_threshold(100_000)
    items = items_named(paths)
    show_receipts(open_store(registry).ingest(read_ahead(items)), as_json)


def show_receipts(receipts: Sequence["Receipt"], as_json: bool) -> None:
    """Exits with 2 if any was refused."""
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
