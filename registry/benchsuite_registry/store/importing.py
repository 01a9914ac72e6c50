"""Stores what is pasted. Importing a text again with other options replaces them."""

import contextlib
import re
from collections.abc import Collection, Hashable, Iterable, Sequence
from dataclasses import replace
from typing import Any

from benchsuite_registry.importers.assign_workload import UNNAMED_WORKLOAD, Overrides
from benchsuite_registry.importers.model_names import models_of
from benchsuite_registry.importers.parse import Paste
from benchsuite_registry.importers.to_bundle import source_name
from benchsuite_registry.store.folder import is_mapping_file
from benchsuite_registry.store.sources import Item, posted_runs
from benchsuite_registry.store.store import Store
from benchsuite_registry.store.transaction import OwnRuns, Receipt, Transaction
from benchsuite_runner.errors import BenchsuiteError, InputError
from benchsuite_runner.hardware.identity import machine_name
from benchsuite_runner.hardware.names import model_key
from benchsuite_runner.schema.bundle import Bundle
from benchsuite_runner.schema.reading import Received, read_bundle

_VISITOR_SECONDS = 20


def store_imported(
    store: Store, bundles: Sequence[Bundle], own_runs: OwnRuns = None, *, relabels: bool = True
) -> list[Receipt]:
    """With `relabels`, a bundle's label replaces one that was set since."""
    receipts = []
    validated = [read_bundle(bundle.to_json().encode()) for bundle in bundles]
    with store.writing() as transaction:
        shipped = _shipped_figures(store, transaction)
        # Hardware with no timing may be anyone's.
        if not any(bundle.cases and _figures(bundle) in shipped for bundle in bundles):
            shipped = {}
        for received in validated:
            bundle, name = received.bundle, machine_name(received.bundle.fingerprint)
            if bundle.run_id not in transaction.runs and (same := shipped.get(_figures(bundle))):
                note = "it came with benchsuite"
                receipts.append(Receipt(name, "already_there", *same, note=note))
            elif skipped := transaction.skipped_receipt(name, bundle.run_id, own_runs):
                receipts.append(skipped)
            else:
                receipts.append(_replace(transaction, name, received, relabels))
    return receipts


def _replace(transaction: Transaction, name: str, received: Received, relabels: bool) -> Receipt:
    run_id, label = received.bundle.run_id, received.bundle.label
    replaces = transaction.runs.get(run_id) not in (None, received.bundle_id)
    if replaces:
        transaction.remove(run_id, transaction.folder.corrected)
    receipt = transaction.receive(name, received)
    if relabels and label and transaction.labels.get(run_id, label) != label:
        transaction.relabel(run_id, label)
        replaces = True
    return replace(receipt, action="superseded", note=None) if replaces else receipt


def _figures(bundle: Bundle) -> Hashable:
    """The hardware and the times, which are the same in every import of one text."""
    hardware = bundle.fingerprint
    models = (model_key(model or "") for model in models_of(hardware))
    times = (round(seen.seconds, 2) for case in bundle.cases for seen in case.observations)
    return tuple(models), hardware.cpu.logical_cpus, tuple(sorted(times))


def _shipped_figures(store: Store, transaction: Transaction) -> dict[Hashable, tuple[str, str]]:
    """For the field reports, the run's id and its bundle's. A damaged one is left to `verify`."""
    found = {}
    for run_id, bundle_id in transaction.runs.items():
        if run_id.startswith("report-"):
            with contextlib.suppress(BenchsuiteError):
                found[_figures(store.bundle(bundle_id))] = run_id, bundle_id
    return found


def earlier_import(store: Store, paste: Paste) -> tuple[Overrides, str | None]:
    """The workload, with its settings, and the label that this text was last stored with."""
    query = "SELECT bundle_id FROM runs WHERE source = ? ORDER BY run_id"
    rows = store.reader().fetch(query, [source_name(paste)])
    bundles = [store.bundle(bundle_id) for (bundle_id,) in rows]
    labels = {bundle.label for bundle in bundles}
    label = labels.pop() if len(labels) == 1 else None
    # The workloads of the evaluations follow from that of the training.
    cases = [case for bundle in bundles for case in bundle.cases]
    cases = [c for c in cases if not re.search(r"-eval(-|$)|-infer$", c.workload)] or cases
    names = {case.workload for case in cases}
    if len(names) != 1 or cases[0].workload.startswith(UNNAMED_WORKLOAD):
        return Overrides(), label

    def shared(name: str) -> Any:
        values = {getattr(case, name) for case in cases}
        return values.pop() if len(values) == 1 else None

    return Overrides(names.pop(), *map(shared, ("framework", "device", "batch_size"))), label


def posts_in_paste(content: bytes) -> list[Received]:
    """The runs that `share` packed into the text, if any. A damaged one is an error."""
    runs = posted_runs(content)
    if error := next((run for run in runs if isinstance(run, InputError)), None):
        raise error
    return [read_bundle(run) for run in runs if isinstance(run, bytes)]


def store_posted(
    store: Store, posts: Sequence[Received], label: str | None, own_runs: OwnRuns = None
) -> list[Receipt]:
    receipts = []
    with store.writing() as transaction:
        for post in posts:
            name, run_id = machine_name(post.bundle.fingerprint), post.bundle.run_id
            if skipped := transaction.skipped_receipt(name, run_id, own_runs):
                receipts.append(skipped)
                continue
            receipts.append(transaction.receive(name, post))
            if label:
                transaction.relabel(run_id, label)
    return receipts


def store_uploaded(store: Store, items: Iterable[Item], own_runs: Collection[str]) -> list[Receipt]:
    """A visitor's files. An export's labels and removals are left out, as they name any run."""
    bundles = (item for item in items if not is_mapping_file(item.name))
    return store.ingest(bundles, _VISITOR_SECONDS, own_runs)
