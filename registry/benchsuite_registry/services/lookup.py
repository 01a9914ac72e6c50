"""Finds what a typed name means: a bundle file, a device of the catalogue, or stored runs.

Every command and page resolves names here. A device's name is looked up in the catalogue alone, so
nothing that is added to a registry changes its meaning.
"""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from benchsuite_registry.analysis.compare.naming import (
    Selection,
    listing,
    resolve,
    resolve_label,
)
from benchsuite_registry.analysis.compare.sides import Side, make_side, model_side, split_side
from benchsuite_registry.analysis.results.hardware import hardware_of, has_device
from benchsuite_registry.analysis.results.pooling import grouped
from benchsuite_registry.analysis.results.records import Machine, Timing, machine_of, timings_of
from benchsuite_registry.catalogue.devices import device_named, nearest_names
from benchsuite_registry.catalogue.spec import NamedDevice
from benchsuite_registry.store.queries import Reader
from benchsuite_runner.errors import InputError
from benchsuite_runner.options import RunOptions

if TYPE_CHECKING:
    from benchsuite_runner.schema.bundle import Bundle

_MAX_NAME_LENGTH = 4096
_MAX_DEVICE_NAME_LENGTH = 200


# A reader never changes, and each write creates a new one, so this never goes stale.
@lru_cache(1)
def machines_by_id(reader: Reader) -> dict[str, Machine]:
    return {machine.machine_id: machine for machine in reader.machines()}


def find(reader: Reader, name: str) -> Selection | NamedDevice:
    """A device of the catalogue, or else runs by their label, id or part of their name."""
    name = _checked(name)
    if len(name) <= _MAX_DEVICE_NAME_LENGTH and (device := device_named(name)):
        return device
    if found := resolve(name, reader.candidates(name)):
        return found
    first, second, third = map(repr, nearest_names(name, reader.labels()))
    raise InputError(
        f"no device or machine is called {name[:_MAX_DEVICE_NAME_LENGTH]!r}; "
        f"the nearest names are {first}, {second} and {third}"
    )


def select(reader: Reader, name: str) -> Selection:
    """For the commands that work on stored runs, where a whole label comes before a device."""
    candidates = reader.candidates(_checked(name))
    found = (resolve_label(name, candidates) if _is_device(name) else None) or find(reader, name)
    if isinstance(found, Selection):
        return found
    if machines := _reference_machines(reader, found):
        return Selection(machines[0].machine_id)
    added = listing(candidate for candidate in candidates if not candidate.is_reference)
    remedy = f"name a stored machine by its label or id:{added}" if added else None
    raise InputError(
        f"{name!r} means the catalogue's {found.title}, which has no run; "
        + (remedy or "`benchsuite compare` estimates it")
    )


def bundle_in_file(reader: Reader, name: str) -> Bundle | None:
    """None where no such file exists, and the name is a label or does not look like a file's."""
    looks_like_one = name.lower().endswith((".json", ".gz", ".zip"))
    if not (os.path.isfile(name) or (looks_like_one and not reader.has_label(name))):
        return None
    from benchsuite_registry.store.sources import items_at, only_item
    from benchsuite_runner.schema.reading import read_bundle

    try:
        return read_bundle(only_item(items_at([name]))).bundle
    except InputError as error:
        raise InputError(f"{name}: {error}") from None


def sides_of(
    reader: Reader, names: Sequence[str], *, files: bool = False, options: RunOptions | None = None
) -> tuple[list[Side], list[str]]:
    """The sides that exist, and what is wrong with each other name."""
    sides, problems = [], []
    for name in names:
        try:
            sides.append(side_of(reader, name, files=files, options=options))
        except InputError as error:
            problems.append(str(error))
    return sides, problems


