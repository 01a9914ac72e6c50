"""`nvidia-smi --query-gpu=... --format=csv`, with its header."""

import re
from collections.abc import Iterator, Sequence

from benchsuite_registry.importers import values
from benchsuite_registry.importers.parsed import Hardware, Line, Parsed
from benchsuite_runner.schema.fingerprint import Gpu

NAME = "nvidia-smi --format=csv"

_FIELDS = {"driver_version", "memory.total", "memory.used", "pci.bus_id", "utilization.gpu", "uuid"}
_IDENTITIES = ("uuid", "pci.bus_id", "index")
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
        if gpus := _gpus(rows):
            fingerprint = values.with_gpus(gpus, rows[0].get("driver_version"))
            yield Hardware(NAME, line.number, lines[index + len(rows)].number, fingerprint)


def _cells(line: Line, separator: str) -> list[str]:
    return [cell.strip(' "') for cell in line.text[: 4 * values.MAX_LINE_LENGTH].split(separator)]


def _gpus(rows: list[dict[str, str]]) -> list[Gpu]:
    """With --loop each card is listed repeatedly; keep it once."""
    cards: dict[object, Gpu] = {}
    for number, row in enumerate(rows):
        identity = [row[key] for key in _IDENTITIES if key in row]
        if not identity and row.get("timestamp", "")[:19] != rows[0].get("timestamp", "")[:19]:
            break
        cards[tuple(identity) or number] = Gpu(
            model=values.name(row["name"]),
            memory_mib=values.count(row.get("memory.total")),
            compute_capability=values.version(row.get("compute_cap")),
        )
    return list(cards.values())
