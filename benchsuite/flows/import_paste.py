"""Stores a paste, keeping what an earlier import of it was given."""

from dataclasses import replace

from benchsuite_registry.importers.assign_workload import Overrides, assign_workloads
from benchsuite_registry.importers.parse import Paste
from benchsuite_registry.importers.to_bundle import bundles_of
from benchsuite_registry.store.importing import earlier_import, store_imported
from benchsuite_registry.store.store import Store
from benchsuite_registry.store.transaction import Receipt


def import_paste(
    paste: Paste, overrides: Overrides, label: str | None, store: Store | None
) -> list[Receipt]:
    """With no store, it only assigns the workloads."""
    earlier, earlier_label = earlier_import(store, paste) if store else (Overrides(), None)
    if earlier.workload and not overrides.workload:
        overrides = replace(earlier, **{k: v for k, v in vars(overrides).items() if v})
        paste.warnings.append(
            f"the earlier import's workload, {earlier.workload}, is kept; --workload changes it"
        )
    assign_workloads(paste, overrides)
    if store is None:
        return []
    bundles = bundles_of(paste, earlier_label if label is None else label or None)
    return store_imported(store, bundles, relabels=bool(label))
