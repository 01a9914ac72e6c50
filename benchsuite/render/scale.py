"""The scale as text: all of it, and a run's part of it."""

from collections.abc import Iterator, Sequence

from benchsuite.render.terminal import paragraph, table
from benchsuite_registry.analysis import formatting
from benchsuite_registry.analysis.scale.ranking import Ranking
from benchsuite_registry.analysis.scale.scale import Place
from benchsuite_registry.reports import scale_text

_NEIGHBOURS = 2


def ranking_lines(whole: Ranking, shown: Sequence[Place]) -> Iterator[str]:
    yield from paragraph(scale_text.heading(whole))
    yield ""
    yield from _table(whole, shown)
    yield ""
    for note in scale_text.basis_notes(shown):
        yield from paragraph(note, "- ")


def run_place_lines(ranking: Ranking) -> Iterator[str]:
    places = ranking.places
    own = [number for number, place in enumerate(places) if place.machine_id in ranking.own]
    near = [p for n, p in enumerate(places) if any(abs(n - mine) <= _NEIGHBOURS for mine in own)]
    yield ""
    yield from paragraph(f"{scale_text.heading(ranking)} `benchsuite rank` lists them all.")
    yield from _table(ranking, near)
    yield ""
    for number in own:
        yield from paragraph(scale_text.own_place(ranking, places[number]))


def _table(whole: Ranking, shown: Sequence[Place]) -> list[str]:
    headers = ["#", "Machine", "Speed", "90% interval", *(["A step"] if whole.job else []), "Basis"]
    rows = [
        (
            whole.number_of(place),
            f">> {place.title}" if place.machine_id in whole.own else place.title,
            formatting.rough(place.speed),
            formatting.speed_range(place.low, place.high),
            *([formatting.duration(place.step_seconds)] if whole.job else []),
            place.basis,
        )
        for place in shown
    ]
    return table(headers, rows, ["#", *headers[2:]], wrap=True)
