"""A document for a terminal."""

import textwrap
from collections.abc import Iterator, Sequence
from itertools import zip_longest

from benchsuite_registry.reports.document import (
    Code,
    Document,
    Heading,
    Link,
    Notes,
    ReportBlock,
    Table,
    Text,
    code_lines,
    filled,
    plain,
)

WIDTH = 80
# Wrapping is slow, and a query can give 100,000 rows.
_MOST_WRAPPED_ROWS = 1000
_GAP, _NARROWEST_TEXT, _LONGEST_WORD = 2, 12, 32


def to_text(document: Document, width: int | None = None) -> str:
    """With no `width`, as in a pipe, each row of a table stays on one line."""
    rest = document.details if document.unfolded else []
    if not document.unfolded and document.details_hint and filled(document.details):
        rest = [Text(f"--details adds {document.details_hint}.")]
    parts = (text_lines(each, width) for each in ([Text(document.answer), *document.blocks], rest))
    return "\n\n".join("\n".join(lines) for lines in parts if lines)


def text_lines(blocks: Sequence[ReportBlock], width: int | None = None) -> list[str]:
    """What follows a heading of level 2 is indented, and has no empty lines."""
    lines: list[str] = []
    indent, is_joined = "", True
    for block in filled(blocks):
        if not isinstance(block, Text | Code | Link) and not _is_untitled_list(block):
            indent = ""
        if not (drawn := _lines(block, indent, width)):
            continue
        is_joined |= bool(indent) or isinstance(block, Code)
        lines += drawn if is_joined else ["", *drawn]
        is_joined = isinstance(block, Heading)
        if isinstance(block, Heading) and block.level > 1:
            indent = "   "
    return lines


def _is_untitled_list(block: ReportBlock) -> bool:
    return isinstance(block, Notes) and not block.title


def _lines(block: ReportBlock, indent: str, width: int | None) -> list[str]:
    match block:
        case Heading(text):
            return wrapped(text, width)
        case Text(text, label):
            return wrapped(f"{label}: {text}" if label else text, width, indent)
        case Notes(items, title):
            lines = [line for item in items for line in wrapped(item, width, f"{indent}- ")]
            return wrapped(title, width) + lines
        case Code(_, "patch"):
            return ["", *code_lines(block)]
        case Code():
            return [f"{indent}  {line.expandtabs(4)}".rstrip() for line in code_lines(block)]
        case Link(text, url):
            return wrapped(f"{text}: {url}", width, indent)
        case Table(title):
            return wrapped(title, width) + table_lines(block, width)
    return []


def wrapped(text: str, width: int | None, indent: str = "") -> list[str]:
    return textwrap.wrap(
        plain(text),
        min(width or WIDTH, WIDTH),
        initial_indent=indent,
        subsequent_indent=" " * len(indent),
        break_long_words=False,
        break_on_hyphens=False,
    )


def table_lines(table: Table, width: int | None = None) -> list[str]:
    """Nothing is cut short. If the columns cannot fit, each row is printed as a list."""
    from rich.cells import cell_len

    headers, rows = list(map(plain, table.headers)), table.cells()
    is_figure = table.figure_columns()
    name = is_figure.index(False) if False in is_figure else 0
    for number, row in enumerate(rows):
        row[name] = ">> " * (number in table.marked) + row[name]
    columns = list(zip(headers, *rows, strict=True))
    widths = [max(1, *map(cell_len, column)) for column in columns]
    is_wrapped = width and _table_width(widths) > width and len(rows) <= _MOST_WRAPPED_ROWS
    if width and is_wrapped:
        widths = _narrowed(columns, widths, is_figure, width)
        if _table_width(widths) > width:
            return list(_as_lists(headers, rows, width))[1:]

    def padded(cell: str, size: int, right: bool) -> str:
        return (str.rjust if right else str.ljust)(cell, size + len(cell) - cell_len(cell))

    lines: list[Sequence[str]] = [headers, ["-" * size for size in widths], *rows]
    if is_wrapped:
        lines = [
            line
            for row in lines
            for line in zip_longest(*map(_cell_lines, row, widths), fillvalue="")
        ]
    return [(" " * _GAP).join(map(padded, line, widths, is_figure)).rstrip() for line in lines]


def _as_lists(headers: list[str], rows: list[list[str]], width: int) -> Iterator[str]:
    for row in rows or [[""] * len(headers)]:
        yield ""
        for header, cell in zip(headers, row, strict=True):
            yield from _cell_lines((f"{header}: {cell}" if header else cell).rstrip(), width)


def _cell_lines(cell: str, width: int) -> list[str]:
    """Some characters take two columns, which textwrap does not know."""
    from rich.cells import cell_len, chop_cells

    if cell_len(cell) <= width:
        return [cell]
    lines = textwrap.wrap(cell, width, break_long_words=False, break_on_hyphens=False)
    return [part for line in lines for part in chop_cells(line, width)]


def _table_width(widths: list[int]) -> int:
    return sum(widths) + _GAP * (len(widths) - 1)


def _narrowed(
    columns: Sequence[Sequence[str]], widths: list[int], is_figure: list[bool], room: int
) -> list[int]:
    """Headers are narrowed first, then text, and then units."""
    from rich.cells import cell_len

    words = [max(map(cell_len, " ".join(column).split()), default=1) for column in columns]
    least = [min(word, _LONGEST_WORD) for word in words]
    of_cells = [
        max([least[n], _NARROWEST_TEXT, *map(cell_len, each[1:])]) for n, each in enumerate(columns)
    ]
    of_text = [room if is_figure[n] else max(size, _NARROWEST_TEXT) for n, size in enumerate(least)]
    widths = [min(size, room) for size in widths]
    for limits in (of_cells, of_text, least):
        while _table_width(widths) > room:
            if not (wide := [n for n, size in enumerate(widths) if size > limits[n]]):
                break
            widths[max(wide, key=widths.__getitem__)] -= 1
    return widths
