"""Writes CSV, escaping text that a spreadsheet would run as a formula."""

import csv
import json
from collections.abc import Iterable, Sequence
from typing import Any, TextIO

_STARTS_A_FORMULA = ("=", "+", "-", "@", "＝", "＋", "－", "＠")


def _cell(value: Any) -> Any:
    if isinstance(value, (list, dict)):
        return json.dumps(value, ensure_ascii=False)
    if not isinstance(value, str):
        return value
    risky = value.lstrip().startswith(_STARTS_A_FORMULA) or value.startswith(("\t", "\r"))
    return f"'{value}" if risky else value


def write_csv(file: TextIO, columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Text with a semicolon or a tab is quoted too: some locales split cells there."""
    plain = csv.writer(file, lineterminator="\n")
    quoted = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    plain.writerow(map(_cell, columns))
    for row in rows:
        cells = [_cell(value) for value in row]
        splits = any(isinstance(c, str) and (";" in c or "\t" in c or "\r" in c) for c in cells)
        (quoted if splits else plain).writerow(cells)
