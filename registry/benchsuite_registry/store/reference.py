"""The reference bundles that ship with benchsuite."""

import hashlib
from functools import cache
from pathlib import Path

_PACKAGE = Path(__file__).parents[1]


def shipped_folder() -> Path:
    """Inside the package when it is installed, and `data/` in a checkout."""
    installed = _PACKAGE / "_data"
    return installed if installed.is_dir() else _PACKAGE.parents[1] / "data"


def reference_files(folder: Path | None) -> list[Path]:
    return sorted([*folder.rglob("*.json"), *folder.rglob("*.json.gz")]) if folder else []


@cache
def rules_digest() -> str:
    """Changes with any code that decides what the index holds, so that the index is rebuilt."""
    import benchsuite_runner

    runner = Path(benchsuite_runner.__file__).parent
    files = [
        *(_PACKAGE / "store" / name for name in ("schema.sql", "rows.py", "draft.py")),
        *(_PACKAGE / "analysis" / f"{name}.py" for name in ("derive", "plausibility", "naming")),
        *(
            f
            for part in ("suite", "stats", "hardware", "schema")
            for f in (runner / part).rglob("*.py")
        ),
    ]
    return digest_of(sorted(files))


def digest_of(files: list[Path]) -> str:
    digest = hashlib.sha256()
    for file in files:
        digest.update(file.read_bytes())
    return digest.hexdigest()[:16]
