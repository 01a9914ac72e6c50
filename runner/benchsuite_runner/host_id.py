"""A random token that distinguishes identical computers and reveals nothing else."""

import contextlib
import hashlib
import os
import re
import secrets
from pathlib import Path

from benchsuite_runner.files import write_atomically

_FILE = ".host-id"


def existing_host_id(folder: Path | None) -> str | None:
    """None if this computer has never been measured."""
    if named := os.environ.get("BENCHSUITE_HOST_ID", "").strip():
        fits = re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}", named)
        return named if fits else hashlib.sha256(os.fsencode(named)).hexdigest()[:16]
    with contextlib.suppress(OSError, ValueError):
        kept = (folder / _FILE).read_text(encoding="ascii").strip() if folder else ""
        if re.fullmatch(r"[0-9a-f]{16}", kept):
            return kept
    return None


def host_id(folder: Path | None) -> str | None:
    """None where the token cannot be kept: a new one each run would look like a new host."""
    if (existing := existing_host_id(folder)) or folder is None:
        return existing
    token = secrets.token_hex(8)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        write_atomically(folder / _FILE, f"{token}\n".encode())
    except OSError:
        return None
    return token
