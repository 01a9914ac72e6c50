"""Updates the index to match the bundle files, and adds this release's reference data."""

from pathlib import Path

import duckdb

from benchsuite_registry.store.connection import open_for_reading
from benchsuite_registry.store.folder import STORED_NAME, Folder, mapping_bytes
from benchsuite_registry.store.index import IndexFiles
from benchsuite_registry.store.transaction import Transaction, read_stored
from benchsuite_runner.errors import BenchsuiteError
from benchsuite_runner.files import sync_folder, write_atomically
from benchsuite_runner.schema.reading import read_bundle_file


def note_losses(folder: Folder, index: IndexFiles) -> list[str]:
    """Records what the last index had and the folder has lost, before a new index forgets it."""
    if (file := index.last_published()) is None:
        return []
    try:
        with open_for_reading(file) as connection:
            runs = connection.execute("SELECT run_id, bundle_id, label FROM runs").fetchall()
    except duckdb.Error:
        return []
    present, problems = folder.names() | folder.names_set_aside(), []
    if missing := {run: bundle for run, bundle, _ in runs if f"{bundle}.json" not in present}:
        earlier = folder.read_mapping(folder.missing)
        write_atomically(folder.missing, mapping_bytes(earlier | missing))
        problems += [f"the bundle of run {run} is missing" for run in missing if run not in earlier]
    if index.had_labels() and not folder.labels.exists():
        folder.damaged.mkdir(exist_ok=True)
        labels = {run: label for run, _, label in runs if label}
        write_atomically(folder.lost_labels, mapping_bytes(labels))
        problems.append(f"{folder.labels.name} is missing")
    return problems


def reconcile(transaction: Transaction) -> list[str]:
    """Returns what is wrong with each file that could not be indexed. Those stay in place."""
    folder = transaction.folder
    folder.delete_temporary_files()
    names, problems = folder.names(), []
    for run_id, bundle_id in list(transaction.runs.items()):
        if f"{bundle_id}.json" not in names:
            transaction.forget(run_id)
    unindexed_files = names - {f"{bundle_id}.json" for bundle_id in transaction.runs.values()}
    # Oldest first, so that if two files conflict, the one that was stored first wins.
    files = (folder.bundles / name for name in unindexed_files)
    for file in sorted(files, key=lambda file: (file.lstat().st_mtime_ns, file.name)):
        try:
            if STORED_NAME.fullmatch(file.name):
                transaction.ingest(read_stored(folder, file.stem), on_disk=True)
            else:
                # Put here by hand: store it under its id, then set the original aside.
                transaction.ingest(read_bundle_file(file))
                transaction.sync()
                sync_folder(folder.bundles)
                folder.set_aside(file, folder.superseded)
        except BenchsuiteError as error:
            problems.append(str(error) if str(file) in str(error) else f"{file}: {error}")
    return problems


def add_reference(transaction: Transaction, files: list[Path]) -> None:
    """Replaces only what an earlier release added, and does not restore removed runs."""
    folder = transaction.folder
    added, removed = folder.read_mapping(folder.reference), folder.removed_runs()
    for file in files:
        received = read_bundle_file(file)
        run_id = received.bundle.run_id
        stored = transaction.runs.get(run_id)
        if stored is None and run_id in removed:
            continue
        if stored in (None, received.bundle_id, added.get(run_id)):
            if stored and stored != received.bundle_id:
                # First, so that a crash cannot leave two conflicting files.
                transaction.forget(run_id)
                folder.set_aside(folder.stored(stored), folder.superseded, run_id)
            transaction.ingest(received)
            added[run_id] = received.bundle_id
    if files:
        write_atomically(folder.reference, mapping_bytes(added))
