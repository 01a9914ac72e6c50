"""Stores what is pasted. Importing a text again with other options replaces them."""

from collections.abc import Sequence

from benchsuite_registry.store.sources import posted_runs
from benchsuite_registry.store.store import Store
from benchsuite_registry.store.transaction import Receipt
from benchsuite_runner.errors import InputError
from benchsuite_runner.hardware.identity import machine_name
from benchsuite_runner.schema.bundle import Bundle
from benchsuite_runner.schema.reading import Received, read_bundle


def store_imported(store: Store, bundles: Sequence[Bundle]) -> list[Receipt]:
    receipts = []
    validated = [read_bundle(bundle.to_json().encode()) for bundle in bundles]
    with store.writing() as transaction:
        for received in validated:
            run_id = received.bundle.run_id
            replaces = transaction.runs.get(run_id) not in (None, received.bundle_id)
            if replaces:
                transaction.remove(run_id)
            action = transaction.ingest(received)
            if replaces:
                action = "superseded"
            name = machine_name(received.bundle.fingerprint)
            receipts.append(Receipt(name, action, run_id, received.bundle_id))
    return receipts


def posts_in_paste(content: bytes) -> list[Received]:
    """The runs that `share` packed into the text, if any. A damaged one is an error."""
    runs = posted_runs(content)
    if error := next((run for run in runs if isinstance(run, InputError)), None):
        raise error
    return [read_bundle(run) for run in runs if isinstance(run, bytes)]


def store_posted(store: Store, posts: Sequence[Received], label: str | None) -> list[Receipt]:
    receipts = []
    with store.writing() as transaction:
        for post in posts:
            action, run_id = transaction.ingest(post), post.bundle.run_id
            if label:
                transaction.relabel(run_id, label)
            name = machine_name(post.bundle.fingerprint)
            receipts.append(Receipt(name, action, run_id, post.bundle_id))
    return receipts
