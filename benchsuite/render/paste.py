"""Prints what an import parsed and stored."""

from collections.abc import Iterator, Sequence

from benchsuite_registry.importers.parse import Paste
from benchsuite_registry.importers.summary import record_lines
from benchsuite_registry.store.transaction import Receipt
from benchsuite_runner.hardware.identity import machine_name


def paste_lines(paste: Paste, receipts: Sequence[Receipt]) -> Iterator[str]:
    for number, record in enumerate(paste.records, 1):
        yield f"Record {number}: {record.label or machine_name(record.fingerprint)}"
        yield from (f"  {line}" for line in record_lines(record))
        yield ""
    yield from map(str, receipts)
    if not receipts:
        yield "Nothing was stored."
