"""Helpers that the parsers share."""

import re
from collections.abc import Iterable, Iterator, Sequence

from benchsuite_registry.importers.parsed import Line
from benchsuite_runner.hardware.names import tidy
from benchsuite_runner.schema.fingerprint import Fingerprint, Gpu

# Hardware parsers skip longer lines, which only logs have and which can be megabytes.
MAX_LINE_LENGTH = 8000
_NOT_A_NAME = re.compile(r"\[?(n/a|none|unknown|not supported|err!|-+)\]?|.*[\\@].*\\.*|/.*", re.I)


def short(lines: Iterable[Line]) -> Iterator[Line]:
    return (line for line in lines if len(line.text) <= MAX_LINE_LENGTH)


def name(text: str | None) -> str | None:
    cleaned = tidy(text or "")[:150]
    valid = cleaned and cleaned.isprintable() and not _NOT_A_NAME.fullmatch(cleaned)
    return cleaned if valid else None


def count(text: str | None) -> int | None:
    """A whole number above 0 at the start of the text."""
    found = re.match(r"\s*([0-9]{1,8})(?![0-9])", text or "")
    return int(found[1]) or None if found else None


def version(text: str | None) -> str | None:
    found = re.match(r"\s*([0-9]{1,4}\.[0-9][\w.+]{0,30})", text or "")
    return found[1] if found else None


def gibibytes(text: str | None) -> float | None:
    """The last size in the text, which is the total in `used / total`. A GB here is a GiB."""
    sizes = re.findall(r"(\d[\d,. ]{0,12}?) ?([MG])i?[Bo]", (text or "")[:200])
    if not sizes:
        return None
    amount, unit = sizes[-1]
    digits = re.sub(r"\D", "", amount) if unit == "M" else amount.replace(",", ".").strip()
    gib = float(digits) / (1024 if unit == "M" else 1) if re.fullmatch(r"\d+\.?\d*", digits) else 0
    return round(gib, 2) if 0.1 < gib < 1e5 else None


def clock_seconds(text: str) -> float:
    """`1:02:03` or `02:03.5`."""
    seconds = 0.0
    for part in text.split(":"):
        seconds = 60 * seconds + float(part)
    return seconds


def labelled(line: Line) -> tuple[str, str] | None:
    """The key in lower case, and the value, of `Key: value`."""
    key, colon, value = line.text.partition(":")
    return (tidy(key).casefold(), value.strip()) if colon and len(key) < 100 else None


def labelled_fields(lines: Iterable[Line]) -> dict[str, str]:
    """The first value of each key among `Key: value` lines."""
    return dict(reversed([pair for line in lines if (pair := labelled(line))]))


def with_gpus(gpus: Sequence[Gpu], driver: str | None = None) -> Fingerprint:
    kept = list(gpus[:64])
    return Fingerprint(gpus=kept, gpu_count=len(kept) or None, driver_version=version(driver))
