"""One module for each format that can be imported. Every module here is loaded automatically.

It defines `NAME`, the format's name for users, and `parse(lines)`, which scans the whole paste.
"""

import importlib
import pkgutil
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Protocol, cast

from benchsuite_registry.importers.parsed import Line, Parsed


class Parser(Protocol):
    NAME: str

    def parse(self, lines: Sequence[Line]) -> Iterable[Parsed]: ...


@cache
def all_parsers() -> list[Parser]:
    names = (module.name for module in pkgutil.iter_modules(__path__))
    return [cast(Parser, importlib.import_module(f"{__name__}.{name}")) for name in sorted(names)]
