"""When one bundle may take the place of another of the same run."""

from typing import Any

from benchsuite_runner.schema.bundle import Bundle


def supersedes(new: Bundle, old: Bundle) -> bool:
    """Whether `new` is `old` resumed: the same run, with all that `old` holds and more."""
    header = {"cases", "complete", "benchsuite_version"}
    if new.origin != "measured" or new.model_dump(exclude=header) != old.model_dump(exclude=header):
        return False
    later, earlier = _evidence(new), _evidence(old)
    return later != earlier and all(
        later.get(identity, [])[: len(items)] == items for identity, items in earlier.items()
    )


def _evidence(bundle: Bundle) -> dict[tuple[Any, ...], list[Any]]:
    """Each case's rounds, then its failure. Later rounds can change which count as disturbed."""
    return {
        (*case.identity(), case.workload_digest): [
            *(one.model_dump(exclude={"disturbed"}) for one in case.rounds),
            *([case.status] if case.status != "ok" else []),
        ]
        for case in bundle.cases
    }
