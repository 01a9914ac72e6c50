"""Checks every stored bundle against its id, and the index against the bundles."""

import contextlib
import hashlib
import uuid
from dataclasses import dataclass, field
from pathlib import Path

import duckdb

from benchsuite_registry.store.connection import open_for_reading
from benchsuite_registry.store.folder import STORED_NAME, Folder
from benchsuite_registry.store.store import Store
from benchsuite_runner.errors import InputError
from benchsuite_runner.files import delete_file


@dataclass
class VerifyResult:
    bundles: int = 0
    problems: list[str] = field(default_factory=list)
    repairs: list[str] = field(default_factory=list)


def verify(store: Store, *, rebuild: bool = False) -> VerifyResult:
    """`rebuild` moves damaged files to `damaged/`, and rebuilds the index from the rest.

    It also reports what was lost for the last time.
    """
    report, folder = VerifyResult(), store.folder
    with store.locked():
        file = store.index.last_published()
        indexed = _indexed(file) if file else None
        unreadable = [each for each in _mapping_files(store) if not _is_readable(folder, each)]
        for each in unreadable:
            if rebuild:
                folder.set_aside(each, folder.damaged, uuid.uuid4().hex[:8])
            remedy = "it is now in damaged/" if rebuild else "restore it, or add --rebuild"
            report.problems.append(f"{each.name} is damaged; {remedy}")
        if not rebuild and {folder.labels, folder.missing} & set(unreadable):
            return report
        if file and store.has_reference and not folder.reference.exists():
            store.restore_reference()
            report.problems.append(f"{folder.reference.name} was lost, and has been made again")
        damaged = [name for name in sorted(folder.names()) if _is_damaged(folder.bundles / name)]
        for name in damaged:
            if rebuild:
                folder.set_aside(folder.bundles / name, folder.damaged)
            detail = "is now in damaged/" if rebuild else "does not match its hash"
            report.problems.append(f"bundles/{name} is damaged and {detail}; ingest a copy of it")
        corrupt = file is not None and indexed is None
        with store.writing(rebuild=rebuild or corrupt):
            if corrupt:
                report.repairs.append("the corrupt index was rebuilt")
            elif rebuild or file is None:
                report.repairs.append("the index was rebuilt")
        if (current := store.index.current()) and _hash(current) != _hash(folder.snapshot):
            warning = store.index.publish(current)
            report.repairs.append(warning or f"{folder.snapshot.name} was recreated")
        now_indexed = (_indexed(current) if current else None) or set()
        for name in sorted(folder.names() - now_indexed - set(damaged)):
            report.problems.append(f"bundles/{name} is not a valid bundle, so it is not indexed")
        report.bundles = len(now_indexed - set(damaged))
        report.problems += _losses(store, forget=rebuild)
    return report


def _mapping_files(store: Store) -> list[Path]:
    folder = store.folder
    return [folder.labels, folder.reference, folder.owners, folder.missing]


def _is_readable(folder: Folder, file: Path) -> bool:
    try:
        folder.read_mapping(file)
    except InputError:
        return False
    return True


def _losses(store: Store, *, forget: bool) -> list[str]:
    """Those that an earlier command noticed, and that have not been made good since."""
    folder, labels = store.folder, dict(store.reader().fetch("SELECT run_id, label FROM runs"))
    known = labels.keys() | folder.removed_runs().keys()
    problems = [
        f"bundles/{bundle_id}.json is missing; ingest a copy of run {run_id}"
        for run_id, bundle_id in folder.read_mapping(folder.missing).items()
        if run_id not in known
    ]
    if forget or not problems:
        delete_file(folder.missing)
    unchanged = labels.keys() - folder.read_mapping(folder.labels).keys()
    saved, kept = folder.lost_labels, folder.damaged / f"old-{folder.lost_labels.name}"
    lost = [run for run, label in folder.read_mapping(saved).items() if labels.get(run) != label]
    has_lost = bool(unchanged.intersection(lost))
    if saved.exists() and (forget or not has_lost):
        saved = saved.replace(kept)
    if has_lost:
        problems.append(f"{folder.labels.name} was lost; ingest {saved} to restore its labels")
    return problems


def _hash(file: Path) -> str | None:
    digest = hashlib.sha256()
    with contextlib.suppress(OSError), file.open("rb") as handle:
        while chunk := handle.read(2**20):
            digest.update(chunk)
        return digest.hexdigest()
    return None


def _is_damaged(file: Path) -> bool:
    return bool(STORED_NAME.fullmatch(file.name)) and _hash(file) != file.stem


def _indexed(index: Path) -> set[str] | None:
    """The files that an index knows, or None if it is corrupt."""
    try:
        with open_for_reading(index) as connection:
            # Reading every column makes DuckDB check every block's checksum.
            for table in ("run", "machine", "result"):
                connection.execute(f"SELECT max(hash(COLUMNS(*))) FROM internal.{table}").fetchall()
            rows = connection.execute("SELECT bundle_id FROM internal.run").fetchall()
    except duckdb.Error:
        return None
    return {f"{bundle_id}.json" for (bundle_id,) in rows}
