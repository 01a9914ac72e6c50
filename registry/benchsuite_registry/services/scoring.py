"""Reads a registry, and gives its machines, a side or a run their speed scores."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, lru_cache
from typing import TYPE_CHECKING

from benchsuite_registry.analysis.compare.naming import Selection, normalize
from benchsuite_registry.analysis.compare.naming import _has_whole_words as has_whole_words
from benchsuite_registry.analysis.compare.sides import Side
from benchsuite_registry.analysis.results.records import Machine, Timing, machine_of, timings_of
from benchsuite_registry.analysis.scale import machines as stored
from benchsuite_registry.analysis.scale.calibration import shipped_calibration
from benchsuite_registry.analysis.scale.device import DeviceModel, device_of_named, usual_device
from benchsuite_registry.analysis.scale.jobs import scored_workloads
from benchsuite_registry.analysis.scale.own_results import DeviceKey, figures_of, fitted
from benchsuite_registry.analysis.scale.ranking import (
    LEFT_OUT_REASONS,
    LeftOut,
    Ranking,
    RowKey,
    counts_on_job,
    in_order,
    job_named,
    scores_on,
)
from benchsuite_registry.analysis.scale.score import PRECISIONS, Shortfall, SpeedScore, speed_scores
from benchsuite_registry.analysis.scale.step_time import Z
from benchsuite_registry.catalogue import devices as catalogue
from benchsuite_registry.catalogue.cpus import all_cpus
from benchsuite_registry.catalogue.gpus import all_gpus
from benchsuite_registry.catalogue.spec import NamedDevice
from benchsuite_registry.services.lookup import machines_by_id
from benchsuite_registry.store.queries import Reader
from benchsuite_registry.store.speed_figures import stored_figures
from benchsuite_runner.errors import InputError
from benchsuite_runner.options import choose
from benchsuite_runner.schema.series import Job

if TYPE_CHECKING:
    from benchsuite_runner.schema.bundle import Bundle

_MOST_FOUND_MODELS = 40
_LONGEST_SEARCH = 200
# Up to this many added machines are all shown without `--all`.
_FEW_MACHINES = 10


@cache
def common_devices() -> list[DeviceModel]:
    named = filter(None, [*catalogue.common_devices(), catalogue.device_named("kaggle")])
    return [device_of_named(replace(each, service=None)) for each in named]


@cache
def published_devices() -> list[DeviceModel]:
    """The models of device that the fit has timings of."""
    gpus, cpus = all_gpus(), all_cpus()
    specs = (gpus.get(name) or cpus.get(name) for name in shipped_calibration().evidence)
    return [device_of_named(NamedDevice(spec)) for spec in specs if spec]


# A reader never changes, and each write creates a new one, so these never go stale.
@lru_cache(1)
def _machine_devices(reader: Reader) -> list[DeviceModel]:
    figures = stored_figures(reader, scored_workloads())
    return list(stored.devices_of_machines(machines_by_id(reader), figures, reader.left_out()))


def stored_devices(reader: Reader) -> list[DeviceModel]:
    """Every device that has timings: the registry's machines, and the published ones."""
    return [*_machine_devices(reader), *published_devices()]


def _all_devices(reader: Reader) -> list[DeviceModel]:
    models = {device.machine_id: device for device in (*common_devices(), *published_devices())}
    return [*_machine_devices(reader), *models.values()]


@lru_cache(4)
def _ranking(reader: Reader, job: Job | None, precision: str) -> Ranking:
    machines = machines_by_id(reader)
    left_out = [LeftOut(key, machines[key].title, why) for key, why in reader.left_out().items()]
    scores = scores_on(_all_devices(reader), precision, job, _timed(reader, job, precision))
    return Ranking(*in_order(scores), frozenset(), precision, job, sorted(left_out))


def ranking_of(
    reader: Reader,
    host_id: str | None = None,
    workload: str | None = None,
    precision: str = "fp32",
) -> Ranking:
    job = None if workload is None else job_named(workload)
    found = _ranking(reader, job, choose("precision", precision, PRECISIONS))
    return replace(found, own=frozenset(reader.machines_of_host(host_id)))


def _timed(reader: Reader, job: Job | None, precision: str) -> dict[RowKey, Timing]:
    """Each row's fastest timing of the job."""
    machines, found = machines_by_id(reader), {}
    usable = [t for t in reader.job_timings(job) if counts_on_job(t, precision)] if job else []
    for t in sorted(usable, key=lambda timing: -timing.estimate.log_mean):
        machine = machines[t.machine_id]
        spec = stored.spec_of_device(machine, DeviceKey(t.machine_id, t.device or "", t.gpu_model))
        is_merged = spec and stored.is_in_its_model(machine, spec)
        row = NamedDevice(spec, t.device_count).machine_id if spec and is_merged else t.machine_id
        found[row, t.device, t.device_count] = t
    return found


def usual_rows(reader: Reader, ranking: Ranking) -> list[SpeedScore]:
    """The best-known devices, the rows around this computer, and any few added machines."""
    added = [key for key, machine in machines_by_id(reader).items() if not machine.is_reference]
    common = [device.machine_id for device in catalogue.best_known_devices()]
    return ranking.around_own(frozenset(common + (added if len(added) <= _FEW_MACHINES else [])))


