"""A random token that distinguishes identical computers and reveals nothing else."""

import contextlib
import hashlib
import os
import re
import secrets
from pathlib import Path

from benchsuite_runner.files import write_atomically


def host_id(folder: Path | None) -> str | None:
    """None where the token cannot be kept: a new one each run would look like a new host."""
    if named := os.environ.get("BENCHSUITE_HOST_ID", "").strip():
        fits = re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}", named)
        return named if fits else hashlib.sha256(os.fsencode(named)).hexdigest()[:16]
    if folder is None:
        return None
    path = folder / ".host-id"
    with contextlib.suppress(OSError, ValueError):
        if re.fullmatch(r"[0-9a-f]{16}", kept := path.read_text(encoding="ascii").strip()):
            return kept
    token = secrets.token_hex(8)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        write_atomically(path, f"{token}\n".encode())
    except OSError:
        return None
    return token
