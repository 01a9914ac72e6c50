"""What a device's name means. It depends on the catalogue alone, and never on a registry."""

import difflib
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache

from benchsuite_registry.catalogue.cpus import all_cpus, cpus_named
from benchsuite_registry.catalogue.gpus import all_gpus
from benchsuite_registry.catalogue.names import split_memory, versions_named
from benchsuite_registry.catalogue.spec import (
    CATALOGUE_PREFIX,
    CpuSpec,
    GpuSpec,
    NamedDevice,
    Spec,
    catalogue_id,
)
from benchsuite_runner.errors import InputError
from benchsuite_runner.hardware.names import words
from benchsuite_runner.wording import listed

MAX_GPUS = 64
_NEAREST = 3
_FAMILY_WORDS = {"nvidia", "geforce", "tesla", "amd", "radeon", "instinct", "intel", "core"}
_COUNT_WORDS = {"one": 1, "single": 1, "two": 2, "dual": 2, "four": 4, "quad": 4, "eight": 8}
_COUNTED = (
    re.compile(r"(?P<count>\d{1,4}) ?[x×*](?P<model>.+)"),
    re.compile(rf"(?P<count>{'|'.join(_COUNT_WORDS)}) (?P<model>.+)"),
    re.compile(r"(?P<model>.+)[x×*] ?(?P<count>\d{1,2})"),
)
_SERVICE = re.compile(r"\b(?:google )?(kaggle|colab)(?:['’]s| pro\+?)?(?!\w)")
# What each service offers, by Colab's command line of March 2026 and a review of Kaggle of 2024.
# Its name alone means the first.
_OFFERS = {
    "Kaggle": ("2x t4", "p100"),
    "Colab": ("t4", "l4", "a100", "h100"),
}
_COMMON = (
    *(f"GTX {model}" for model in ("1060", "1080 Ti", "1650", "1660 Super")),
    *(f"RTX {model}" for model in ("2060", "2080 Ti", "3050", "3060", "3070", "3080", "3090")),
    *(f"RTX {model}" for model in ("4060", "4060 Ti", "4070", "4070 Ti Super", "4080", "4090")),
    *(f"RTX {model}" for model in ("5060", "5060 Ti", "5070", "5070 Ti", "5080", "5090")),
    *(f"RTX {model} Laptop" for model in ("3050", "3060", "4060", "4070", "5070")),
    *("T4", "P100", "V100", "L4", "A10", "L40S", "RTX A6000", "RTX PRO 6000", "GB10"),
    *("A100", "A100 SXM4 80 GB", "H100", "H200", "B200", "MI300X"),
    *("RX 7800 XT", "RX 7900 XTX", "RX 9070 XT", "Radeon 8060S", "Arc B580"),
    *("M1", "M2", "M3", "M4", "M4 Pro", "M4 Max", "M3 Ultra", "M5"),
    *("N100", "i7-12700H", "Ryzen 7 7840HS", "Ryzen 9 7950X"),
)
# Few enough for one screen, and spread over the whole scale.
_BEST_KNOWN = (
    *("B200", "MI300X", "H100", "A100", "L4", "V100", "P100", "2x T4", "T4"),
    *(f"RTX {model}" for model in ("5090", "4090", "3090", "5070", "4060", "3060", "4060 Laptop")),
    *("GTX 1650", "RX 7900 XTX", "M4 Max", "M4", "M1", "Ryzen 7 7840HS", "N100"),
)


def best_known_devices() -> list[NamedDevice]:
    return list(filter(None, map(device_named, _BEST_KNOWN)))


@cache
def common_devices() -> list[NamedDevice]:
    """What many people own or rent."""
    return [
        replace(device, notes=(), memory_notes=())
        for device in map(device_named, _COMMON)
        if device
    ]


@cache
def all_specs() -> list[Spec]:
    return [*all_gpus().values(), *all_cpus().values()]


