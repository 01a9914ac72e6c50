"""The reference bundles that ship with benchsuite, and what keeps added runs apart from them."""

import hashlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from benchsuite_registry.catalogue.table import CPU_TABLE, GPU_TABLE
from benchsuite_runner.hardware.identity import machine_id

_PACKAGE = Path(__file__).parents[1]


def shipped_folder() -> Path:
    """Inside the package when it is installed, and `data/` in a checkout."""
    installed = _PACKAGE / "_data"
    return installed if installed.is_dir() else _PACKAGE.parents[1] / "data"


def reference_files(folder: Path | None) -> list[Path]:
    return sorted([*folder.rglob("*.json"), *folder.rglob("*.json.gz")]) if folder else []


def digest_of(files: list[Path]) -> str:
    """With the catalogue, since the index holds figures and flags that come from it."""
    contents = (file.read_bytes() for file in (*files, GPU_TABLE, CPU_TABLE))
    return hashlib.sha256(b"".join(contents)).hexdigest()[:16]


class ReferenceRun(NamedTuple):
    run_id: str
    bundle_id: str
    machine_id: str
    source: str | None


def reference_runs(files: Iterable[Path]) -> Iterator[ReferenceRun]:
    from benchsuite_runner.schema.reading import read_bundle_file

    for received in map(read_bundle_file, files):
        bundle = received.bundle
        source = bundle.source.name if bundle.source else None
        yield ReferenceRun(bundle.run_id, received.bundle_id, machine_id(bundle), source)


class Reference:
    """A bundle is reference data only if its content is, whatever it says of itself."""

    def __init__(self, runs: Iterable[ReferenceRun]) -> None:
        self.runs = list(runs)
        self.bundle_ids = {run.run_id: run.bundle_id for run in self.runs}
        self._machine_ids = {run.machine_id for run in self.runs}
        self._sources = {run.source for run in self.runs} - {None}

    def added_machine_id(self, identifier: str) -> str:
        """Added runs of a reference machine's hardware are a machine of their own."""
        if identifier not in self._machine_ids:
            return identifier
        return hashlib.sha256(f"added {identifier}".encode()).hexdigest()[:16]

    def mark(self, run: dict[str, Any]) -> dict[str, Any]:
        """A run's row of the index, as reference data or as kept apart from it."""
        if self.bundle_ids.get(run["run_id"]) == run["bundle_id"]:
            return run | {"is_reference": True}
        source = run["source"]
        return run | {
            "is_reference": False,
            "machine_id": self.added_machine_id(run["machine_id"]),
            "source": f"an added run that cites {source}" if source in self._sources else source,
        }