def search(reader: Reader, ranking: Ranking, text: str) -> Ranking:
    """The rows and the catalogue's other devices that the text names, with commas between."""
    names = [name for name in text[:_LONGEST_SEARCH].split(",") if normalize(name)]
    meanings = [catalogue.device_named(name) for name in names]
    named = [replace(each, service=None) for each in meanings if each]
    # A device's name is looked for as whole words, so that m3 does not find the M395X.
    keys = {normalize(name): bool(each) for name, each in zip(names, meanings, strict=True)}

    def matches(title: str) -> bool:
        plain = normalize(title)
        return any(
            key in plain and (not is_device or has_whole_words(title, key))
            for key, is_device in keys.items()
        )

    ids = {each.machine_id for each in named}
    rows = (*ranking.scores, *ranking.unknown)
    found = [s for s in rows if s.device.machine_id in ids or matches(s.device.title)]
    specs = sorted(
        (s for s in catalogue.all_specs() if matches(s.name)), key=lambda s: -(s.year or 0)
    )
    more = {each.machine_id: each for each in (*named, *map(NamedDevice, specs))}
    listed = {score.device.machine_id for score in found}
    others = [each for key, each in more.items() if key not in listed][:_MOST_FOUND_MODELS]
    timed = _timed(reader, ranking.job, ranking.precision)
    found += scores_on(list(map(device_of_named, others)), ranking.precision, ranking.job, timed)
    scores, unknown = in_order(found)
    left_out = [each for each in ranking.left_out if matches(each.title)]
    return replace(ranking, scores=scores, unknown=unknown, left_out=left_out)


def nothing_found(text: str) -> InputError:
    nearest = ", ".join(catalogue.nearest_names(text[:_LONGEST_SEARCH]))
    return InputError(f"no machine or device has {text!r} in its name; the nearest are {nearest}")


def device_of_side(reader: Reader, side: Side) -> DeviceModel | None:
    """The side's row of the ranking, unless it names settings or runs of its own."""
    machine, hardware = side.machine, side.hardware
    count = max((t.device_count for t in side.timings), default=hardware.count if hardware else 1)
    is_usual = side.asked.get("variant", "stock") == "stock"
    is_usual &= not side.asked.keys() & {"threads", "framework", "device_index"}
    if side.is_model and hardware:
        return device_of_named(hardware) if is_usual else _with_settings(reader, hardware, side)
    if is_usual and hardware and stored.is_in_its_model(machine, hardware.spec):
        return replace(device_of_named(NamedDevice(hardware.spec, count)), title=side.title)
    if count > 1 and not is_usual:
        # The side has none of the results on one card, from which several are estimated.
        rows = (d for d in _machine_devices(reader) if d.machine_id == machine.machine_id)
        if row := next((device for device in rows if device.count == count), None):
            return row
    timings = side.evidence if is_usual else side.timings
    figures = figures_of(timings, machine, as_given=not is_usual)
    found = stored.fitted_devices({machine.machine_id: machine}, figures)
    key = stored.main_device_key(machine)
    used = {timing.gpu_model for timing in side.timings}
    key = key._replace(device=side.settings["device"] or key.device)
    key = key._replace(gpu_model=next(iter(used), key.gpu_model))
    same = [device for each, device in found.items() if each.device == key.device]
    one = found.get(key) or next(iter(same), None)
    # Where the machine was only busy, its hardware still says something.
    if one is None and not any(timing.why_unranked == "implausible" for timing in timings):
        one = stored.unmeasured_device(machine, key)
    return stored.all_cards(machine, one, count) if one and count > 1 else one


def _with_settings(reader: Reader, hardware: NamedDevice, side: Side) -> DeviceModel:
    """A model of device, changed by what the side's settings changed on its reference machine."""
    usual, machine = device_of_named(hardware), side.machine
    stock = figures_of(reader.timings(Selection(machine.machine_id)), machine)
    before, after = (
        next(filter(None, fitted([usual] * len(figures.devices), figures)), None)
        for figures in (stock, figures_of(side.timings, machine, as_given=True))
    )
    if not (before and after):
        return usual
    return replace(usual, log_costs=usual.log_costs + after[0] - before[0])


def devices_of_run(bundle: Bundle) -> list[DeviceModel]:
    """The devices that this run alone scores."""
    machine = machine_of(bundle)
    return list(_fitted(machine, timings_of(bundle)).values())


def _fitted(machine: Machine, timings: Sequence[Timing]) -> Mapping[DeviceKey, DeviceModel]:
    return stored.fitted_devices({machine.machine_id: machine}, figures_of(timings, machine))


def ranking_with_run(reader: Reader, bundle: Bundle) -> Ranking | None:
    """The ranking with this run's machine as the own one. None if the run has no job that counts.

    A stored run is pooled with its machine's others, as in `rank`. Any other stands in for them.
    """
    machine = machine_of(bundle)._replace(machine_id=reader.machine_id_of(bundle))
    timings, own = timings_of(bundle), frozenset([machine.machine_id])
    reasons = [why for why in LEFT_OUT_REASONS if any(t.why_unranked == why for t in timings)]
    left_out = [LeftOut(machine.machine_id, machine.title, why) for why in reasons[:1]]
    devices = list(_fitted(machine, timings).values())
    if not (devices or left_out):
        return None
    whole = ranking_of(reader)
    scores = [*whole.scores, *whole.unknown]
    is_stored = reader.runs(Selection(machine.machine_id, run_id=bundle.run_id))
    if devices and not (is_stored and any(s.device.machine_id in own for s in scores)):
        scores = [s for s in scores if s.device.machine_id not in own] + speed_scores(devices)
    return Ranking(*in_order(scores), own, left_out=left_out)


def shortfalls_of(bundle: Bundle) -> Iterator[Shortfall]:
    """Each GPU of the run against a usual machine with that card."""
    for device in devices_of_run(bundle):
        if device.spec and device.device != "cpu":
            own, usual = speed_scores([device, usual_device(device.spec, device.device)])
            factor, margin = usual.speed / own.speed, Z * math.hypot(own.log_sd, usual.log_sd)
            yield Shortfall(device.spec.name, factor, factor * math.exp(-margin))
