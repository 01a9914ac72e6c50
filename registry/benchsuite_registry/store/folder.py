"""The registry's files. `index/` holds only derived data, and can be rebuilt from the rest."""

import contextlib
import json
import os
import re
from pathlib import Path

from benchsuite_runner.errors import InputError
from benchsuite_runner.files import TEMPORARY_SUFFIX, replace_file, sync_folder, write_atomically

LABELS_FILE = "benchsuite-labels.json"
# In an export: the runs that were removed, with their bundle ids.
REMOVED_FILE = "benchsuite-removed.json"
STORED_NAME = re.compile(r"[0-9a-f]{64}\.json")


def parse_mapping(content: bytes, name: str) -> dict[str, str]:
    """A file from run ids to labels, or to bundle ids."""
    from benchsuite_runner.schema.base import MAX_NAME_LENGTH

    try:
        mapping = json.loads(content)
        json.dumps(mapping, ensure_ascii=False).encode()
    except (ValueError, RecursionError):
        mapping = None
    if not isinstance(mapping, dict) or not all(
        isinstance(value, str) and len(value) <= MAX_NAME_LENGTH for value in mapping.values()
    ):
        raise InputError(
            f"{name} must be a JSON object from run ids to text of at most {MAX_NAME_LENGTH} "
            "characters; fix it or delete it"
        )
    return mapping


def is_mapping_file(name: str) -> bool:
    return name.endswith((LABELS_FILE, REMOVED_FILE))


def mapping_bytes(mapping: dict[str, str]) -> bytes:
    return (json.dumps(mapping, indent=1, sort_keys=True) + "\n").encode()


def bundle_id_of(set_aside: Path) -> str:
    return set_aside.name.rsplit(".", 2)[1]


def _latest_of_each_run(folder: Path) -> dict[str, Path]:
    times = {}
    for file in folder.glob("*.*.json"):
        # A reader holds no lock, so the file may have been restored since.
        with contextlib.suppress(FileNotFoundError):
            times[file] = file.stat().st_mtime_ns
    return {file.name.rsplit(".", 2)[0]: file for file in sorted(times, key=times.__getitem__)}


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.bundles = path / "bundles"
        self.index = path / "index"
        self.removed = path / "removed"
        self.superseded = path / "superseded"
        self.damaged = path / "damaged"
        self.snapshot = path / "registry.duckdb"
        self.labels = path / LABELS_FILE
        self.reference = path / "reference.json"
        self.owners = path / "owners.json"
        self.missing = path / "missing.json"
        self.lost_labels = self.damaged / LABELS_FILE
        self.corrected = path / "corrected"

    def create(self) -> None:
        if not (self.bundles.is_dir() and self.index.is_dir()):
            self.bundles.mkdir(parents=True, exist_ok=True)
            self.index.mkdir(exist_ok=True)
            sync_folder(self.path)

    def stored(self, bundle_id: str) -> Path:
        return self.bundles / f"{bundle_id}.json"

    def store(self, bundle_id: str, content: bytes) -> None:
        """Durable once `bundles/` itself has been synced."""
        write_atomically(self.stored(bundle_id), content, sync_parent=False)

    def names(self) -> set[str]:
        return {name for name in os.listdir(self.bundles) if not name.startswith(".")}

    def names_set_aside(self) -> set[str]:
        folders = self.removed, self.corrected, self.superseded, self.damaged
        files = (file for folder in folders for file in folder.glob("*"))
        return {found[0] for file in files if (found := STORED_NAME.search(file.name))}

    def set_aside(self, file: Path, into: Path, run_id: str | None = None) -> Path:
        """Move a file out of `bundles/`. Nothing that was stored is ever deleted."""
        into.mkdir(exist_ok=True)
        target = into / (f"{run_id}.{file.name}" if run_id else file.name)
        replace_file(file, target)
        os.utime(target)
        sync_folder(into)
        return target

    def removed_runs(self) -> dict[str, Path]:
        """The most recently removed file of each run."""
        return _latest_of_each_run(self.removed)

    def corrected_runs(self) -> dict[str, Path]:
        """Each run's bundle from before its latest correction."""
        return _latest_of_each_run(self.corrected)

    def was_corrected(self, run_id: str, bundle_id: str) -> bool:
        """Whether a correction has taken this bundle's place."""
        return (self.corrected / f"{run_id}.{bundle_id}.json").exists()

    def read_mapping(self, file: Path) -> dict[str, str]:
        return parse_mapping(file.read_bytes(), str(file)) if file.exists() else {}

    def delete_temporary_files(self) -> None:
        """Cleans up after a killed writer. The caller must hold the registry's lock."""
        for folder in (self.path, self.bundles):
            for name in os.listdir(folder):
                if re.fullmatch(r"\.[0-9a-f]{32}" + re.escape(TEMPORARY_SUFFIX), name):
                    with contextlib.suppress(OSError):
                        (folder / name).unlink()
