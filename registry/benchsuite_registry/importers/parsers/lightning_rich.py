"""Lightning's rich progress bar."""

import re
from collections.abc import Iterator, Sequence

from benchsuite_registry.importers import values
from benchsuite_registry.importers.parsed import Epoch, Line, Parsed

NAME = "Lightning's rich progress bar"

_BAR = re.compile(
    r"\s*Epoch (\d{1,7})(?:/[\d-]{1,7})? [^\w/]{3,200} ([1-9]\d{0,8})/\2 "
    r"(\d{1,4}:\d\d:\d\d) \W 0:00:00"
)


def parse(lines: Sequence[Line]) -> Iterator[Parsed]:
    epochs: list[Epoch] = []
    for number, text in values.short(lines):
        bar = _BAR.match(text) if "0:00:00" in text else None
        if bar and (seconds := values.clock_seconds(bar[3])):
            epoch, steps = int(bar[1]), int(bar[2])
            if epochs and epochs[-1].epoch == epoch:
                epochs.pop()
            epochs.append(Epoch(number, "train", seconds, 1.0, epoch, steps, framework="torch"))
    yield from epochs
