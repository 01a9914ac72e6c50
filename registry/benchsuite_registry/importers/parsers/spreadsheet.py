"""A spreadsheet of timings as CSV. docs/import.md has the template."""

import csv
import re
from collections.abc import Iterator, Sequence
from typing import Any, get_args

from benchsuite_registry.importers import parsed, values
from benchsuite_runner.errors import InputError, TooLargeError
from benchsuite_runner.hardware.names import model_key, tidy
from benchsuite_runner.protocol import Device, Framework, Precision, Variant
from benchsuite_runner.schema.fingerprint import Gpu

NAME = "a CSV of timings"
MAX_ROWS = 100_000

_TIMES = {"seconds": 1, "epoch_seconds": 1, "minutes": 60, "epoch_minutes": 60}
_NAMES = ("machine", "cpu", "gpu")
_CHOICES: dict[str, tuple[str, ...]] = {
    "framework": get_args(Framework),
    "device": get_args(Device),
    "variant": get_args(Variant),
    "precision": get_args(Precision),
    "phase": ("train", "eval"),
    "kind": ("epoch", "mean_epoch", "total"),
}
_COUNTS = ("gpu_count", "batch_size", "steps_per_epoch", "epoch")
_COLUMNS = {*_TIMES, *_NAMES, *_CHOICES, *_COUNTS, "workload"}
_NOT_SETTINGS = {*_TIMES, *_NAMES, "gpu_count", "phase", "kind", "epoch"}
_ALIASES = {
    "label": "machine",
    "cpu_model": "cpu",
    "gpu_model": "gpu",
    "batch": "batch_size",
    "steps": "steps_per_epoch",
    "pytorch": "torch",
    "keras": "tensorflow",
    "tf": "tensorflow",
}
_SUMMARIES = {"total", "totals", "grand_total", "sum", "average", "mean", "合計", "итого"}
_EMPTY = {"", "-", "n/a", "na", "null", "none"}
_AMBIGUOUS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_GROUPED = re.compile(r"[1-9]\d{0,2}([., '])\d{3}(\1\d{3})*")

_CsvRow = tuple[int, dict[str, str]]


def parse(lines: Sequence[parsed.Line]) -> Iterator[parsed.Parsed]:
    for index, line in enumerate(lines[:50]):
        for separator in ",;\t|":
            header = [_word(cell) for cell in line.text[:2000].split(separator)]
            if _TIMES.keys() & header and set(_NAMES) & set(header):
                yield from _records(list(_rows(lines[index:], separator)), separator)
                return


def _word(cell: str) -> str:
    word = "_".join(re.findall(r"[^\W_]+", cell.casefold()))
    return _ALIASES.get(word, word)


def _rows(lines: Sequence[parsed.Line], separator: str) -> Iterator[_CsvRow]:
    if len(lines) > MAX_ROWS:
        raise TooLargeError(f"a CSV may have {MAX_ROWS:,} rows; split it")
    reader = csv.reader(
        (line.text + "\n" for line in lines), delimiter=separator, skipinitialspace=True
    )
    try:
        header = [_word(cell) for cell in next(reader)]
        known = [column for column in header if column in _COLUMNS]
        if len(set(known)) < len(known) or len(_TIMES.keys() & known) != 1:
            raise InputError(f"line {lines[0].number}: use each column once, and one time column")
        for cells in reader:
            number = lines[reader.line_num - 1].number
            if any(cell.strip() for cell in cells[len(header) :]):
                raise InputError(
                    f"line {number} has more cells than the header; put quotes around a value "
                    f"that holds {separator!r}"
                )
            row = {
                column: tidy(cell)
                for column, cell in zip(header, cells, strict=False)
                if column in _COLUMNS and tidy(cell).casefold().strip("-:") not in _EMPTY
            }
            is_note = len(row) < 2 and not {*_TIMES, *_NAMES} & row.keys()
            if not is_note and [_word(cell) for cell in cells] != header:
                yield number, row
    except csv.Error as error:
        raise InputError(f"line {lines[reader.line_num - 1].number} is not CSV: {error}") from None


