"""`nvidia-smi --query-gpu=... --format=csv`, with its header."""

import re
from collections.abc import Iterator, Sequence

from benchsuite_registry.importers import values
from benchsuite_registry.importers.parsed import Hardware, Line, Parsed, ParseWarning
from benchsuite_runner.schema.fingerprint import Gpu

NAME = "nvidia-smi as CSV"

_FIELDS = {"driver_version", "memory.total", "memory.used", "pci.bus_id", "utilization.gpu", "uuid"}
_FIELDS |= {"temperature.gpu", "power.draw", "memory.free"}
_IDENTITIES = ("uuid", "pci.bus_id", "index")
_WATCHED = ("utilization", "memory.used", "memory.free", "temperature", "power.draw", "clocks")
_USUAL_COUNTS = (1, 2, 3, 4, 6, 8, 16)
_TIME_OF_DAY = re.compile(r"\d\d:\d\d:\d\d(?:\.\d{1,6})?")
# The cards of one sample are read within this time of each other.
_SAMPLE_SECONDS = 0.09
_MAX_ROWS = 64


def parse(lines: Sequence[Line]) -> Iterator[Parsed]:
    for index, line in enumerate(lines):
        if "name" not in line.text or len(line.text) > 4 * values.MAX_LINE_LENGTH:
            continue
        separator = max(",;\t", key=line.text.count)
        header = [re.sub(r" ?\[.{0,9}\]", "", cell.lower()) for cell in _cells(line, separator)]
        if "name" not in header or not _FIELDS.intersection(header):
            continue
        rows = []
        for row in lines[index + 1 : index + 1 + _MAX_ROWS]:
            cells = _cells(row, separator)
            if len(cells) != len(header) or "name" in cells:
                break
            rows.append(dict(zip(header, cells, strict=True)))
        gpus = _gpus(rows)
        if len(gpus) > 1 and not {*_IDENTITIES, "timestamp"} & set(header) and _is_sampled(rows):
            text = "with no index column, these rows may be one card again and again; assuming so"
            yield ParseWarning(line.number, text)
            gpus = list({gpu.model: gpu for gpu in gpus}.values())
        if gpus:
            fingerprint = values.with_gpus(gpus, rows[0].get("driver_version"))
            yield Hardware(NAME, line.number, lines[index + len(rows)].number, fingerprint)


def _cells(line: Line, separator: str) -> list[str]:
    return [cell.strip(' "') for cell in line.text[: 4 * values.MAX_LINE_LENGTH].split(separator)]


def _is_sampled(rows: list[dict[str, str]]) -> bool:
    """No machine has such a number of cards, or it has the columns that people watch in a loop."""
    return len(rows) not in _USUAL_COUNTS or any(key.startswith(_WATCHED) for key in rows[0])


def _is_later_sample(before: dict[str, str], row: dict[str, str]) -> bool:
    found = (_TIME_OF_DAY.search(each.get("timestamp", "")) for each in (before, row))
    times = [values.clock_seconds(each[0]) for each in found if each]
    return len(times) == 2 and abs(times[1] - times[0]) > _SAMPLE_SECONDS


def _gpus(rows: list[dict[str, str]]) -> list[Gpu]:
    """With --loop each card is listed repeatedly; keep it once."""
    cards: dict[object, Gpu] = {}
    for number, row in enumerate(rows):
        identity = [row[key] for key in _IDENTITIES if key in row]
        if not identity and number and _is_later_sample(rows[number - 1], row):
            break
        cards[tuple(identity) or number] = Gpu(
            model=values.name(row["name"]),
            memory_mib=values.count(row.get("memory.total")),
            compute_capability=values.version(row.get("compute_cap")),
        )
    return list(cards.values())