def side_of(
    reader: Reader, text: str, *, files: bool = False, options: RunOptions | None = None
) -> Side:
    """`files` lets the name be a bundle file's, which only a local user may ask for.

    `options` narrow the side to a workload, framework, batch size or device.
    """
    is_label = "@" in text and reader.has_label(text) and not _is_device(text.rpartition("@")[0])
    is_whole = is_label or (files and os.path.isfile(text))
    name, asked = (text, {}) if is_whole else split_side(text)
    if files and (bundle := bundle_in_file(reader, name)):
        machine, timings, caveats = machine_of(bundle), timings_of(bundle), bundle.caveats
    else:
        found = find(reader, name)
        if isinstance(found, NamedDevice):
            if asked.get("device", found.device) == found.device:
                side = model_side(text, found, asked, _parts(reader, found, asked, options))
                return replace(side, notes=[*_label_note(reader, name, found), *side.notes])
            found = _machine_around(reader, found, asked["device"])
        runs = reader.runs(found)
        labels = {run.label for run in runs}
        machine = reader.machine(found.machine_id)
        machine = machine._replace(label=labels.pop() if len(labels) == 1 else None)
        timings = reader.timings(found)
        caveats = list(dict.fromkeys(caveat for run in runs for caveat in run.caveats))
    if options and timings and not any(map(options.selects, timings)):
        raise InputError(f"{text} has no result with {' '.join(options.arguments()[1:])}")
    return make_side(text, machine, _chosen(timings, options), asked, caveats)


def _checked(name: str) -> str:
    if not name.strip() or len(name) > _MAX_NAME_LENGTH:
        raise InputError("name a device by its model, or a machine by its label or id")
    return name.encode(errors="replace").decode()


def _is_device(name: str) -> bool:
    try:
        return len(name) <= _MAX_DEVICE_NAME_LENGTH and device_named(name) is not None
    except InputError:
        # It is one, with a size or a count that does not exist.
        return True


def _chosen(timings: Sequence[Timing], options: RunOptions | None) -> Sequence[Timing]:
    if options is None:
        return timings
    # The limit probes of that device stay, since they explain the other results.
    devices = replace(options, workloads=(), batch_sizes=())
    return [timing for timing in timings if (devices if timing.rate else options).selects(timing)]


def _reference_machines(reader: Reader, device: NamedDevice) -> list[Machine]:
    """Those that have the device: measured ones first, then those that say most of themselves."""
    found = [
        machine
        for machine in reader.reference_machines()
        if has_device(machine, device.spec)
        if device.device == "cpu" or len(machine.gpu_models or ()) >= device.count
    ]
    return sorted(
        found,
        key=lambda machine: (
            device.device != "cpu" and len(machine.gpu_models or ()) != device.count,
            machine.origin != "measured",
            not machine.cpu_model,
            -machine.results,
        ),
    )


def _parts(
    reader: Reader, device: NamedDevice, asked: dict[str, Any], options: RunOptions | None
) -> list[Side]:
    """Each reference machine's results on that device."""
    parts = []
    for machine in _reference_machines(reader, device):
        selection = Selection(machine.machine_id)
        timings = [t for t in _chosen(reader.timings(selection), options) if t.device]
        caveats = [caveat for run in reader.runs(selection) for caveat in run.caveats]
        for same in grouped(timings, lambda t: (t.device, t.device_count, t.gpu_model)):
            used, _ = hardware_of(machine, same[0].device, same)
            if used and (used.spec, used.count) == (device.spec, device.count):
                # One that lacks what was asked for is no part.
                with contextlib.suppress(InputError):
                    parts.append(make_side(device.title, machine, same, asked, caveats))
    return parts


def _machine_around(reader: Reader, device: NamedDevice, other: str) -> Selection:
    """For `gtx 1650@device=cpu`: a reference machine with that GPU, which also ran on its CPU."""
    for machine in _reference_machines(reader, device):
        selection = Selection(machine.machine_id)
        if any(timing.device == other for timing in reader.timings(selection)):
            return selection
    raise InputError(
        f"{device.title} has no results with device={other}; name that device by its model, "
        "or your machine by its label"
    )


def _label_note(reader: Reader, name: str, device: NamedDevice) -> Iterator[str]:
    """Where added runs have the device's name as their label."""
    with contextlib.suppress(InputError):
        if own := resolve_label(name, reader.candidates(_checked(name))):
            yield (
                f"{name!r} means any {device.title}. For the machine with that label, write "
                f"{own.machine_id[:12]}, or give it another with `benchsuite label`."
            )
