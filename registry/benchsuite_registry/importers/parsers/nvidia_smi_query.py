"""`nvidia-smi -q`."""

import re
from collections.abc import Iterator, Sequence

from benchsuite_registry.importers import values
from benchsuite_registry.importers.parsed import Hardware, Line, Parsed
from benchsuite_runner.schema.fingerprint import Gpu

NAME = "nvidia-smi -q"

_GPU = re.compile(r"\s*GPU [0-9A-Fa-f]{4,8}:\w\w:\w\w\.\w\s*")
_HEADING = re.compile(r"\s*[A-Z][\w /]{1,40}\s*")


def parse(lines: Sequence[Line]) -> Iterator[Parsed]:
    gpus: list[Gpu] = []
    driver, section, first, last = None, "", 0, 0
    for line in values.short(lines):
        if not gpus and "Version" not in line.text and "GPU " not in line.text:
            continue
        key, value = values.labelled(line) or ("", "")
        if key in ("driver version", "kmd version"):
            if gpus:
                yield Hardware(NAME, first, last, values.with_gpus(gpus, driver))
            gpus, driver, first = [], value, line.number
        elif _GPU.fullmatch(line.text):
            gpus.append(Gpu())
            section, first, last = "", first or line.number, line.number
        elif gpus and key == "product name" and gpus[-1].model is None:
            gpus[-1].model, last = values.name(value), line.number
        elif gpus and key == "total" and section == "FB Memory Usage":
            # MIG devices' totals come first; the last one is the card's.
            gpus[-1].memory_mib, last = values.count(value), line.number
        elif _HEADING.fullmatch(line.text):
            section = line.text.strip()
    if gpus:
        yield Hardware(NAME, first, last, values.with_gpus(gpus, driver))
