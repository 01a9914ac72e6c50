"""/proc/cpuinfo."""

import re
from collections.abc import Iterator, Sequence

from benchsuite_registry.importers import values
from benchsuite_registry.importers.parsed import Hardware, Line, Parsed, ParseWarning
from benchsuite_runner.hardware.cpuinfo import parse_cpuinfo, processors
from benchsuite_runner.schema.fingerprint import Fingerprint

NAME = "/proc/cpuinfo"

_PROCESSOR = re.compile(r"\s*processor\s*:\s*([0-9]{1,5})\s*")
_ENTRY = re.compile(r"\s*[A-Za-z][\w /]{1,20}\s*:.*")
_MAX_BLOCK_LINES = 40


def parse(lines: Sequence[Line]) -> Iterator[Parsed]:
    block: list[Line] = []
    since_processor = 0
    for line in values.short(lines):
        starts = _PROCESSOR.fullmatch(line.text) if "processor" in line.text else None
        since_processor = 0 if starts else since_processor + 1
        continues = block and since_processor < _MAX_BLOCK_LINES and _ENTRY.fullmatch(line.text)
        if block and (not continues or (starts and int(starts[1]) == 0)):
            yield from _dump(block)
            block = []
        if starts or block:
            block.append(line)
    if block:
        yield from _dump(block)


def _dump(block: list[Line]) -> Iterator[Parsed]:
    text = "\n".join(line.text for line in block)
    cpu, entries = parse_cpuinfo(text), processors(text)
    cpu.model, cpu.vendor = values.name(cpu.model), values.name(cpu.vendor)
    if cpu.model is None:
        return
    siblings = values.count(entries[0].get("siblings")) or 0
    if len(entries) < siblings * (cpu.sockets or 1) or entries[0]["processor"] != "0":
        cpu.logical_cpus = cpu.physical_cores = cpu.sockets = None
        yield ParseWarning(block[0].number, "this /proc/cpuinfo is truncated; CPUs are not counted")
    last = max(line.number for line in block if _PROCESSOR.fullmatch(line.text))
    yield Hardware(NAME, block[0].number, last, Fingerprint(cpu=cpu))
