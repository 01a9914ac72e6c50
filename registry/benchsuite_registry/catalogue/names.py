"""Finds the GPU that a name means, as people type it or as a driver reports it."""

import math
import re
import unicodedata
from collections import defaultdict
from functools import cache, lru_cache
from typing import NamedTuple

from benchsuite_registry.catalogue.gpus import all_gpus
from benchsuite_registry.catalogue.spec import GpuSpec
from benchsuite_runner.hardware.names import short_gpu_name, words

_MAKERS = {
    **dict.fromkeys(("nvidia", "geforce", "rtx", "gtx", "tesla", "quadro"), "NVIDIA"),
    **dict.fromkeys(("amd", "radeon", "rx", "instinct"), "AMD"),
    **dict.fromkeys(("intel", "arc"), "Intel"),
    **dict.fromkeys(("apple", "mac", "macbook"), "Apple"),
}
_IGNORED = {
    "gpu",
    "graphics",
    "with",
    "design",
    "generation",
    "edition",
    "workstation",
    "blackwell",
    "desktop",
    "founders",
    "fe",
}
# What a name means where its model has several versions: the one that most people own or rent.
_USUAL = (
    "A100 SXM4 40 GB",
    "A100 SXM4 80 GB",
    "A100 PCIe 40 GB",
    "H100 SXM5 80 GB",
    "H200 SXM 141 GB",
    "GH200 96 GB",
    "Tesla P100 PCIe 16 GB",
    "Tesla V100 PCIe 32 GB",
    "Tesla V100 SXM2 16 GB",
    "GeForce GTX 1060 6 GB",
    "GeForce RTX 4060 Ti 16 GB",
)
_SPELLINGS = (
    (re.compile(r"\bdgx spark\b"), "gb10"),
    # Some servers' drivers give an A100 SXM4 its board's number.
    (re.compile(r"\ba100 pg509 200\b"), "a100 sxm4"),
    (re.compile(r"\bstrix halo\b"), "8060s"),
    (re.compile(r"\bmi ?300\b(?! [ax]\b)"), "mi300x"),
    (re.compile(r"\b(mi250x) mi250\b"), r"\1"),
    (re.compile(r"\b(?:radeon )?(?:ai )?(?:pro )?(r9700s?)\b"), r"radeon \1"),
    (re.compile(r"\b(?:radeon )?(?:pro )?(w[5-7]\d00\w?)\b"), r"radeon \1"),
    (re.compile(r"\b(?:macbook (?:pro|air)|mac (?:mini|studio))\b"), "apple"),
    (re.compile(r"\b(geforce|rtx|gtx|rx)(?=\d|a\d|rtx|gtx)"), r"\1 "),
    (re.compile(r"(?<=\w)(?=laptop|mobile|sxm|pcie)"), " "),
    (re.compile(r"\bmax ?q\b"), "maxq"),
    (re.compile(r"\b(?:mobile|notebook)\b"), "laptop"),
    # The driver's name for an H100 SXM has only its kind of memory.
    (re.compile(r"\b(sxm\d|hbm3)\b"), r"sxm \1"),
)
_NUMBER = re.compile(r"(\d{1,3})\d*")
_CORES = re.compile(r"\b(\d{1,2}) ?cores?\b")
# Words that tell versions of one model apart.
_VERSION = re.compile(
    r"sxm\d?|pcie|nvl|dgxs|fhhl|cnx|oem|refresh|server|passive|maxq|hbm\w+|gddr\w+|(?:ga|tu|ad)10\d|gp10[1-9]"
)
# `8G` is a size, but an A10G and a Ryzen 5600G are models.
_TYPED_MEMORY = re.compile(
    r"(?<![\d.])(\d{1,4}(?:\.\d{1,3})?(?=[ -]?gi?b)|(?<![a-z])(?:\d\d?|144)(?=g))[ -]?g(?:i?b)?"
    r"(?![a-z\d])(?: (?:of )?v?ram\b)?",
    re.IGNORECASE,
)
# Its driver's name has the memory of its CPU.
_GH200_CPU_MEMORY = re.compile(r"gh200 (?:120|480) ?gb", re.IGNORECASE)


class _GpuName(NamedTuple):
    model: str
    laptop: bool
    maker: str | None
    version: frozenset[str]
    memory_gib: float | None
    cores: int | None


