"""Reads a bundle from bytes, plain or gzipped, validates it and computes its id."""

import hashlib
import itertools
import json
import re
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from pydantic import ValidationError

from benchsuite_runner.errors import BundleError, InputError, TooLargeError, unreadable
from benchsuite_runner.schema import canonical
from benchsuite_runner.schema.bundle import FORMAT_VERSION, Bundle

MAX_BUNDLE_BYTES = 32 * 2**20
MAX_NESTING = 20
MAX_VALUES = 2_000_000

_GZIP_MAGIC = b"\x1f\x8b"
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}"'))
_DEPTH_CHANGE = {ord("["): 1, ord("{"): 1, ord("]"): -1, ord("}"): -1}


@dataclass(frozen=True)
class Received:
    """A valid bundle, with its canonical bytes and their SHA-256."""

    bundle: Bundle
    content: bytes
    bundle_id: str


class Canonical(bytes):
    """Bytes that are already in canonical form, so `read_bundle` skips that step."""


def read_bundle(data: bytes) -> Received:
    content = data if isinstance(data, Canonical) else canonical_form(data)
    return Received(validate(content), content, hashlib.sha256(content).hexdigest())


def canonical_form(data: bytes) -> Canonical:
    text = _without_markdown_fence(_decode(_decompress(data)))
    if not text.strip():
        raise BundleError("it is empty; a bundle is the JSON file that `benchsuite run` writes")
    _check_shape(text.encode())
    try:
        document = canonical.parse(text)
    except json.JSONDecodeError as error:
        cut_off = error.pos >= len(text.rstrip()) or error.msg.startswith("Unterminated")
        remedy = "it looks cut off, so copy it again" if cut_off else "use the file as written"
        where = f"line {error.lineno} column {error.colno}"
        raise BundleError(f"it is not valid JSON ({error.msg}, {where}); {remedy}") from None
    except ValueError:
        raise BundleError("it holds a number with thousands of digits") from None
    _check_version(document)
    return Canonical(canonical.write(document))


def read_bundle_file(path: str | Path) -> Received:
    try:
        with open(path, "rb") as file:
            return read_bundle(read_limited(file))
    except OSError as error:
        raise unreadable(path, error) from None
    except InputError as error:
        raise InputError(f"{path} is not a usable bundle: {error}") from None


def read_limited(file: BinaryIO) -> bytes:
    """Read enough to tell whether the size limit is passed, and no more."""
    return file.read(MAX_BUNDLE_BYTES + 1)


def validate(content: bytes) -> Bundle:
    try:
        return Bundle.model_validate_json(content)
    except ValidationError as error:
        first = error.errors(include_url=False, include_input=False, include_context=False)[0]
        field = ".".join(str(part)[:50] for part in first["loc"])
        message = first["msg"].removeprefix("Value error, ")
        if first["type"] == "extra_forbidden":
            message = "no such field; if a newer benchsuite wrote it, upgrade this one"
        elif first["type"] == "literal_error":
            message += "; if a newer benchsuite wrote it, upgrade this one"
        if not field and (named := re.fullmatch(r"([\w.]+): (.*)", message)):
            field, message = named.groups()
        if error.error_count() > 1:
            message += f" (and {error.error_count() - 1} more errors)"
        raise BundleError(message, field or None) from None


def too_large() -> TooLargeError:
    return TooLargeError(f"it is larger than {MAX_BUNDLE_BYTES >> 20} MiB, the limit for a bundle")


def _decompress(data: bytes) -> bytes:
    if len(data) > MAX_BUNDLE_BYTES:
        raise too_large()
    if not data.startswith(_GZIP_MAGIC):
        return data
    inflater = zlib.decompressobj(wbits=31)
    try:
        data = inflater.decompress(data, MAX_BUNDLE_BYTES + 1)
    except zlib.error as error:
        raise BundleError(f"its gzip data is damaged ({error}); copy it again") from None
    if len(data) > MAX_BUNDLE_BYTES:
        raise too_large()
    if not inflater.eof:
        raise BundleError("its gzip data is cut off; copy it again")
    if inflater.unused_data.strip(b"\0\r\n"):
        raise BundleError("it holds several gzip files joined together; pass them separately")
    return data


def _decode(data: bytes) -> str:
    try:
        return data.decode(json.detect_encoding(data)).lstrip("\ufeff")
    except UnicodeDecodeError as error:
        raise BundleError(
            f"it is not UTF-8 or UTF-16 text (at byte {error.start}); save it as UTF-8"
        ) from None


def _without_markdown_fence(text: str) -> str:
    """A bundle that was copied out of a forum post may still have its Markdown fence."""
    if text.lstrip().startswith("```"):
        return text.strip().partition("\n")[2].removesuffix("```")
    return text


def _check_shape(data: bytes) -> None:
    """Refuse what would take much memory or stack to parse, before parsing it."""
    if data.count(b",") + data.count(b"[") + data.count(b"{") > MAX_VALUES:
        raise TooLargeError(f"it holds more than {MAX_VALUES:,} values, the limit for a bundle")
    marks = data.replace(b"\\\\", b"").replace(b'\\"', b"").translate(None, _NOT_STRUCTURE)
    marks = marks.replace(b'""', b"")
    if len(marks) > 4 * MAX_VALUES:
        raise BundleError("it is not valid JSON: its brackets and quotes do not match")
    brackets = b"".join(marks.split(b'"')[::2])
    depths = itertools.accumulate(map(_DEPTH_CHANGE.__getitem__, brackets))
    if max(depths, default=0) > MAX_NESTING:
        raise BundleError(f"it is nested more than {MAX_NESTING} deep, the limit for a bundle")


def _check_version(document: object) -> None:
    if not isinstance(document, dict) or "format_version" not in document:
        raise BundleError(
            "missing, so this JSON is not a bundle; use the file that `benchsuite run` wrote",
            "format_version",
        )
    version = document["format_version"]
    if type(version) is int and version > FORMAT_VERSION:
        raise BundleError(
            f"the bundle has format {version} and this benchsuite reads up to format "
            f"{FORMAT_VERSION}; upgrade benchsuite",
            "format_version",
        )
