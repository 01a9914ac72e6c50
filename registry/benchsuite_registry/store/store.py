"""A registry folder: opening it, keeping its index up to date, and writing to it.

What only a write needs is imported then, so that a question is answered without it.
"""

from __future__ import annotations

import contextlib
import errno
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import duckdb
import filelock

from benchsuite_registry.store.folder import LABELS_FILE, REMOVED_FILE, Folder, parse_mapping
from benchsuite_registry.store.index import IndexFiles
from benchsuite_registry.store.queries import Reader
from benchsuite_registry.store.reference import digest_of, reference_files, shipped_folder
from benchsuite_runner.errors import BenchsuiteError, BundleError, InputError
from benchsuite_runner.files import data_folder

if TYPE_CHECKING:
    from benchsuite_registry.store.sources import Item
    from benchsuite_registry.store.transaction import Action, OwnRuns, Receipt, Transaction
    from benchsuite_runner.schema.bundle import Bundle
    from benchsuite_runner.schema.reading import Received

LOCK_SECONDS = 1800
_MOST_READS, _FAILURES = 20, 3
_SHIPPED = shipped_folder()


class BusyError(BenchsuiteError):
    """Another process held the registry's lock for too long."""


def registry_path(named: str | Path | None = None) -> Path:
    chosen = named or os.environ.get("BENCHSUITE_REGISTRY")
    return Path(chosen).expanduser().absolute() if chosen else data_folder() / "registry"