def _records(rows: list[_CsvRow], separator: str) -> Iterator[parsed.Parsed]:
    times = [text for _, row in rows for column, text in row.items() if column in _TIMES]
    mark = _decimal_mark(times, separator)
    records: dict[tuple[str, ...], parsed.PasteRecord] = {}
    timings: dict[tuple[Any, ...], parsed.LogTiming] = {}
    ignored: list[parsed.ParseWarning] = []
    for number, row in rows:
        if any(_word(row.get(name, "")) in _SUMMARIES for name in _NAMES):
            yield parsed.ParseWarning(number, "this is a summary row, so it is ignored")
            continue
        if not any(name in row for name in _NAMES):
            raise InputError(f"line {number} names no machine, cpu or gpu; fill one in")
        fields = {column: _value(number, column, text) for column, text in row.items()}
        column = next((column for column in _TIMES if column in row), None)
        amount = _number(number, row[column], mark) if column else None
        if column is None or amount is None:
            why = f"{row[column][:50]!r} is not a time above 0" if column else "it has no time"
            ignored.append(parsed.ParseWarning(number, f"this row is ignored: {why}"))
            continue
        key = (*(model_key(row.get(name, "")) for name in _NAMES), str(fields.get("gpu_count", 1)))
        if key not in records:
            records[key] = _record(fields)
        settings = {k: v for k, v in fields.items() if k not in _NOT_SETTINGS}
        phase = fields.get("phase", "train")
        timing_key = (key, fields.get("phase"), *sorted(settings.items()))
        if timing_key not in timings:
            timings[timing_key] = parsed.LogTiming(phase, settings=settings)
            records[key].timings.append(timings[timing_key])
        timing, seconds = timings[timing_key], amount * _TIMES[column]
        if (kind := fields.get("kind", "epoch")) == "epoch":
            timing.epochs.append(parsed.Epoch(number, phase, seconds, 0, fields.get("epoch")))
        else:
            timing.durations.append(parsed.Duration(number, phase, seconds, None, kind, ""))
    if ignored and not records:
        raise InputError(f"no row has a time; line {ignored[0].line}: {ignored[0].text}")
    yield from records.values()
    yield from ignored


def _record(fields: dict[str, Any]) -> parsed.PasteRecord:
    gpu_count = fields.get("gpu_count", 1) if "gpu" in fields else 0
    gpus = [Gpu(model=values.name(fields.get("gpu")))] * gpu_count
    record = parsed.PasteRecord(values.with_gpus(gpus), label=fields.get("machine"))
    record.fingerprint.cpu.model = values.name(fields.get("cpu"))
    return record


def _value(line: int, column: str, text: str) -> Any:
    if column in _CHOICES:
        chosen = [choice for choice in _CHOICES[column] if _word(choice) == _word(text)]
        if not chosen:
            choices = ", ".join(_CHOICES[column])
            raise InputError(f"line {line}: {column} is {text[:50]!r}, not one of {choices}")
        return chosen[0]
    if column in _COUNTS:
        digits = re.sub(r"\D" if _GROUPED.fullmatch(text) else r"[.,]0+$", "", text)
        low = 0 if column == "epoch" or (column, digits) == ("gpu_count", "0") else 1
        high = 64 if column == "gpu_count" else 10**9
        if not re.fullmatch(r"[0-9]{1,10}", digits) or not low <= int(digits) <= high:
            problem = f"not a whole number up to {high:,}"
            raise InputError(f"line {line}: {column} is {text[:50]!r}, {problem}")
        return int(digits)
    return text[:200]


def _decimal_mark(times: list[str], separator: str) -> str | None:
    """The mark of the unambiguous values; else a point if commas separate cells; else None."""
    clear = (t for t in times if not _AMBIGUOUS.fullmatch(t) and not _GROUPED.fullmatch(t))
    marks = {found[1] for text in clear if (found := re.search(r"([.,])\d+(?:[eE].*)?$", text))}
    if len(marks) == 1:
        return marks.pop()
    return "." if separator == "," and not any("," in text for text in times) else None


def _number(line: int, text: str, mark: str | None) -> float | None:
    if mark is None and _AMBIGUOUS.fullmatch(text):
        raise InputError(
            f"line {line}: {text} may have a thousands separator or three decimals; "
            "write it without the separator, or with one more decimal"
        )
    mark = mark or ("," if text.rfind(",") > text.rfind(".") and text.count(",") == 1 else ".")
    whole, _, decimals = text.partition(mark)
    whole = re.sub(r"\D", "", whole) if _GROUPED.fullmatch(whole) else whole
    digits = f"{whole}.{decimals}" if decimals else whole
    is_number = re.fullmatch(r"[0-9]*\.?[0-9]+([eE][-+]?[0-9]{1,2})?", digits)
    return float(digits) if is_number and 1e-6 <= float(digits) < 1e6 else None
