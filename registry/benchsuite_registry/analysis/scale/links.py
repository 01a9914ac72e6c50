"""The shortest chain of machines between two that share no job."""

from collections import deque
from collections.abc import Hashable, Sequence

from benchsuite_registry.analysis.scale.figures import DeviceResults

# What can join two machines: the jobs that they ran, and their model of card.
Links = frozenset[Hashable]


def links_of(results: DeviceResults) -> Links:
    jobs = {figure.job for figure in results.figures}
    return frozenset({*jobs, *([results.spec.name] if results.spec else [])})


def chain(
    start: Links, end: Links, known: Sequence[tuple[DeviceResults, Links]]
) -> list[DeviceResults] | None:
    """The machines in between. Those that come first in `known` are preferred."""
    waiting: deque[tuple[Links, list[DeviceResults]]] = deque([(start, [])])
    left = list(known)
    while waiting:
        links, path = waiting.popleft()
        if links & end:
            return path
        waiting.extend((more, [*path, each]) for each, more in left if more & links)
        left = [(each, more) for each, more in left if not more & links]
    return None
