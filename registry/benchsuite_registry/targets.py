"""Finds the device that a name means for a prediction, with all that is known of it."""

from benchsuite_registry.analysis.predict.counted import TargetDevice, has_evidence
from benchsuite_registry.analysis.scale.figures import spec_of
from benchsuite_registry.catalogue.names import gpu_of, memory_in_name
from benchsuite_registry.lookup import side_of
from benchsuite_registry.placing import place_of_side, scale_of
from benchsuite_registry.store.queries import Reader
from benchsuite_runner.errors import InputError


def target_named(reader: Reader, name: str, framework: str, *, files: bool = False) -> TargetDevice:
    """A prediction is for one device, so a machine with several cards is taken as one of them."""
    side = side_of(reader, name, files=files)
    machine, device, title = side.machine, side.settings["device"], side.machine.title
    cards = list(zip(machine.gpu_models or (), machine.gpu_memory_mib or (), strict=False))
    spec = side.card or (
        None if device == "cpu" else spec_of(machine, next(iter(side.timings), None))
    )
    timings, place = side.timings, place_of_side(reader, side)
    if device != "cpu" and not spec and len(cards) > 1 and (spec := gpu_of(*cards[0])):
        title, timings, place = f"one {spec.name}", [], scale_of(reader).place_of_card(spec)
    device = device or (spec.device if spec else "cpu")
    memory_gib = machine.memory_gib if device in ("cpu", "mps") else None
    if device not in ("cpu", "mps") and cards:
        used = {timing.gpu_model for timing in timings}
        memory_mib = next((mib for model, mib in cards if model in used), cards[0][1])
        memory_gib = memory_mib / 1024 if memory_mib else None
    if spec and spec.maker == "Apple":
        memory_gib = memory_in_name(name) or memory_gib
    same_framework = [timing for timing in timings if timing.framework == framework]
    target = TargetDevice(
        machine.machine_id,
        f"CPU of {title}" if device == "cpu" and cards else title,
        device,
        side.settings.get("threads") if device == "cpu" else None,
        memory_gib or (spec.memory_gib if spec else None),
        place,
        same_framework or timings,
        memory_is_assumed=device == "mps" and not memory_gib,
    )
    if not (has_evidence(target) or any(t.workload_digest and not t.is_current for t in timings)):
        raise InputError(
            f"{title} has run no large network of the suite on its {device} device, and the "
            "catalogue has no such GPU; `benchsuite run` there measures it"
        )
    return target
