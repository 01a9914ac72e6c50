"""Stores imported bundles. Importing the same text again, filed another way, corrects it."""

from collections.abc import Sequence

from benchsuite_registry.store.store import Store
from benchsuite_registry.store.transaction import Receipt
from benchsuite_runner.hardware.identity import machine_name
from benchsuite_runner.schema.bundle import Bundle
from benchsuite_runner.schema.reading import read_bundle


def store_imported(store: Store, bundles: Sequence[Bundle]) -> list[Receipt]:
    receipts = []
    every = [read_bundle(bundle.to_json().encode()) for bundle in bundles]
    with store.writing() as transaction:
        for received in every:
            run_id = received.bundle.run_id
            corrects = transaction.runs.get(run_id) not in (None, received.bundle_id)
            if corrects:
                transaction.remove(run_id)
            action = transaction.ingest(received)
            name = machine_name(received.bundle.fingerprint)
            receipts.append(
                Receipt(name, "superseded" if corrects else action, run_id, received.bundle_id)
            )
    return receipts
