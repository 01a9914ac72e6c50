"""One module for each format that can be imported.

A module needs only to be here. It has `FORM`, which says in a few words what it reads, and
`parse(lines)`, which looks through the whole paste and yields what it finds.
"""

import importlib
import pkgutil
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Protocol, cast

from benchsuite_registry.importers.decoding import Line
from benchsuite_registry.importers.parsed import Parsed


class Parser(Protocol):
    NAME: str

    def parse(self, lines: Sequence[Line]) -> Iterable[Parsed]: ...


@cache
def all_parsers() -> list[Parser]:
    names = (module.name for module in pkgutil.iter_modules(__path__))
    return [cast(Parser, importlib.import_module(f"{__name__}.{name}")) for name in sorted(names)]
