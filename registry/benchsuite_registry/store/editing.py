"""Changes to single runs: remove, restore and relabel."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from benchsuite_registry.lookup import select
from benchsuite_registry.store.store import Store
from benchsuite_runner.errors import InputError
from benchsuite_runner.files import delete_file
from benchsuite_runner.options import check_label
from benchsuite_runner.schema.reading import read_bundle_file

_SHORTEST_PREFIX = 4
_LISTED = 20


def _find_run(store: Store, name: str) -> str:
    """Accepts only an id or a whole label, since a partial name could match the wrong run."""
    reader = store.reader()
    if any(candidate.run_id == name for candidate in reader.candidates(name)):
        return name
    runs = reader.runs(selection := select(reader, name))
    if len(runs) == 1 and (selection.run_id or runs[0].label == name):
        return runs[0].run_id
    listing = [f"\n  {run.run_id}  {run.started_at or ''}  {run.label or ''}" for run in runs]
    raise InputError(f"name one run by its id; {name!r} matches:" + "".join(listing[-_LISTED:]))


def remove(store: Store, names: Sequence[str]) -> dict[str, Path]:
    """Returns the new path of each run's bundle."""
    run_ids = dict.fromkeys(_find_run(store, name) for name in names)
    with store.writing() as transaction:
        return {run: transaction.remove(run) for run in run_ids if run in transaction.runs}


def restore(store: Store, names: Sequence[str]) -> list[str]:
    removed = store.folder.removed_runs()
    run_ids = list(dict.fromkeys(_find_removed(removed, name) for name in names))
    for run_id in run_ids:
        store.keep(read_bundle_file(removed[run_id]))
        delete_file(removed[run_id])
    return run_ids


def _find_removed(removed: Mapping[str, Path], name: str) -> str:
    if name in removed:
        return name
    found = [run for run in removed if len(name) >= _SHORTEST_PREFIX and run.startswith(name)]
    if len(found) == 1:
        return found[0]
    listing = "".join(f"\n  {run}" for run in (found or list(removed))[-_LISTED:])
    raise InputError(f"{name!r} must match one removed run. Removed runs:{listing or ' none'}")


def relabel(store: Store, name: str, label: str) -> str:
    check_label(label)
    run_id = _find_run(store, name)
    with store.writing() as transaction:
        if run_id not in transaction.runs:
            raise InputError(f"run {run_id} was just removed by another process")
        transaction.relabel(run_id, label)
    return run_id
