"""Who may change a run through a shared app: whoever has the key that it was stored with."""

import hashlib
from collections.abc import Iterable

from benchsuite_registry.store.folder import Folder, mapping_bytes
from benchsuite_runner.files import write_atomically


def _hashed(key: str) -> str:
    return hashlib.sha256(key.encode(errors="replace")).hexdigest()


def runs_of(folder: Folder, key: str) -> set[str]:
    hashed = _hashed(key)
    return {run for run, owner in folder.read_mapping(folder.owners).items() if owner == hashed}


def record_owner(folder: Folder, key: str, run_ids: Iterable[str]) -> None:
    """The caller holds the registry's lock. A run keeps its first owner."""
    owners = folder.read_mapping(folder.owners)
    if new := dict.fromkeys(set(run_ids) - owners.keys(), _hashed(key)):
        write_atomically(folder.owners, mapping_bytes(owners | new))
