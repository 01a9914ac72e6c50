"""Finds what a typed name means: a bundle file, some runs of a machine, or a model of GPU."""

import os
from dataclasses import replace
from functools import lru_cache

from benchsuite_registry.analysis.compare.naming import Selection, resolve, unknown_name
from benchsuite_registry.analysis.compare.sides import Side, card_side, make_side, split_side
from benchsuite_registry.analysis.results.records import Machine, machine_of, timings_of
from benchsuite_registry.analysis.scale.figures import DeviceResults, device_results, spec_of
from benchsuite_registry.catalogue.names import gpus_named
from benchsuite_registry.catalogue.spec import GpuSpec
from benchsuite_registry.store.queries import Reader
from benchsuite_registry.store.sources import items_at, only_item
from benchsuite_runner.errors import InputError
from benchsuite_runner.options import RunOptions
from benchsuite_runner.schema.bundle import Bundle
from benchsuite_runner.schema.reading import read_bundle

_MAX_NAME_LENGTH = 4096


# A reader never changes, and each write creates a new one, so these never go stale.
@lru_cache(1)
def machines_by_id(reader: Reader) -> dict[str, Machine]:
    return {machine.machine_id: machine for machine in reader.machines()}


@lru_cache(1)
def reference_results(reader: Reader) -> list[DeviceResults]:
    found = device_results(reader.reference_timings(), machines_by_id(reader))
    return sorted(
        found, key=lambda each: (each.setup_sd, -len(each.timings), len(each.title), str(each.key))
    )


def find(reader: Reader, name: str) -> Selection | GpuSpec:
    """The user's runs come first, with the first release's reference data. So neither the
    catalogue nor newer reference data changes what a name means.
    """
    if not name.strip() or len(name) > _MAX_NAME_LENGTH:
        raise InputError("name a machine by its label, its model or its id")
    name = name.encode(errors="replace").decode()
    candidates = reader.candidates(name)
    found = (
        resolve(name, [c for c in candidates if not c.is_newer_reference], short_ids=False)
        or card_named(reader, name)
        or resolve(name, candidates, short_ids=True)
    )
    if found is None:
        raise unknown_name(name, reader.machines())
    return found


def card_named(reader: Reader, name: str) -> GpuSpec | None:
    """Of the versions that fit the name, the one with the most figures."""

    def figures(card: GpuSpec) -> int:
        return sum(len(each.timings) for each in _results_of(reader, card))

    return max(gpus_named(name), key=figures, default=None)


def select(reader: Reader, name: str) -> Selection:
    """For the commands that need stored runs."""
    found = find(reader, name)
    if isinstance(found, Selection):
        return found
    results = sorted(_results_of(reader, found), key=lambda e: e.machine.origin != "measured")
    if not results:
        raise InputError(f"no run of the {found.name} is stored; `benchsuite compare` estimates it")
    return Selection(results[0].machine.machine_id)


def bundle_in_file(reader: Reader, name: str) -> Bundle | None:
    """None where no such file exists, and the name is a label or does not look like a file's."""
    looks_like_one = name.lower().endswith((".json", ".gz", ".zip"))
    if not (os.path.isfile(name) or (looks_like_one and not reader.has_label(name))):
        return None
    try:
        return read_bundle(only_item(items_at([name]))).bundle
    except InputError as error:
        raise InputError(f"{name}: {error}") from None


def side_of(
    reader: Reader, text: str, *, files: bool = False, options: RunOptions | None = None
) -> Side:
    """`files` lets the name be a bundle file's, which only a local user may ask for.

    `options` narrow the side to a workload, framework, batch size or device.
    """
    is_whole = (files and os.path.isfile(text)) or ("@" in text and reader.has_label(text))
    name, asked = (text, {}) if is_whole else split_side(text)
    if files and (bundle := bundle_in_file(reader, name)):
        machine, timings, caveats = machine_of(bundle), timings_of(bundle), bundle.caveats
    else:
        found = find(reader, name)
        if isinstance(found, GpuSpec):
            results = _results_of(reader, found)
            if not any(each.machine.origin == "measured" for each in results):
                tables = [each for each in results if each.is_public_table]
                machines = [each.machine for each in tables]
                caveats = [c for m in machines for c in _caveats(reader, Selection(m.machine_id))]
                timings = [timing for each in tables for timing in each.timings]
                return card_side(text, found, machines, timings, asked, caveats)
            found = select(reader, name)
        labels = {run.label for run in reader.runs(found)}
        machine = reader.machine(found.machine_id)
        machine = machine._replace(label=labels.pop() if len(labels) == 1 else None)
        timings = reader.timings(found)
        caveats = [*_other_meaning(reader, name, machine), *_caveats(reader, found)]
    if options and timings:
        if not any(map(options.selects, timings)):
            raise InputError(f"{text} has no result with {' '.join(options.arguments()[1:])}")
        # The limit probes of that device stay, since they explain the other results.
        devices = replace(options, workloads=(), batch_sizes=())
        timings = [t for t in timings if (devices if t.rate else options).selects(t)]
    return make_side(text, machine, timings, asked, caveats)


def _results_of(reader: Reader, card: GpuSpec) -> list[DeviceResults]:
    return [each for each in reference_results(reader) if each.spec == card]


def _caveats(reader: Reader, selection: Selection) -> list[str]:
    return list(dict.fromkeys(caveat for run in reader.runs(selection) for caveat in run.caveats))


def _other_meaning(reader: Reader, name: str, machine: Machine) -> list[str]:
    """Where the name is also that of a card which this machine is not, such as one T4."""
    cards = gpus_named(name) if machine.gpu_models else []
    if not cards or spec_of(machine) in cards or not (card := card_named(reader, name)):
        return []
    return [f"{name!r} means this machine. For one {card.name}, write '1x {name}'."]
