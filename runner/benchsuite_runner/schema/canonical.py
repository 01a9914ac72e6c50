"""JSON parsed strictly and written in the canonical form of RFC 8785.

The tests check this against the rfc8785 package, which is many times slower than validating
a bundle, so this module leaves the writing to pydantic's compiled encoder and fixes the one thing
that it does differently: how whole, very small and very large numbers are spelled.
"""

import functools
import json
import re
from collections import Counter
from decimal import Decimal
from typing import Any

import pydantic_core

from benchsuite_runner.errors import BundleError

_ENDINGS = (re.compile(rb"\.0(?=[,\]}]|$)"), re.compile(rb"e[-+]?\d+(?=[,\]}]|$)"))
_NUMBER_CHARACTERS = b"-0123456789."


def parse(text: str) -> Any:
    """Parse JSON, refusing repeated keys. Keys come out in canonical order."""
    # A bundle has hundreds of objects, but only a few different sets of keys.
    in_order = functools.lru_cache(64)(_in_order)

    def ordered(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        members = dict(pairs)
        if len(members) < len(pairs):
            ((key, _),) = Counter(key for key, _ in pairs).most_common(1)
            raise BundleError(f"the key {key[:50]!r} appears twice in one object")
        result = in_order(tuple(members)).copy()
        result.update(members)
        return result

    return json.loads(text, object_pairs_hook=ordered)


def write(document: Any) -> bytes:
    """The canonical bytes of a document that `parse` returned."""
    try:
        text = pydantic_core.to_json(document)
    except ValueError:
        raise BundleError("a string holds invalid Unicode (a lone surrogate)") from None
    # With escapes blanked out, a position after an odd number of quotes is inside a string.
    plain = text.replace(b"\\\\", b"__").replace(b'\\"', b"__")
    pieces, copied, counted, quotes = [], 0, 0, 0
    spans = sorted(found.span() for ending in _ENDINGS for found in ending.finditer(plain))
    for start, end in spans:
        quotes, counted = quotes + plain.count(b'"', counted, start), start
        if quotes % 2 == 0:
            while start and text[start - 1] in _NUMBER_CHARACTERS:
                start -= 1
            pieces += [text[copied:start], _as_ecmascript(text[start:end])]
            copied = end
    return b"".join([*pieces, text[copied:]])


def _in_order(keys: tuple[str, ...]) -> dict[str, Any]:
    return dict.fromkeys(sorted(keys, key=lambda key: key.encode("utf-16-be", "surrogatepass")))


def _as_ecmascript(number: bytes) -> bytes:
    if number.endswith(b".0"):
        return b"0" if number == b"-0.0" else number[:-2]
    digits, exponent = number.decode().split("e")
    if -7 < int(exponent) < 21:
        return format(Decimal(number.decode()), "f").encode()
    return f"{digits}e{int(exponent):+d}".encode()
