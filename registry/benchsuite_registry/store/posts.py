"""A bundle packed into a post, in a form that quoting, rewrapping and a web page leave readable.

It is xz in base32. So only capital letters and digits count, and all else can be dropped.
"""

import base64
import binascii
import lzma
import re
import textwrap
from collections.abc import Iterator

from benchsuite_runner.errors import BundleError, InputError, TooLargeError

MAX_PACKED_CHARACTERS = 500_000
MAX_UNPACKED_BYTES = 8 * 2**20
MAX_POSTS = 50
# A post's first words, which show that a text with no packed run is the start of one.
OPENING = "Measured with benchsuite"

_BEGIN, _END = "BEGIN BENCHSUITE RUN", "END BENCHSUITE RUN"
_MARKER = re.compile(b"(BEGIN|END)BENCHSUITERUN")
_LINE_LENGTH = 100
_NOT_BASE32 = bytes(set(range(256)) - set(b"ABCDEFGHIJKLMNOPQRSTUVWXYZ234567"))
# Additions that hold capitals or digits: HTML's tags and entities, JSON's escapes, `JD>` in a mail.
_MARKUP = re.compile(
    rb"\\u003[cC][^\n\\]{0,200}\\u003[eE]|\\u\w{4}|</?[A-Za-z][^<>\n]{0,200}>|&#?\w{1,8};"
    rb"|^[ >]{0,20}\w{1,4}>|=(?:20|3D|0D|0A)",
    re.MULTILINE,
)
_XZ_MEMORY_BYTES, _XZ_START = 2**26, base64.b32encode(b"\xfd7zXZ")
# The copies of one run start alike for longer than xz's headers are.
_IDENTIFYING_CHARACTERS = 400
_CUT = "the post is cut off or changed; copy all of it, from BEGIN to END BENCHSUITE RUN"


def pack(content: bytes) -> list[str]:
    """`content` is a bundle's canonical form."""
    packed = base64.b32encode(lzma.compress(content)).decode().rstrip("=")
    if len(content) > MAX_UNPACKED_BYTES or len(packed) > MAX_PACKED_CHARACTERS:
        raise TooLargeError("that run is too large for a post; attach its bundle file instead")
    return [_BEGIN, *textwrap.wrap(packed, _LINE_LENGTH), _END]


def runs_in_post(text: bytes) -> list[bytes | InputError]:
    """Each different run on a page, or what is wrong with it. Empty if the text is no post."""
    # Without its null bytes, the ASCII of UTF-16 is plain ASCII.
    text = text.replace(b"\0", b"")
    if not _MARKER.search(text.translate(None, _NOT_BASE32)):
        return [BundleError(_CUT)] if OPENING.encode() in text else []
    blocks = list(dict.fromkeys(_blocks(_MARKUP.sub(b"", text).translate(None, _NOT_BASE32))))
    if len(blocks) > MAX_POSTS:
        return [TooLargeError(f"the page holds over {MAX_POSTS} posts, the limit; split it")]
    unpacked = {block: _unpack(block) for block in blocks}
    whole = [block for block, content in unpacked.items() if isinstance(content, bytes)]
    found = (
        content
        for block, content in unpacked.items()
        # A reply often quotes only a part of a post that is on the page in full.
        if block in whole or not any(w.startswith(block[:_IDENTIFYING_CHARACTERS]) for w in whole)
    )
    return list(dict.fromkeys(found)) or [BundleError(_CUT)]


def _blocks(letters: bytes) -> Iterator[bytes]:
    parts = _MARKER.split(letters)
    marked = zip(parts[1::2], parts[2::2], strict=True)
    return (after for marker, after in marked if marker == b"BEGIN" and after.startswith(_XZ_START))


def _unpack(block: bytes) -> bytes | InputError:
    too_large = TooLargeError(
        f"the post exceeds the limit of {MAX_PACKED_CHARACTERS:,} characters, or of "
        f"{MAX_UNPACKED_BYTES >> 20} MiB unpacked; ask for the bundle file instead"
    )
    if len(block) > MAX_PACKED_CHARACTERS:
        return too_large
    unpacker = lzma.LZMADecompressor(lzma.FORMAT_XZ, _XZ_MEMORY_BYTES)
    try:
        # Whatever follows the xz stream is ignored, so any letter can fill the last group.
        packed = base64.b32decode(block + b"A" * (-len(block) % 8))
        content = unpacker.decompress(packed, MAX_UNPACKED_BYTES + 1)
    except (binascii.Error, lzma.LZMAError):
        return BundleError(_CUT)
    if len(content) > MAX_UNPACKED_BYTES:
        return too_large
    return content if unpacker.eof else BundleError(_CUT)
