"""The scale in words, the same in a terminal, a page and a post."""

from collections.abc import Iterable

from benchsuite_registry.analysis import formatting
from benchsuite_registry.analysis.scale.ranking import Ranking
from benchsuite_registry.analysis.scale.scale import REFERENCE_GPU, Place

_BASES = {
    "measured": "from benchsuite's own runs.",
    "reported": "from other people's timings of the same jobs as the reference.",
    "linked": "from timings of other jobs, joined to the reference through other machines.",
    "specifications": "estimated, with no timing of this device.",
}


def heading(ranking: Ranking) -> str:
    what = (
        f"Speed on {formatting.job_name(ranking.job)}" if ranking.job else "Training speed in fp32"
    )
    return f"{what}, where a {REFERENCE_GPU} has 1."


def basis_notes(places: Iterable[Place]) -> list[str]:
    used = {place.basis for place in places}
    return [f"{basis}: {meaning}" for basis, meaning in _BASES.items() if basis in used]


def own_place(ranking: Ranking, place: Place) -> str:
    device = "CPU" if place.device == "cpu" else "GPU"
    device = f"set of {place.device_count} GPUs" if place.device_count > 1 else device
    return (
        f"This machine's {device} is number {ranking.number_of(place)} of {len(ranking.places)}, "
        f"with about {formatting.rough(place.speed)}× the speed of a "
        f"{REFERENCE_GPU} ({formatting.speed_range(place.low, place.high)})."
    )
