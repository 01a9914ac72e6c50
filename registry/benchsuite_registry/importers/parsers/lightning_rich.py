"""Lightning's rich progress bar."""

import re
from collections.abc import Iterator, Sequence

from benchsuite_registry.importers import values
from benchsuite_registry.importers.decoding import Line
from benchsuite_registry.importers.parsed import Epoch, Parsed

NAME = "Lightning's rich progress bar"

_BAR = re.compile(
    r"\s*Epoch (\d{1,7})(?:/[\d-]{1,7})? [^\w/]{3,200} ([1-9]\d{0,8})/\2 "
    r"(\d{1,4}:\d\d:\d\d) \W 0:00:00"
)


def parse(lines: Sequence[Line]) -> Iterator[Parsed]:
    epochs: list[Epoch] = []
    for number, text in values.short(lines):
        if (
            "0:00:00" in text
            and (bar := _BAR.match(text))
            and (seconds := values.clock_seconds(bar[3]))
        ):
            if epochs and epochs[-1].epoch == int(bar[1]):
                epochs.pop()
            epochs.append(
                Epoch(number, "train", seconds, 1.0, int(bar[1]), int(bar[2]), framework="torch")
            )
    yield from epochs