@lru_cache(4096)
def _parse(name: str) -> _GpuName:
    plain, memory_gib = split_memory(name)
    text = " ".join(words(short_gpu_name(plain)))
    for pattern, replacement in _SPELLINGS:
        text = pattern.sub(replacement, text)
    cores = _CORES.search(text)
    parts = [part for part in _CORES.sub("", text).split() if part not in _IGNORED]
    version = frozenset(filter(_VERSION.fullmatch, parts))
    return _GpuName(
        "".join(part for part in parts if part not in {*_MAKERS, *version, "laptop"}),
        "laptop" in parts,
        next((_MAKERS[part] for part in parts if part in _MAKERS), None),
        version,
        memory_gib,
        int(cores[1]) if cores else None,
    )


@cache
def _names_by_number() -> dict[str, dict[str, None]]:
    """Each name under the first three digits of each of its numbers.

    Where all are short, the model may have none, as in TITAN X 12 GB.
    """
    found = defaultdict[str, dict[str, None]](dict)
    for name in all_gpus():
        numbers = _NUMBER.findall(name)
        for digits in numbers if any(len(each) == 3 for each in numbers) else ["", *numbers]:
            found[digits][name] = None
    return found


def _of_model(model: str) -> list[tuple[_GpuName, GpuSpec]]:
    """Only names with its number are parsed: parsing all would double the time of an answer."""
    names = _names_by_number().get(next(iter(_NUMBER.findall(model)), ""), {}) if model else {}
    return [(known, all_gpus()[name]) for name in names if (known := _parse(name)).model == model]


def versions_named(name: str, cores: int | None = None) -> list[GpuSpec]:
    """Every version of a model that the name allows, whatever its memory, the likeliest first."""
    return [spec for _, spec in _ranked(name, cores)]


def _ranked(name: str, cores: int | None) -> list[tuple[tuple[object, ...], GpuSpec]]:
    """With how badly each fits: a desktop card fits a plain name better than a laptop's."""
    asked = _parse(name)

    def misfit(known: _GpuName, spec: GpuSpec) -> tuple[object, ...]:
        return (
            # `m4` is Apple's chip, and not the Tesla M4.
            spec.maker != "Apple",
            len(asked.version - known.version),
            abs((known.cores or 0) - wanted) if (wanted := asked.cores or cores) else 0,
            "maxq" in known.version - asked.version,
            known.laptop != asked.laptop,
        )

    def unusual(known: _GpuName, spec: GpuSpec) -> tuple[object, ...]:
        """A version's name is longer than the original's. Else the larger one is the usual one."""
        size = spec.flops if spec.maker == "Apple" else spec.bytes_per_second or 0
        plainness = len(known.version), known.memory_gib is not None
        usual = _USUAL.index(spec.name) if spec.name in _USUAL else len(_USUAL)
        return usual, *plainness, -spec.year // 5, -size, spec.name

    fitting = [
        (known, spec)
        for known, spec in _of_model(asked.model)
        if asked.maker in (None, spec.maker) and (spec.is_laptop or not asked.laptop)
    ]
    fitting.sort(key=lambda each: (misfit(*each), unusual(*each)))
    ranked = [(misfit(*each), each[1]) for each in fitting]
    return [(fit, spec) for fit, spec in ranked if fit[:3] == ranked[0][0][:3]]


def split_memory(name: str) -> tuple[str, float | None]:
    """The name without a size of memory, and that size in GiB."""
    text = _GH200_CPU_MEMORY.sub("GH200", unicodedata.normalize("NFKC", name))
    found = _TYPED_MEMORY.search(text)
    return (_TYPED_MEMORY.sub(" ", text), float(found[1])) if found else (text, None)


@lru_cache(4096)
def gpu_of(
    model: str | None, memory_mib: int | None = None, cores: int | None = None
) -> GpuSpec | None:
    """The card that a fingerprint names. A slice of a card, which has MIG in its name, is none."""
    if model in all_gpus() and not (memory_mib or cores):
        return all_gpus()[model]
    ranked = _ranked(model or "", cores)
    gib = split_memory(model or "")[1] or (memory_mib and memory_mib / 1024)

    def distance(spec: GpuSpec) -> float:
        """A driver reports a little less memory than was sold."""
        ratios = [abs(math.log(size / gib)) for size in spec.memory_sizes if gib]
        return round(min(ratios, default=0), 2)

    return min((spec for fit, spec in ranked if fit == ranked[0][0]), key=distance, default=None)
