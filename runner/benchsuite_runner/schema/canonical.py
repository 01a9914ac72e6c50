"""JSON parsed strictly and written in the canonical form of RFC 8785.

The rfc8785 package is the tests' oracle. It is pure Python and several times slower than
validating a bundle, so this module leaves the work to the standard library's C encoder and
mends the two things that it does differently: exponents, and the order of unusual keys.
"""

import json
import math
import re
from decimal import Decimal
from typing import Any

from benchsuite_runner.schema.errors import BundleError

_EXACT_INTEGERS = 2**53
_STRING_OR_EXPONENT = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"|(?<![\d.])[\d.]+e[-+]\d+')
_HAS_EXPONENT = re.compile(r"e[-+]\d")


def parse(text: str) -> Any:
    """Parse JSON, refusing repeated keys. Numbers and key order come out canonical."""
    return json.loads(
        text,
        parse_float=_number,
        parse_int=_integer,
        parse_constant=float,
        object_pairs_hook=_object,
    )


def write(document: Any) -> bytes:
    """The canonical bytes of a document that `parse` returned."""
    text = json.dumps(document, ensure_ascii=False, separators=(",", ":"))
    if _HAS_EXPONENT.search(text):
        text = _STRING_OR_EXPONENT.sub(_ecmascript_number, text)
    try:
        return text.encode()
    except UnicodeEncodeError:
        raise BundleError("a string holds half of a surrogate pair, which is not text") from None


def _number(text: str) -> float | int:
    value = float(text)
    if value.is_integer() and abs(value) < 1e16:
        return int(value)
    return value


def _integer(text: str) -> float | int:
    return int(text) if len(text) < math.log10(_EXACT_INTEGERS) else _number(text)


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        seen: set[str] = set()
        for key, _ in pairs:
            if key in seen:
                raise BundleError(f"the key {key[:50]!r} appears twice in one object")
            seen.add(key)
    if "".join(members).isascii():
        return dict(sorted(pairs))
    return dict(sorted(pairs, key=lambda pair: pair[0].encode("utf-16-be", "surrogatepass")))


def _ecmascript_number(match: re.Match[str]) -> str:
    text = match[0]
    if text[0] == '"':
        return text
    digits, exponent = text.split("e")
    if -7 < int(exponent) < 21:
        return format(Decimal(text), "f")
    return f"{digits}e{int(exponent):+d}"