def _with_id_of(name: str) -> Spec | None:
    wanted, digits = catalogue_id(name), max(re.findall(r"\d+", name), key=len, default="")
    return next((s for s in all_specs() if digits in s.name and s.machine_id == wanted), None)


def nearest_names(name: str, others: Iterable[str] = ()) -> list[str]:
    """The three names that look most like it, of the catalogue's and `others`."""
    specs = sorted(all_specs(), key=lambda spec: -(spec.year or 0))
    common = dict.fromkeys([*others, *(each.spec.name for each in common_devices()), *_OFFERS])
    models = {_model(spec): spec.name for spec in reversed(specs)}
    names = dict.fromkeys([*common, *(s.name for s in specs if models[_model(s)] == s.name)])
    typed = _spelling(name[:100])
    matcher = difflib.SequenceMatcher(b=typed)

    def likeness(known: str) -> float:
        """People leave out a name's first words, so each of its endings is tried."""
        best, parts = 0.0, _spelling(known).split()
        for start in range(min(len(parts), 4)):
            matcher.set_seq1(ending := " ".join(parts[start:]))
            if matcher.quick_ratio() + 0.05 > best:
                best = max(best, matcher.ratio() + 0.05 * (ending[:1] == typed[:1]))
        return best + 0.08 * (known in common)

    return sorted(names, key=likeness, reverse=True)[:_NEAREST]


def _spelling(name: str) -> str:
    plain = re.sub(r"\(\d+-core GPU\)|\b(PCIe|SXM\d?)\b", "", split_memory(name)[0])
    return " ".join(word for word in words(plain) if word not in _FAMILY_WORDS)


def device_named(name: str) -> NamedDevice | None:
    """Raises InputError for a known device with a size or a count that does not exist."""
    text = " ".join(name.casefold().split())
    if text.startswith(CATALOGUE_PREFIX):
        text = text.removeprefix(CATALOGUE_PREFIX).replace("-", " ")
    if service := _SERVICE.search(text):
        return _offered(service[1].title(), _SERVICE.sub(" ", text).strip(" ()"))
    return _counted(text)


def _offered(service: str, text: str) -> NamedDevice | None:
    offers = {name: device for name in _OFFERS[service] if (device := _counted(name))}
    asked = next(iter(offers.values())) if text in ("", "gpu", "free") else _counted(text)
    if asked is None or isinstance(asked.spec, CpuSpec):
        return None
    offer = next((each for each in offers.values() if each.spec == asked.spec), None)
    names = [repr(f"{service.lower()} {name}") for name, each in offers.items() if each != offer]
    if offer is None or asked.count > offer.count:
        known = ", ".join(each.title for each in offers.values())
        raise InputError(f"{service} offers {known}; for another device, leave out {service!r}")
    count = asked.count if any(each.fullmatch(text) for each in _COUNTED) else offer.count
    notes = (
        ()
        if text
        else (f"{service} is taken as {offer.title}; it also has {listed(names, 'or')}.",)
    )
    return replace(offer, count=count, service=service, notes=notes, memory_notes=())


def _counted(text: str) -> NamedDevice | None:
    if device := _one(text):
        return device
    # The size may also follow the count, as in `t4 x2 16gb`.
    plain, gib = split_memory(text)
    forms = [(text, ""), (plain.strip(" ,"), f" {gib:g}gb" if gib else "")]
    for (form, size), pattern in itertools.product(forms, _COUNTED):
        if not (found := pattern.fullmatch(form)) or not (device := _one(found["model"] + size)):
            continue
        count, spec = _COUNT_WORDS.get(found["count"]) or int(found["count"]), device.spec
        if count != 1 and (isinstance(spec, CpuSpec) or spec.shares_memory):
            raise InputError(f"a computer has only one {spec.name}; leave out the count")
        if not 1 <= count * device.count <= MAX_GPUS:
            raise InputError(f"the number of GPUs must be from 1 to {MAX_GPUS}, not {count}")
        return replace(device, count=count * device.count)
    return None


