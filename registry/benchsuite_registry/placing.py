"""Reads a registry, and places its machines, a side or a run on the scale."""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache

from benchsuite_registry.analysis.compare.comparison import SideEstimate
from benchsuite_registry.analysis.compare.naming import normalize
from benchsuite_registry.analysis.compare.sides import Side
from benchsuite_registry.analysis.doctor.context import Shortfall
from benchsuite_registry.analysis.results.records import machine_of, timings_of
from benchsuite_registry.analysis.scale.figures import (
    DeviceResults,
    ScaleJob,
    device_results,
    spec_of,
)
from benchsuite_registry.analysis.scale.ranking import (
    Ranking,
    all_places,
    fastest_first,
    on_one_job,
)
from benchsuite_registry.analysis.scale.scale import Place, Scale, Z
from benchsuite_registry.analysis.scale.speeds import card_speed, own_speed
from benchsuite_registry.catalogue.gpus import COMMON_GPUS, all_gpus
from benchsuite_registry.catalogue.names import gpu_of
from benchsuite_registry.catalogue.spec import GpuSpec
from benchsuite_registry.lookup import card_named, machines_by_id, reference_results
from benchsuite_registry.store.queries import Reader
from benchsuite_runner.errors import InputError
from benchsuite_runner.schema.bundle import Bundle
from benchsuite_runner.schema.series import Job
from benchsuite_runner.suite.workloads import WORKLOADS

_MAX_FOUND_CARDS = 40


@lru_cache(1)
def scale_of(reader: Reader) -> Scale:
    return Scale(reference_results(reader))


@lru_cache(1)
def _all_results(reader: Reader) -> list[DeviceResults]:
    return device_results(reader.usual_timings(), machines_by_id(reader))


@lru_cache(1)
def _all_places(reader: Reader) -> list[Place]:
    common = filter(None, map(gpu_of, COMMON_GPUS))
    return all_places(scale_of(reader), _all_results(reader), machines_by_id(reader), common)


def ranking_of(reader: Reader, host_id: str | None = None, workload: str | None = None) -> Ranking:
    own = frozenset(reader.machines_of_host(host_id))
    return _ranking(reader, _all_places(reader), own, workload)


def search(reader: Reader, ranking: Ranking, text: str) -> Ranking:
    """The places whose names hold the text, and the catalogue's other cards whose names do."""
    wanted, named = normalize(text[:200]), card_named(reader, text[:200])

    def matches(title: str, card: GpuSpec | None) -> bool:
        return bool(named and card == named) or (bool(wanted) and wanted in normalize(title))

    found = [place for place in ranking.places if matches(place.title, place.spec)]
    listed = {place.title for place in found}
    cards = [c for c in all_gpus().values() if c.name not in listed and matches(c.name, c)]
    cards.sort(key=lambda card: (card != named, -card.year))
    more = list(map(scale_of(reader).place_of_card, cards[:_MAX_FOUND_CARDS]))
    more = list(_ranking(reader, more, ranking.own, ranking.job and ranking.job.workload).places)
    return Ranking(fastest_first([*found, *more]), ranking.own, ranking.job)


def _ranking(
    reader: Reader, places: Sequence[Place], own: frozenset[str], workload: str | None
) -> Ranking:
    if workload is None:
        return Ranking(places, own)
    scale, known = scale_of(reader), WORKLOADS.get(workload)
    job = known and Job(workload, known.headline or "torch", max(known.batch_sizes, default=None))
    if not (job and job.batch_size and ("work", ScaleJob(*job[:2])) in scale.fit.index):
        networks = ", ".join(name for name, each in WORKLOADS.items() if each.network)
        raise InputError(f"the scale has no workload {workload!r}; choose from {networks}")
    return Ranking(on_one_job(scale, places, _all_results(reader), job), own, job)


def estimates_of(reader: Reader, first: Side, others: Sequence[Side]) -> list[SideEstimate]:
    a = place_of_side(reader, first)
    return [
        SideEstimate(side, scale_of(reader).ratio(a, b))
        for side in others
        if a and (b := place_of_side(reader, side))
        # The scale is of devices, so it says nothing of two settings of one.
        if (a.machine_id, a.device, a.device_count) != (b.machine_id, b.device, b.device_count)
    ]


def place_of_side(reader: Reader, side: Side) -> Place | None:
    scale, machine = scale_of(reader), side.machine
    if side.card:
        return scale.place_of_card(side.card)
    if (side.asked.get("variant", "stock"), side.asked.get("precision", "fp32")) != (
        "stock",
        "fp32",
    ):
        return None
    found = device_results(side.timings, {machine.machine_id: machine})
    results = max(found, key=lambda each: len(each.timings), default=None)
    if results and (place := scale.place_of(results)):
        return place
    if side.settings["device"] != "cpu" and (spec := spec_of(machine)):
        return scale.place_by_card(machine, spec)
    if results is None:
        return None
    placed = ((each, scale.place_of(each)) for each in _all_results(reader))
    return scale.place_through(results, ((each, place) for each, place in placed if place))


def _results_of_run(bundle: Bundle) -> list[DeviceResults]:
    machine = machine_of(bundle)
    return device_results(timings_of(bundle), {machine.machine_id: machine})


def places_of_run(reader: Reader, bundle: Bundle) -> list[Place]:
    """Each device's place by this run alone, the fastest first."""
    return fastest_first(filter(None, map(scale_of(reader).place_of, _results_of_run(bundle))))


def ranking_with_run(reader: Reader, bundle: Bundle) -> Ranking | None:
    """This run stands in for its machine. None if it has no job that the scale knows."""
    if not (own := places_of_run(reader, bundle)):
        return None
    others = [place for place in _all_places(reader) if place.machine_id != own[0].machine_id]
    return Ranking(fastest_first([*own, *others]), frozenset([own[0].machine_id]))


def shortfalls_of(reader: Reader, bundle: Bundle) -> list[Shortfall]:
    return list(_shortfalls(scale_of(reader), bundle))


def _shortfalls(scale: Scale, bundle: Bundle) -> Iterator[Shortfall]:
    for results in _results_of_run(bundle):
        if results.spec and (own := own_speed(scale.fit, results, with_card=False)):
            usual = card_speed(scale.fit, results.spec)
            sd = math.sqrt(own.own_variance + usual.own_variance + results.setup_sd**2)
            gap = usual.mean - own.mean
            yield Shortfall(results.spec.name, math.exp(gap), math.exp(gap - Z * sd))
