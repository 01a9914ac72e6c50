"""`import`."""

import sys
from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, get_args

import typer

from benchsuite.cli.options import AsJson, RegistryFolder, open_store
from benchsuite.render.terminal import say, show, show_json, show_output
from benchsuite_runner.errors import InputError

if TYPE_CHECKING:
    from benchsuite_registry.store.store import Store
    from benchsuite_runner.schema.reading import Received


def import_(
    file: Annotated[str, typer.Argument(help="Text, a notebook or a CSV; - for standard input.")],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Parse only; store nothing.")] = False,
    label: Annotated[str | None, typer.Option(metavar="TEXT", help="A name to compare by.")] = None,
    workload: Annotated[
        str | None, typer.Option(metavar="W", help="The log's workload, or custom/NAME.")
    ] = None,
    framework: Annotated[str | None, typer.Option(metavar="F", help="The log's framework.")] = None,
    device: Annotated[str | None, typer.Option(metavar="D", help="The log's device.")] = None,
    batch: Annotated[
        int | None, typer.Option(metavar="N", min=1, max=2**20, help="The training batch size.")
    ] = None,
    registry: RegistryFolder = None,
    as_json: AsJson = False,
) -> None:
    """Turn pasted lscpu, nvidia-smi and training logs into reported results."""
    from benchsuite.flows.import_paste import import_paste
    from benchsuite.render.paste import paste_lines, with_option
    from benchsuite_registry.importers.assign_workload import Overrides
    from benchsuite_registry.importers.parse import paste_json, read_paste
    from benchsuite_registry.services.importing import posts_in_paste
    from benchsuite_registry.services.paste_scores import scores_of_paste
    from benchsuite_runner.options import check_label, choose
    from benchsuite_runner.protocol import Device, Framework

    check_label(label)
    overrides = Overrides(
        workload,
        framework and choose("framework", framework, get_args(Framework)),
        device and choose("device", device, get_args(Device)),
        batch,
    )
    try:
        content = _read(file)
        if posts := posts_in_paste(content):
            _import_posts(posts, label, None if dry_run else open_store(registry), as_json)
            return
        paste = read_paste(content)
        store = None if dry_run else open_store(registry)
        receipts = import_paste(paste, overrides, label, store)
    except InputError as error:
        raise InputError(f"{'standard input' if file == '-' else file}: {error}") from None
    scores = scores_of_paste(store.reader(), paste) if store else []
    if as_json:
        stored = [asdict(receipt) for receipt in receipts]
        show_json({**paste_json(paste), "stored": stored, "places": [p.to_json() for p in scores]})
    else:
        show(paste_lines(paste, receipts, scores))
        for warning in paste.warnings:
            say(f"Warning: {with_option(warning)}")


def _import_posts(
    posts: Sequence["Received"], label: str | None, store: "Store | None", as_json: bool
) -> None:
    """Whole runs need no parsing, and keep their own origin."""
    from benchsuite_registry.analysis.results.records import machine_of
    from benchsuite_registry.services.importing import store_posted

    receipts = store_posted(store, posts, label) if store else []
    records = [{"hardware": post.bundle.fingerprint.summary(), "timings": []} for post in posts]
    document = {"records": records, "warnings": [], "stored": list(map(asdict, receipts))}
    machines = (machine_of(post.bundle) for post in posts)
    lines = [f"A post with a {m.origin} run of {m.title}: {m.results} results" for m in machines]
    show_output(as_json, document, [*lines, *map(str, receipts)])


def _read(file: str) -> bytes:
    from benchsuite_registry.importers.decoding import MAX_PASTE_BYTES

    if file == "-":
        return sys.stdin.buffer.read(MAX_PASTE_BYTES + 1)
    try:
        with open(file, "rb") as handle:
            return handle.read(MAX_PASTE_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror}; check the name") from None
