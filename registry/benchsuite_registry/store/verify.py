"""Checks every stored bundle against its id, and the index against the bundles."""

import contextlib
import hashlib
from dataclasses import dataclass, field
from pathlib import Path

import duckdb

from benchsuite_registry.store.connection import open_for_reading
from benchsuite_registry.store.folder import STORED_NAME
from benchsuite_registry.store.store import Store


@dataclass
class VerifyResult:
    bundles: int = 0
    problems: list[str] = field(default_factory=list)
    repairs: list[str] = field(default_factory=list)


def verify(store: Store, *, rebuild: bool = False) -> VerifyResult:
    """`rebuild` moves damaged files to `damaged/`, and rebuilds the index from the rest."""
    report, folder = VerifyResult(), store.folder
    with store.locked():
        # Read the index first: reconciling it would drop the entries of missing bundles.
        file = store.index.last_published()
        indexed = _indexed(file) if file else None
        damaged = [name for name in sorted(folder.names()) if _is_damaged(folder.bundles / name)]
        missing = sorted((indexed or set()) - folder.names() - folder.names_set_aside())
        report.problems += [f"bundles/{name} is missing; ingest a copy of it" for name in missing]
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
    return report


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
