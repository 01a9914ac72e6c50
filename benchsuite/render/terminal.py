"""Writing to a terminal. Control characters in users' text are escaped."""

import io
import itertools
import json
import os
import re
import shutil
import sys
import textwrap
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, TextIO

if TYPE_CHECKING:
    from benchsuite_registry.reports.tables import Table

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
WIDTH = 80
_NARROWEST_COLUMN, _NARROWEST_TERMINAL, _LONGEST_WORD = 12, 30, 32


def terminal_width() -> int | None:
    """None where the output goes to a file or a pipe, unless COLUMNS is set."""
    is_known = sys.stdout.isatty() or os.environ.get("COLUMNS", "").isdecimal()
    return max(shutil.get_terminal_size().columns, _NARROWEST_TERMINAL) if is_known else None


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
        min(terminal_width() or WIDTH, WIDTH),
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

    In a terminal, cells go on in the next line so that the table fits it; if it cannot, each row
    is printed as a list. Elsewhere they do so with `wrap`, to fit `WIDTH`.
    """
    from rich.cells import cell_len

    cells = [["" if cell is None else plain(cell) for cell in row] for row in (headers, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    terminal = terminal_width()
    room = terminal or (WIDTH if wrap else 0)
    text_columns = [number for number, header in enumerate(headers) if header not in right]
    if wrap and not terminal:
        _narrow(widths, dict.fromkeys(text_columns, _NARROWEST_COLUMN), WIDTH)
    elif terminal:
        # Figures and ids are never split. Text is narrowed first, and then headers and units.
        words = (" ".join(column).split() or [""] for column in zip(*cells, strict=True))
        least = [min(max(map(cell_len, each)), _LONGEST_WORD) + 1 for each in words]
        _narrow(widths, {n: max(least[n], _NARROWEST_COLUMN) for n in text_columns}, terminal)
        _narrow(widths, dict(enumerate(least)), terminal)
        if _total(widths) > terminal:
            return _as_lists(cells, terminal)
    cells.insert(1, ["-" * width for width in widths])
    if room:
        cells = [line for row in cells for line in _wrapped_row(row, widths)]

    def padded(header: str, cell: str, width: int) -> str:
        space = " " * (width - cell_len(cell))
        return space + cell if header in right else cell + space

    return ["  ".join(map(padded, headers, row, widths)).rstrip() for row in cells]


def _total(widths: Sequence[int]) -> int:
    return sum(widths) + 2 * (len(widths) - 1)


def _narrow(widths: list[int], least: dict[int, int], room: int) -> None:
    """Narrows the widest of those columns, down to their least widths, until the table fits."""
    for number in least:
        widths[number] = min(widths[number], max(room, least[number]))
    while _total(widths) > room and (wide := [n for n in least if widths[n] > least[n]]):
        widths[max(wide, key=widths.__getitem__)] -= 1


def _as_lists(cells: Sequence[Sequence[str]], room: int) -> list[str]:
    headers, *rows = cells
    lines = []
    for row in rows or [[""] * len(headers)]:
        for header, cell in zip(headers, row, strict=True):
            lines += _wrapped(f"{header}: {cell}" if header else cell, room)
        lines.append("")
    return lines[:-1]


def _wrapped(cell: str, width: int) -> list[str]:
    from rich.cells import cell_len, chop_cells

    if cell_len(cell) <= width:
        return [cell]
    lines = textwrap.wrap(cell, width, subsequent_indent=" ")
    # A wide character takes two columns.
    return [part for line in lines for part in chop_cells(line, width)]


def _wrapped_row(row: Sequence[str], widths: Sequence[int]) -> list[list[str]]:
    cells = list(map(_wrapped, row, widths))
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
