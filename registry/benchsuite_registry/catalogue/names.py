"""Finds the GPU that a name means, as people type it or as a driver reports it."""

import math
import re
from collections import defaultdict
from functools import cache, lru_cache
from typing import NamedTuple

from benchsuite_registry.catalogue.gpus import all_gpus
from benchsuite_registry.catalogue.spec import CATALOGUE_PREFIX, GpuSpec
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
}
_SPELLINGS = (
    (re.compile(r"\b(?:macbook (?:pro|air)|mac (?:mini|studio))\b"), "apple"),
    (re.compile(r"\b(geforce|rtx|gtx|rx)(?=\d|a\d|rtx|gtx)"), r"\1 "),
    (re.compile(r"(?<=\w)(?=laptop|mobile|sxm|pcie)"), " "),
    (re.compile(r"\bmax ?q\b"), "maxq"),
    (re.compile(r"\b(?:mobile|notebook)\b"), "laptop"),
    # The driver's name for an H100 SXM has only its kind of memory.
    (re.compile(r"\b(sxm\d|hbm3)\b"), r"sxm \1"),
)
_MEMORY, _CORES = re.compile(r"\b(\d{1,3}) ?gi?b\b"), re.compile(r"\b(\d{1,2}) ?cores?\b")
# Words that tell versions of one model apart.
_VERSION = re.compile(
    r"sxm\d?|pcie|nvl|dgxs|fhhl|cnx|oem|refresh|server|passive|maxq|hbm\w+|gddr\w+|(?:ga|tu|ad)10\d|gp10[1-9]"
)
_ONE_CARD = re.compile(r"^\s*(?:1\s?[x×]|one\b|single\b)", re.IGNORECASE)


class _GpuName(NamedTuple):
    model: str
    laptop: bool
    maker: str | None
    version: frozenset[str]
    memory_gib: float | None
    cores: int | None


def _parse(name: str) -> _GpuName:
    text = " ".join(words(short_gpu_name(name)))
    for pattern, replacement in _SPELLINGS:
        text = pattern.sub(replacement, text)
    memory, cores = _MEMORY.search(text), _CORES.search(text)
    parts = [part for part in _CORES.sub("", _MEMORY.sub("", text)).split() if part not in _IGNORED]
    version = frozenset(filter(_VERSION.fullmatch, parts))
    return _GpuName(
        "".join(part for part in parts if part not in {*_MAKERS, *version, "laptop"}),
        "laptop" in parts,
        next((_MAKERS[part] for part in parts if part in _MAKERS), None),
        version,
        float(memory[1]) if memory else None,
        int(cores[1]) if cores else None,
    )


@cache
def _by_model() -> dict[str, list[tuple[_GpuName, GpuSpec]]]:
    found = defaultdict(list)
    for spec in all_gpus().values():
        if (parsed := _parse(spec.name)).model:
            found[parsed.model].append((parsed, spec))
    return found


def gpus_named(name: str, memory_mib: int | None = None, cores: int | None = None) -> list[GpuSpec]:
    """The versions of a model that fit the name equally well, the plainest first."""
    if name in all_gpus():
        return [all_gpus()[name]]
    if name.startswith(CATALOGUE_PREFIX):
        return [spec for spec in all_gpus().values() if spec.machine_id == name]
    asked = _parse(_ONE_CARD.sub("", name))
    memory_gib = asked.memory_gib or (memory_mib and memory_mib / 1024)

    def misfit(known: _GpuName, spec: GpuSpec) -> tuple[object, ...]:
        distance = (
            abs(math.log(spec.memory_gib / memory_gib)) if spec.memory_gib and memory_gib else 0
        )
        return (
            # `m4` is Apple's chip, and not the Tesla M4.
            spec.maker != "Apple",
            len(asked.version - known.version),
            "maxq" in known.version - asked.version,
            known.laptop != asked.laptop,
            abs((known.cores or 0) - wanted) if (wanted := asked.cores or cores) else 0,
            0 if spec.maker == "Apple" else round(distance, 2),
        )

    def unusual(known: _GpuName, spec: GpuSpec) -> tuple[object, ...]:
        """A version's name is longer than the original's. Else the larger one is the usual one."""
        size = spec.flops if spec.maker == "Apple" else spec.bytes_per_second or 0
        return len(known.version), known.memory_gib is not None, -spec.year // 5, -size

    fitting = [
        (known, spec)
        for known, spec in _by_model().get(asked.model, ())
        if asked.maker in (None, spec.maker) and (known.laptop or not asked.laptop)
    ]
    best = min((misfit(*each) for each in fitting), default=None)
    fitting = [each for each in fitting if misfit(*each) == best]
    return [spec for _, spec in sorted(fitting, key=lambda each: unusual(*each))]


def memory_in_name(name: str) -> float | None:
    return _parse(name).memory_gib


@lru_cache(4096)
def gpu_of(
    model: str | None, memory_mib: int | None = None, cores: int | None = None
) -> GpuSpec | None:
    """The card that a fingerprint names. A slice of a card, which has MIG in its name, is none."""
    return next(iter(gpus_named(model, memory_mib, cores)), None) if model else None
