"""A document as a file that is safe to show to others."""

import dataclasses
import os
from collections.abc import Sequence
from pathlib import Path

from benchsuite_registry.reports.document import Document
from benchsuite_registry.reports.html import to_html
from benchsuite_registry.reports.markdown import to_markdown
from benchsuite_runner.errors import InputError
from benchsuite_runner.files import check_writable, write_atomically
from benchsuite_runner.privacy import masked
from benchsuite_runner.wording import listed

_RENDERERS = {".md": to_markdown, ".html": to_html}
SUFFIXES = tuple(_RENDERERS)


def checked_path(path: str | Path, suffixes: Sequence[str] = SUFFIXES) -> Path:
    """Call it before the work, so that no result is lost for want of a place to save it."""
    file = Path(os.path.expanduser(path))
    if file.suffix.lower() not in suffixes:
        endings = listed(suffixes, "or")
        raise InputError(f"cannot save a report as {file.name}; end its name in {endings}")
    check_writable(file)
    return file


def exported(document: Document, suffix: str) -> str:
    """The file's text, without secrets, the home folder, or the user's and the host's names."""
    return _RENDERERS[suffix.lower()](masked_document(document))


def masked_document(document: Document) -> Document:
    fields = masked(vars(document) | {"facts": list(document.facts.items())})
    return dataclasses.replace(document, **fields | {"facts": dict(fields["facts"])})


def save(document: Document, path: str | Path) -> None:
    file = checked_path(path)
    write_atomically(file, exported(document, file.suffix).encode())
