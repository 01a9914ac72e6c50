"""Where the hardware of a paste stands on the scale."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from benchsuite_registry.analysis import formatting
from benchsuite_registry.analysis.scale.scale import REFERENCE_GPU, Place
from benchsuite_registry.catalogue.names import gpu_of
from benchsuite_registry.importers.parse import Paste
from benchsuite_registry.lookup import machines_by_id
from benchsuite_registry.placing import ranking_of, scale_of
from benchsuite_registry.store.queries import Reader
from benchsuite_runner.hardware.names import model_key, names_only_a_family, short_cpu_name
from benchsuite_runner.schema.fingerprint import Fingerprint


class HardwarePlace(NamedTuple):
    """`place` is None where nothing is known. `slower` of `ranked` machines are slower."""

    model: str
    place: Place | None
    slower: int = 0
    ranked: int = 0

    def __str__(self) -> str:
        if (place := self.place) is None:
            return f"{self.model} is not on the scale yet; `benchsuite run` there measures it."
        return (
            f"{self.model} trains at about {formatting.rough(place.speed)}× the speed of a "
            f"{REFERENCE_GPU} ({formatting.speed_range(place.low, place.high)}; {place.basis}), "
            f"faster than {self.slower} of {self.ranked} known machines."
        )

    def to_json(self) -> dict[str, Any]:
        keys = ("speed", "low", "high", "basis")
        return {"model": self.model, **{key: getattr(self.place, key, None) for key in keys}}


def places_of_paste(reader: Reader, paste: Paste) -> list[HardwarePlace]:
    """Each machine's GPU, and its CPU if it has no GPU or a log ran there."""
    found: dict[str, HardwarePlace] = {}
    for record in paste.records:
        has_cpu_log = any(timing.settings.get("device") == "cpu" for timing in record.timings)
        for model, place in _parts(reader, record.fingerprint, has_cpu_log):
            known = ranking_of(reader).places
            slower = sum(other.speed < place.speed for other in known) if place else 0
            found.setdefault(model, HardwarePlace(model, place, slower, len(known)))
    return list(found.values())


def _parts(
    reader: Reader, hardware: Fingerprint, has_cpu_log: bool
) -> Iterator[tuple[str, Place | None]]:
    for gpu in (gpu for gpu in hardware.gpus[:1] if gpu.model):
        spec = gpu_of(gpu.model, gpu.memory_mib, gpu.cores)
        yield (spec.name, scale_of(reader).place_of_card(spec)) if spec else (gpu.model or "", None)
    model = hardware.cpu.model
    if model and (has_cpu_log or not hardware.gpus) and not names_only_a_family(model):
        machines = machines_by_id(reader)
        same = (
            place
            for place in ranking_of(reader).places
            if place.device == "cpu" and (machine := machines.get(place.machine_id))
            if model_key(machine.cpu_model or "") == model_key(model)
        )
        yield f"The {short_cpu_name(model)} CPU", next(same, None)
