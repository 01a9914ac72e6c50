"""The reference bundles that ship with benchsuite."""

import hashlib
from pathlib import Path

_PACKAGE = Path(__file__).parents[1]


def shipped_folder() -> Path:
    """Inside the package when it is installed, and `data/` in a checkout."""
    installed = _PACKAGE / "_data"
    return installed if installed.is_dir() else _PACKAGE.parents[1] / "data"


def reference_files(folder: Path | None) -> list[Path]:
    return sorted([*folder.rglob("*.json"), *folder.rglob("*.json.gz")]) if folder else []


def digest_of(files: list[Path]) -> str:
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:16]
