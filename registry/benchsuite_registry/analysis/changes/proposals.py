"""Asks every change whether it applies."""

import importlib
import pkgutil
import warnings
from collections.abc import Mapping

from benchsuite_registry.analysis.changes import kinds
from benchsuite_registry.analysis.changes.proposal import Proposal
from benchsuite_registry.analysis.changes.situation import Situation
from benchsuite_registry.analysis.diagnosis.evidence import StepEvidence

# A smaller gain could not be told from noise.
_LEAST_SAVING = 0.02
_OVERLAP = 0.75


def propose(sources: Mapping[str, str], evidence: StepEvidence) -> list[Proposal]:
    """Most promising first. Of two that conflict, the second is for when the first fails."""
    situation = Situation(sources, evidence)
    names = (f"{kinds.__name__}.{each.name}" for each in pkgutil.iter_modules(kinds.__path__))
    found: list[Proposal] = []
    for name in names:
        try:
            found += importlib.import_module(name).propose(situation)
        except Exception as error:  # Unusual code must not cost the user the other changes.
            warnings.warn(f"{name} could not read the project: {error!r}", stacklevel=1)
    distinct: dict[frozenset[object], Proposal] = {}
    for each in sorted(found, key=lambda each: (-each.saves, each.code, each.site)):
        if each.rewrites and each.saves >= _LEAST_SAVING:
            distinct.setdefault(frozenset(each.rewrites), each)
    return _in_order(list(distinct.values()))


def _in_order(waiting: list[Proposal]) -> list[Proposal]:
    """One that would save the same time as an earlier one goes further back."""
    ordered: list[Proposal] = []
    already_saved: set[float] = set()

    def worth(each: Proposal) -> float:
        shared = len(each.samples & already_saved) / (len(each.samples) or 1)
        return each.saves * (1 - _OVERLAP * shared)

    while waiting:
        ordered.append(best := max(waiting, key=worth))
        waiting.remove(best)
        already_saved |= best.samples if best.kind == "preserving" else set()
    return ordered