def _one(name: str) -> NamedDevice | None:
    text, gib = split_memory(name.strip())
    gpus, cpus = versions_named(text), cpus_named(text)
    # The catalogue's own name for a version means that version.
    exact = _with_id_of(name) or (None if gpus else _with_id_of(text))
    if isinstance(exact, GpuSpec):
        gpus = [exact, *gpus]
    elif exact:
        cpus = [exact]
    if gpus:
        device = _gpu(gpus, gib, is_desktop="desktop" in text)
    elif cpus:
        if gib == 0:
            raise InputError(f"the memory of the {cpus[0].name} must be above 0 GB")
        device = NamedDevice(cpus[0], memory_gib=gib)
    else:
        return None
    if words(text)[-1:] == ["titan"] and "rtx" not in words(text):
        note = f"The {device.spec.name} is taken; there are also the TITAN V, Xp and X."
        return replace(device, notes=(*device.notes, note))
    # Nobody means an old CPU by a number that a newer device also has.
    year = device.spec.year or 0
    if other := next((c for c in cpus if c != device.spec and (c.year or 0) >= year - 3), None):
        note = f"{text.strip()!r} is taken as the {device.spec.name}, not the {other.name}."
        return replace(device, notes=(*device.notes, note))
    return device


def _gpu(versions: Sequence[GpuSpec], gib: float | None, *, is_desktop: bool) -> NamedDevice:
    versions = [spec for spec in versions if not (is_desktop and spec.is_laptop)] or versions
    first = versions[0]
    if gib is None:
        is_assumed = first.shares_memory and len(first.memory_sizes) > 1
        notes, other_sizes = (
            (*_twin_note(first, versions), *_die_note(first)),
            _size_note(first, versions),
        )
        return NamedDevice(first, 1, first.memory_gib, is_assumed, None, notes, tuple(other_sizes))
    for spec in versions:
        # An integrated GPU has whatever memory its computer has.
        if gib in spec.memory_sizes or (gib and not spec.memory_sizes):
            return NamedDevice(spec, 1, gib, notes=(*_twin_note(spec, versions), *_die_note(spec)))
        if gib / spec.dies in spec.memory_sizes:
            return NamedDevice(spec, spec.dies, gib / spec.dies)
    sizes = sorted({size for spec in versions for size in spec.memory_sizes})
    sold = f"; it has {listed([f'{size:g}' for size in sizes], 'or')} GB" if sizes else ""
    raise InputError(f"no {_model(first)} was sold with {gib:g} GB{sold}")


def _twin_note(taken: GpuSpec, versions: Sequence[GpuSpec]) -> Iterator[str]:
    twin = next((spec for spec in versions if spec.is_laptop != taken.is_laptop), None)
    if twin and taken.is_laptop and not versions[0].is_laptop:
        yield f"The laptop's {_model(twin)} is taken, since no desktop card has that memory."
    elif twin and not taken.is_laptop:
        yield f"The desktop {_model(taken)} is taken; for the laptop's, add 'laptop' to its name."


def _size_note(taken: GpuSpec, versions: Sequence[GpuSpec]) -> Iterator[str]:
    alike = (spec for spec in versions if spec.is_laptop == taken.is_laptop)
    sizes = sorted({size for spec in alike for size in spec.memory_sizes} - {taken.memory_gib})
    if sizes and not taken.shares_memory:
        others = listed([f"'{size:g}gb'" for size in sizes], "or")
        yield f"The {_model(taken)} is taken with {taken.memory_gib:g} GB; or add {others}."


def _die_note(taken: GpuSpec) -> Iterator[str]:
    if taken.dies > 1:
        yield (
            f"PyTorch sees the {taken.name} as {taken.dies} GPUs, and one is taken; "
            f"for all, put '{taken.dies}x' before its name."
        )


def _model(spec: Spec) -> str:
    name = re.sub(r" \(\d+-core GPU\)", "", split_memory(spec.name)[0])
    return " ".join(name.split())
