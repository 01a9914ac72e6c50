"""Tables with a row for each epoch: fastai's, skorch's, and Ultralytics' results.csv."""

import re
from collections.abc import Iterator, Sequence

from benchsuite_registry.importers import values
from benchsuite_registry.importers.parsed import Epoch, Line, Parsed, ParseWarning

NAME = "fastai's and skorch's tables, Ultralytics' results.csv"

_CLOCK = re.compile(r"\d{1,4}(?::\d\d){1,2}")
_NUMBER = re.compile(r"\d{1,7}(?:[.,]\d{1,20})?(?:[eE][-+]?0?\d)?")
_EPOCH = re.compile(r"([0-9]{1,7})(?:[.,]0+)?")
_MAX_GAP_LINES = 5

_TableRow = tuple[int, dict[str, str]]


def parse(lines: Sequence[Line]) -> Iterator[Parsed]:
    for rows in _tables(lines):
        clock, previous = 0.0, 0
        for line, row in rows:
            epoch, time = int(row["epoch"]), row.get("time", row.get("dur", ""))
            is_cumulative = "lr/pg0" in row
            if _CLOCK.fullmatch(time):
                seconds, resolution = values.clock_seconds(time), 1.0
            elif _NUMBER.fullmatch(time) and (is_cumulative or "dur" in row):
                seconds, resolution = float(time.replace(",", ".")), 0.01
            else:
                yield ParseWarning(line, "this row has no time with a known unit, so it is ignored")
                continue
            if is_cumulative:
                # The clock starts again where a run was resumed.
                own = seconds - clock if seconds > clock else seconds
                clock, seconds, previous = seconds, own * (epoch == previous + 1), epoch
            if 1e-3 < seconds < 1e8:
                found = Epoch(
                    line, "train", round(seconds, 6), resolution, epoch, None, None, "torch"
                )
                found.with_validation = any(name.startswith("val") for name in row)
                yield found


def _tables(lines: Sequence[Line]) -> list[list[_TableRow]]:
    tables: list[list[_TableRow]] = []
    header: list[str] = []
    separator, latest = "", 0
    for number, text in values.short(lines):
        if ("epoch" in text or "Epoch" in text or "EPOCH" in text) and ":" not in text:
            mark = max(",;", key=text.count) if "," in text or ";" in text else r"\s|"
            if "epoch" in (cells := _cells(text.lower(), mark)) and {"time", "dur"} & set(cells):
                header, separator, latest = cells, mark, number
                tables.append([])
                continue
        if not header or number > latest + _MAX_GAP_LINES:
            continue
        cells = _cells(text, separator)
        # A row may lack a metric, but the last column is still last.
        row = dict(zip(header, cells, strict=False)) | dict(
            zip(header[-1:], cells[-1:], strict=False)
        )
        if len(cells) > 1 and (epoch := _EPOCH.fullmatch(row.get("epoch", ""))):
            tables[-1].append((latest := number, row | {"epoch": epoch[1]}))
    return tables


def _cells(text: str, separators: str) -> list[str]:
    cells = (cell.strip(' "*') for cell in re.split(f"[{separators}]", text))
    return [cell for cell in cells if cell or separators in ",;"]