class Store:
    def __init__(
        self,
        path: str | Path | None = None,
        warn: Callable[[str], None] = lambda _: None,
        reference: Path | None = _SHIPPED,
    ) -> None:
        self.folder, self.warn = Folder(registry_path(path)), warn
        self._reference = reference_files(reference)
        self.index = IndexFiles(self.folder, digest_of(self._reference))
        self._lock = filelock.FileLock(self.index.lock)
        self._reader: Reader | None = None
        self._reader_lock = threading.Lock()
        try:
            self.folder.create()
        except OSError as error:
            raise InputError(
                f"cannot make a registry in {self.folder.path}: {error.strerror}; "
                "name a folder that you can write to with --registry"
            ) from None

    def reader(self) -> Reader:
        """The latest published index."""
        with self._reader_lock:
            file, failures = None, 0
            for _ in range(_MOST_READS):
                previous, file = file, self._ready_index(rebuild=failures == _FAILURES - 1)
                # It fails if a writer has just replaced it, or again and again if it is corrupt.
                failures = failures + 1 if file == previous else 0
                with contextlib.suppress(duckdb.Error):
                    if file and (self._reader is None or self._reader.path != file):
                        self._reader = Reader(file)
                    if file and self._reader:
                        return self._reader
        raise BenchsuiteError(f"the index in {self.folder.index} cannot be opened")

    def bundle(self, bundle_id: str) -> Bundle:
        from benchsuite_registry.store.transaction import read_stored

        return read_stored(self.folder, bundle_id).bundle

    def ingest(
        self, items: Iterable[Item], wait_seconds: float = LOCK_SECONDS, own_runs: OwnRuns = None
    ) -> list[Receipt]:
        """A bad item does not stop the others. Returns after everything is safely on disk."""
        from benchsuite_registry.store.transaction import Receipt
        from benchsuite_runner.schema.reading import read_bundle

        receipts: list[Receipt] = []
        labels: dict[str, str] = {}
        removals: dict[str, str] = {}
        with self.writing(wait_seconds) as transaction:
            for name, content in items:
                try:
                    if isinstance(content, InputError):
                        raise content
                    if name.endswith(LABELS_FILE):
                        labels |= parse_mapping(content, "it")
                    elif name.endswith(REMOVED_FILE):
                        removals |= parse_mapping(content, "it")
                    else:
                        received = read_bundle(content)
                        skipped = transaction.skipped_receipt(
                            name, received.bundle.run_id, own_runs
                        )
                        receipts.append(skipped or transaction.receive(name, received))
                except BenchsuiteError as error:
                    field = error.field if isinstance(error, BundleError) else None
                    receipts.append(Receipt(name, "refused", error=str(error), field=field))
            # Ingested labels never overwrite labels that were set in this registry.
            for run_id in labels.keys() & transaction.runs.keys() - transaction.labels.keys():
                transaction.relabel(run_id, labels[run_id])
            for run_id in [run for run in removals if run in transaction.runs]:
                transaction.remove(run_id)
                note = f"`benchsuite remove --undo {run_id}` restores it"
                receipts.append(Receipt(REMOVED_FILE, "removed", run_id, note=note))
        return receipts

    def keep(self, received: Received) -> Action:
        with self.writing() as transaction:
            return transaction.ingest(received)

    @contextlib.contextmanager
    def locked(self, wait_seconds: float = LOCK_SECONDS) -> Iterator[None]:
        """Takes the write lock, which is reentrant."""
        try:
            with self._lock.acquire(timeout=wait_seconds):
                yield
        except filelock.Timeout:
            raise BusyError(f"another process has locked {self.folder.path}; try again") from None

    @contextlib.contextmanager
    def writing(
        self, wait_seconds: float = LOCK_SECONDS, *, rebuild: bool = False
    ) -> Iterator[Transaction]:
        """Holds the lock, starts from a reconciled index, and publishes at the end."""
        from benchsuite_registry.store.reconcile import add_reference, note_losses, reconcile

        try:
            with self.locked(wait_seconds):
                stale = rebuild or not self.index.is_up_to_date()
                for problem in note_losses(self.folder, self.index) if stale else ():
                    self.warn(f"{problem}; see `benchsuite verify`")
                with contextlib.closing(self._begin(rebuild)) as transaction:
                    if stale or not transaction.runs:
                        for problem in reconcile(transaction):
                            self.warn(f"{problem}. It is not indexed; see `benchsuite verify`")
                        if self.index.reference_changed():
                            add_reference(transaction, self._reference)
                    yield transaction
                    transaction.commit(always=stale)
        except (OSError, duckdb.Error) as error:
            cause, remedy = str(error), "see `benchsuite verify --rebuild`"
            if getattr(error, "errno", None) == errno.ENOSPC or "No space" in str(error):
                cause, remedy = "the disk is full", "free some space and try again"
            elif isinstance(error, OSError):
                cause = error.strerror or cause
                remedy = "check the folder, or name another with --registry"
            raise BenchsuiteError(
                f"cannot write to the registry {self.folder.path}: {cause}. "
                f"Nothing that was stored is lost; {remedy}"
            ) from None

    def restore_reference(self) -> None:
        """Adds the reference data that is missing, and records it."""
        from benchsuite_registry.store.reconcile import add_reference

        with self.writing() as transaction:
            add_reference(transaction, self._reference)

    @property
    def has_reference(self) -> bool:
        return bool(self._reference)

    def _begin(self, rebuild: bool) -> Transaction:
        from benchsuite_registry.store.transaction import Transaction

        is_outdated = self.index.labels_changed() or self.index.reference_changed()
        base = None if rebuild or is_outdated else self.index.current()
        try:
            return Transaction(self.folder, self.index, self.warn, base, self._reference)
        except duckdb.Error:
            return Transaction(self.folder, self.index, self.warn, None, self._reference)

    def _ready_index(self, *, rebuild: bool) -> Path | None:
        if rebuild or not self.index.is_up_to_date():
            usable = not rebuild and self.index.current() is not None
            try:
                # While another process writes, use the last published index.
                with self.writing(0 if usable else LOCK_SECONDS, rebuild=rebuild):
                    pass
            except BenchsuiteError as error:
                if not usable:
                    raise
                if not isinstance(error, BusyError):
                    self.warn(f"{error}. Showing the last index")
        return self.index.current()
