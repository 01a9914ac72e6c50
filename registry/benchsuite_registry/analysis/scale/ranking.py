"""Every known device in order of speed: on the whole scale, or on one workload."""

import bisect
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from benchsuite_registry.analysis.results.pooling import grouped
from benchsuite_registry.analysis.results.records import Machine
from benchsuite_registry.analysis.scale.figures import (
    FIGURE_SD,
    MEASURED_HOST_SD,
    DeviceResults,
    ScaleJob,
    spec_of,
    tensor_gain,
)
from benchsuite_registry.analysis.scale.fit import TF32_COST, Terms, combined
from benchsuite_registry.analysis.scale.scale import REFERENCE_GPU, Place, PlaceBasis, Scale, Z
from benchsuite_registry.analysis.scale.step_model import step_time
from benchsuite_registry.catalogue.gpus import all_gpus
from benchsuite_registry.catalogue.spec import GpuSpec
from benchsuite_runner.schema.series import Job


@dataclass(frozen=True)
class Ranking:
    """Fastest first. `own` are the ids of this computer's machines."""

    places: Sequence[Place]
    own: frozenset[str] = frozenset()
    job: Job | None = None

    def number_of(self, place: Place) -> int:
        """Also for a place that is not among these."""
        return 1 + bisect.bisect_left(self.places, -place.speed, key=lambda other: -other.speed)

    def to_json(self) -> dict[str, Any]:
        return {
            "reference": REFERENCE_GPU,
            "job": self.job and self.job._asdict(),
            "machines": [
                place.to_json() | {"is_own": place.machine_id in self.own} for place in self.places
            ],
        }


def fastest_first(places: Iterable[Place]) -> list[Place]:
    return sorted(places, key=lambda place: (-place.speed, place.title))


def all_places(
    scale: Scale,
    results: Sequence[DeviceResults],
    machines: Mapping[str, Machine],
    cards: Iterable[GpuSpec],
) -> list[Place]:
    """A model of GPU has one place for all the public tables. `cards` are added to those."""
    found = [(each, scale.place_of(each)) for each in results]
    placed = [(each, place) for each, place in found if place]
    unplaced = [each for each, place in found if place is None and each.spec is None]
    places = [place for _, place in placed]
    places += filter(None, (scale.place_through(each, placed) for each in unplaced))
    with_gpu_place = {place.machine_id for place in places if place.device != "cpu"}
    with_gpu_place |= {each.machine.machine_id for each, _ in placed if each.is_public_table}
    for machine in machines.values():
        if machine.machine_id not in with_gpu_place and (spec := spec_of(machine)):
            places.append(scale.place_by_card(machine, spec))
    places += map(scale.place_of_card, cards)
    unique = grouped(places, lambda p: (p.machine_id, p.title, p.device, p.device_count))
    return fastest_first(same[0] for same in unique)


def on_one_job(
    scale: Scale, places: Sequence[Place], results: Sequence[DeviceResults], job: Job
) -> list[Place]:
    """A device that ran the job has its own time. The others' include the job's fixed cost."""
    timed = {
        (each.machine.machine_id, each.title): timing
        for each in results
        for timing in each.timings
        if timing.job == job and timing.measure == "step" and timing.precision != "tf32"
    }
    reference = _estimate(scale, scale.place_of_card(all_gpus()[REFERENCE_GPU]), job)[0]
    found = []
    for place in places:
        seconds, log_sd = _estimate(scale, place, job)
        basis: PlaceBasis = place.basis if place.basis == "specifications" else "linked"
        if timing := timed.get((place.machine_id, place.title)):
            seconds, margin = timing.estimate.value, timing.estimate_across_runs.log_margin(0.9)
            log_sd = FIGURE_SD if margin is None else margin / Z
            basis = "measured" if timing.is_measured else "reported"
        speed = reference / seconds
        found.append(replace(place, speed=speed, log_sd=log_sd, basis=basis, step_seconds=seconds))
    return fastest_first(found)


def _estimate(scale: Scale, place: Place, job: Job) -> tuple[float, float]:
    """The seconds of a step as the suite runs it, and the deviation of their logarithm."""
    known, fit, speed = ScaleJob(job.workload, job.framework), scale.fit, place.log_speed
    work: Terms = {("work", known): 1.0, TF32_COST: tensor_gain(place.spec)}
    fixed: Terms = {("fixed", known): 1.0}
    log_work = fit.value(work) + math.log(job.batch_size or 1) - speed.mean
    time, share = map(float, step_time(np.array(fit.value(fixed)), np.array(log_work)))
    variance = fit.variance(combined((share, work), (-share, speed.terms), (1 - share, fixed)))
    variance += share**2 * speed.own_variance + ((1 - share) * MEASURED_HOST_SD) ** 2
    return math.exp(time), math.sqrt(variance + FIGURE_SD**2)
