"""Finds the devices that names mean for a prediction, with their prices."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from benchsuite_registry.analysis.predict.answer import NoAnswer, Targets
from benchsuite_registry.analysis.predict.target import Target
from benchsuite_registry.analysis.scale.device import DeviceModel, device_of_named
from benchsuite_registry.analysis.scale.public_tables import PUBLIC_TABLES
from benchsuite_registry.catalogue.devices import common_devices
from benchsuite_registry.services.lookup import side_of
from benchsuite_registry.services.scoring import device_of_side
from benchsuite_registry.store.queries import Reader
from benchsuite_runner.errors import InputError

ANY = "any"
MAX_DEVICES = 50
_ASSUMED_MEMORY = (
    "Shared memory is taken as the most that was sold; for less, write it as in 'm3 8gb'."
)
_UNKNOWN_MEMORY = "For whether it fits on a CPU, add its memory, as in 'n100 16gb'."


def target_named(reader: Reader, name: str, *, files: bool = False) -> Target:
    side = side_of(reader, name, files=files)
    if "precision" in side.asked:
        raise InputError(f"{name!r}: a precision is chosen for the job, not for a device")
    if not (device := device_of_side(reader, side)):
        raise InputError(
            f"{side.title} has no usable timing of the suite, and its hardware is not in the "
            "catalogue; `benchsuite run` there measures it"
        )
    notes = [*side.hardware.memory_notes] if side.is_model and side.hardware else []
    if side.hardware and side.hardware.memory_is_assumed:
        notes.append(_ASSUMED_MEMORY)
    if side.is_model and side.memory_gib is None and device.device == "cpu":
        notes.append(_UNKNOWN_MEMORY)
    variant = side.asked.get("variant", "stock")
    timings = [timing for timing in side.evidence if timing.variant == variant]
    device = replace(device, memory_gib=side.memory_gib or device.memory_gib)
    return Target(device, timings, side.notes, memory_notes=notes)


def targets_named(reader: Reader, names: Sequence[str], *, files: bool = False) -> Targets:
    """A name that cannot be answered cancels no other, unless none is left."""
    if len(names) > MAX_DEVICES:
        raise InputError(f"name at most {MAX_DEVICES} devices")
    named, no_answer = {}, []
    for name in (name for name in names if not _is_any(name)):
        try:
            named[name] = target_named(reader, name, files=files)
        except InputError as error:
            no_answer.append(NoAnswer(None, name, str(error)))
    listed = {_identity(target.device) for target in named.values()}
    common = (
        Target(device_of_named(each), memory_notes=[_ASSUMED_MEMORY] * each.memory_is_assumed)
        for each in (common_devices() if any(map(_is_any, names)) else ())
    )
    searched = [target for target in common if _identity(target.device) not in listed]
    if not (named or searched):
        raise InputError("\n".join(each.reason for each in no_answer) or "name a device")
    return Targets(list(named.values()), searched, no_answer)


def stored_targets(reader: Reader, here: Target) -> Targets:
    """This machine, and the registry's others: first those that users added."""
    machines = [machine for machine in reader.machines() if machine.source not in PUBLIC_TABLES]
    machines.sort(key=lambda machine: (machine.is_reference, -machine.runs))
    named, no_answer = [here], []
    for number, machine in enumerate(machines):
        try:
            if number >= MAX_DEVICES:
                raise InputError(f"only {MAX_DEVICES} machines are estimated; name it with --on")
            target = target_named(reader, machine.machine_id)
        except InputError as error:
            no_answer.append(NoAnswer(machine.machine_id, machine.title, str(error)))
            continue
        if _identity(target.device) not in {_identity(each.device) for each in named}:
            named.append(replace(target, notes=(), memory_notes=()))
    return Targets(named, (), no_answer, keeps_order=False)


def with_prices(
    reader: Reader, targets: Targets, rents: Mapping[str, float], purchases: Mapping[str, float]
) -> Targets:
    """Where the user named the devices, a price must be of one of them."""
    named, searched = list(targets.named), list(targets.searched)
    unanswered = {each.machine for each in targets.no_answer}
    for field, prices in (("price_per_hour", rents), ("purchase_price", purchases)):
        for name, price in prices.items():
            if not 0 <= price < 1e12:
                raise InputError(f"the price of {name!r} must be 0 or more, not {price}")
            if name in unanswered:
                continue
            priced = target_named(reader, name, files=True)
            wanted = _identity(priced.device)
            if all(_identity(target.device) != wanted for target in (*named, *searched)):
                if targets.keeps_order and not searched:
                    raise InputError(f"{name!r} has a price, but is not among the devices of --on")
                (searched or named).append(priced)
            named, searched = (
                [_priced(t, field, price) if _identity(t.device) == wanted else t for t in each]
                for each in (named, searched)
            )
    return replace(targets, named=named, searched=searched)


def _priced(target: Target, field: str, price: float) -> Target:
    if field == "purchase_price":
        return replace(target, purchase_price=price)
    return replace(target, price_per_hour=price)


def _is_any(name: str) -> bool:
    return name.strip().lower() == ANY


def _identity(device: DeviceModel) -> tuple[str, str, int]:
    return device.machine_id, device.device, device.count
