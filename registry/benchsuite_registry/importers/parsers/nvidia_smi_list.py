"""`nvidia-smi -L`."""

import re
from collections.abc import Iterator, Sequence

from benchsuite_registry.importers import values
from benchsuite_registry.importers.parsed import Hardware, Line, Parsed
from benchsuite_runner.schema.fingerprint import Gpu

NAME = "nvidia-smi -L"

_GPU = re.compile(r"\s*GPU (\d{1,2}): (.{1,100}?) \(UUID\b")


def parse(lines: Sequence[Line]) -> Iterator[Parsed]:
    listings: list[dict[str, tuple[int, Gpu]]] = []
    for number, text in values.short(lines):
        if "(UUID" in text and (found := _GPU.match(text)):
            if not listings or found[1] in listings[-1]:
                listings.append({})
            listings[-1][found[1]] = number, Gpu(model=values.name(found[2]))
    for listing in listings:
        numbers, gpus = zip(*listing.values(), strict=True)
        yield Hardware(NAME, numbers[0], numbers[-1], values.with_gpus(gpus))
