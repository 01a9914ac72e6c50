"""Stores imported bundles. Importing a text again with other options replaces them."""

from collections.abc import Sequence

from benchsuite_registry.store.store import Store
from benchsuite_registry.store.transaction import Receipt
from benchsuite_runner.hardware.identity import machine_name
from benchsuite_runner.schema.bundle import Bundle
from benchsuite_runner.schema.reading import read_bundle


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
