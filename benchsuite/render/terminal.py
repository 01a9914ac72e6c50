"""Writing to a terminal. Control characters in users' text are escaped."""

import io
import itertools
import json
import re
import sys
import textwrap
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, TextIO

if TYPE_CHECKING:
    from benchsuite_registry.reports.tables import Table

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
WIDTH = 80
_NARROWEST_COLUMN = 12


def plain(text: object) -> str:
    """One line, with control characters spelled out."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], str(text))


class PlainLines(io.StringIO):
    """Prints each row from a CSV writer as one line, with control characters escaped."""

    @classmethod
    def if_terminal(cls, file: TextIO) -> TextIO:
        return cls() if file.isatty() else file

    def write(self, text: str) -> int:
        print(plain(text.removesuffix("\n")))
        return len(text)


def utf8_stdout() -> TextIO:
    """For file formats. On Windows, redirected output is otherwise in the ANSI code page."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    return sys.stdout


def say(text: str) -> None:
    """Print progress, a warning or an error to standard error."""
    print("\n".join(map(plain, text.split("\n"))), file=sys.stderr, flush=True)


def show(lines: Iterable[str], file: TextIO | None = None) -> None:
    print("\n".join(map(plain, lines)), file=file or sys.stdout, flush=True)


def show_json(value: object) -> None:
    print(json.dumps(value, indent=2, allow_nan=False), flush=True)


def show_output(as_json: bool, document: object, lines: Iterable[str]) -> None:
    """Print a command's result, as JSON or as text."""
    if as_json:
        show_json(document)
    else:
        show(lines)


def paragraph(text: str, indent: str = "") -> list[str]:
    return textwrap.wrap(
        plain(text),
        WIDTH,
        initial_indent=indent,
        subsequent_indent=" " * len(indent),
        break_long_words=False,
        break_on_hyphens=False,
    )


def table(
    headers: Sequence[str],
    rows: Iterable[Sequence[object]],
    right: Sequence[str] = (),
    *,
    wrap: bool = False,
) -> list[str]:
    """Aligned columns that are never cut short. Those named in `right` align right.

    With `wrap`, the other columns' cells go on in the next line, so that the table fits `WIDTH`.
    """
    from rich.cells import cell_len

    cells = [["" if cell is None else plain(cell) for cell in row] for row in (headers, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    wrapping = [number for number, header in enumerate(headers) if wrap and header not in right]
    while wrapping and sum(widths) + 2 * (len(widths) - 1) > WIDTH:
        if widths[widest := max(wrapping, key=widths.__getitem__)] <= _NARROWEST_COLUMN:
            break
        widths[widest] -= 1
    cells.insert(1, ["-" * width for width in widths])
    if wrapping:
        cells = [line for row in cells for line in _wrapped_row(row, widths)]

    def padded(header: str, cell: str, width: int) -> str:
        space = " " * (width - cell_len(cell))
        return space + cell if header in right else cell + space

    return ["  ".join(map(padded, headers, row, widths)).rstrip() for row in cells]


def _wrapped_row(row: Sequence[str], widths: Sequence[int]) -> list[list[str]]:
    cells = [
        textwrap.wrap(cell, width, subsequent_indent=" ") if len(cell) > width else [cell]
        for cell, width in zip(row, widths, strict=True)
    ]
    return [list(line) for line in itertools.zip_longest(*cells, fillvalue="")]


def report_lines(tables: Iterable["Table"]) -> list[str]:
    lines: list[str] = []
    for each in tables:
        if not each.prose:
            lines += table(each.headers, each.rows, each.headers[1:3])
        for row in each.rows if each.prose else ():
            label, first, *rest = map(str, row if len(row) > 1 else ("", *row))
            lines += paragraph(first, f"{label}: " if label else "- ")
            lines += [line for text in rest for line in paragraph(text, "   ")]
        lines.append("")
    return lines[:-1]
