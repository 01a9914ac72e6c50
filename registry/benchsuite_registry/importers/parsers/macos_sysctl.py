"""macOS's `sysctl`."""

from collections.abc import Iterator, Sequence

from benchsuite_registry.importers import values
from benchsuite_registry.importers.parsed import Hardware, Line, Parsed
from benchsuite_runner.hardware.sysctl import from_sysctl, sysctl_values

NAME = "macOS sysctl"

_ANCHORS = ("machdep.cpu.brand_string", "hw.memsize", "hw.physicalcpu")


def parse(lines: Sequence[Line]) -> Iterator[Parsed]:
    dumps: list[tuple[list[int], dict[str, str]]] = []
    for number, text in values.short(lines):
        if text.lstrip().startswith(("hw.", "machdep.cpu.")):
            for key, value in sysctl_values(text.strip()).items():
                # Older systems print some keys twice, with the same value.
                if not dumps or (key in _ANCHORS and dumps[-1][1].get(key, value) != value):
                    dumps.append(([], {}))
                dumps[-1][0].append(number)
                dumps[-1][1][key] = value
    for numbers, fields in dumps:
        if any(key in fields for key in _ANCHORS):
            yield Hardware(NAME, numbers[0], numbers[-1], from_sysctl(fields))
