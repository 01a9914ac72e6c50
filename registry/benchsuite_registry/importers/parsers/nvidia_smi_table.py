"""nvidia-smi's table, in every layout."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from benchsuite_registry.importers import values
from benchsuite_registry.importers.parsed import Hardware, Line, Parsed
from benchsuite_runner.schema.fingerprint import Gpu

NAME = "nvidia-smi"

_DRIVER = re.compile(r"(?:Driver|KMD) Version: *([\d.]+)")
# Only a GPU's row has a bus id, unlike the rows of MIG devices and processes.
_GPU_ROW = re.compile(r"\s*\|? *(\d{1,2}) +([^|]{1,80})\| *[0-9A-Fa-f]{4,8}:\w\w:\w\w\.\w")
_MODE = re.compile(r"\s*(?:On|Off|WDDM|TCC|MCDM|N/A)\s*$")
_MEMORY = re.compile(r"/ *(\d{1,7}) ?MiB")
_POWER = re.compile(r"/ *(\d{1,4}) ?W\b")


@dataclass
class _SmiTable:
    first: int
    last: int
    driver: str | None = None
    gpus: dict[int, Gpu] = field(default_factory=dict)


def parse(lines: Sequence[Line]) -> Iterator[Parsed]:
    tables: list[_SmiTable] = []
    gpu: Gpu | None = None
    for number, text in values.short(lines):
        if "NVIDIA-SMI" in text and (driver := _DRIVER.search(text)):
            tables.append(_SmiTable(number, number, driver[1]))
        elif "|" in text and (row := _GPU_ROW.match(text)):
            index = int(row[1])
            if not tables or index in tables[-1].gpus or number > tables[-1].last + 20:
                tables.append(_SmiTable(number, number))
            gpu = tables[-1].gpus[index] = Gpu(model=values.name(_MODE.sub("", row[2])))
            tables[-1].last = number
            continue
        elif gpu:
            memory, power = _MEMORY.search(text), _POWER.search(text)
            gpu.memory_mib = values.count(memory[1]) if memory else None
            gpu.power_limit_watts = float(power[1]) or None if power else None
            tables[-1].last = number
        gpu = None
    for table in tables:
        if gpus := list(table.gpus.values()):
            yield Hardware(NAME, table.first, table.last, values.with_gpus(gpus, table.driver))
