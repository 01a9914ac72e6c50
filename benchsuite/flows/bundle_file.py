"""Where a run's bundle is written, and how an unfinished one is found again."""

import contextlib
import gzip
import itertools
import os
import uuid
from collections.abc import Callable
from datetime import datetime
from pathlib import Path

from benchsuite_runner.errors import BenchsuiteError, InputError
from benchsuite_runner.files import (
    data_folder,
    delete_file,
    replace_file,
    temporary_beside,
    write_atomically,
)
from benchsuite_runner.schema.bundle import Bundle
from benchsuite_runner.schema.reading import read_bundle_file

_HEAD_BYTES = 4096


def results_folder() -> Path:
    named = os.environ.get("BENCHSUITE_RESULTS")
    return Path(named) if named else data_folder() / "runs"


def _latest_run_file() -> Path:
    """Holds the path of the latest run's bundle, wherever `--out` put it."""
    return data_folder() / "latest-run"


def new_name() -> str:
    return f"benchsuite-{datetime.now():%Y%m%d-%H%M%S}-{uuid.uuid4().hex[:4]}.json"


def new_path(out: Path | None) -> Path:
    """A path for a new bundle. Checks that it is writable before the run starts."""
    path = (out or results_folder()).expanduser()
    if out is None or path.is_dir():
        path /= new_name()
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not an ordinary file; use `--out -` to stream the bundle")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        probe = temporary_beside(path)
        probe.touch()
        delete_file(probe)
    except OSError as error:
        raise InputError(
            f"cannot write to {path.parent}: {error.strerror}; name another file with --out"
        ) from None
    return path.resolve()


def log_beside(bundle: Path) -> Path:
    return bundle.with_name(f"{bundle.name.removesuffix('.gz').removesuffix('.json')}.workers.log")


def backup_existing(path: Path, notice: Callable[[str], None]) -> None:
    if path.exists() and path.stat().st_size:
        backups = (path.with_name(f"{path.name}.{n}.bak") for n in itertools.count(1))
        replace_file(path, backup := next(name for name in backups if not name.exists()))
        notice(f"{path} was already there, and is now {backup.name}.")


def remember(path: Path) -> None:
    with contextlib.suppress(OSError):
        _latest_run_file().parent.mkdir(parents=True, exist_ok=True)
        _latest_run_file().write_bytes(os.fsencode(path))


def save(content: bytes, path: Path) -> None:
    if path.suffix == ".gz":
        content = gzip.compress(content, mtime=0)
    try:
        write_atomically(path, content)
    except OSError as error:
        raise BenchsuiteError(
            f"cannot write {path}: {error.strerror}. Its earlier content is kept; "
            "fix that, then run again with --resume"
        ) from None


def to_resume(out: Path | None) -> tuple[Bundle, Path]:
    """The run in `out`; else the latest if a case of it failed; else the latest unfinished one."""
    if out and not out.is_dir():
        bundle = read_bundle_file(out).bundle
        if bundle.plan is None or bundle.origin != "measured":
            raise InputError(f"{out} is not a run that can be resumed; start a new run")
        return bundle, out.resolve()
    files = list((out or results_folder()).glob("*.json"))
    if out is None:
        with contextlib.suppress(OSError):
            files.append(Path(os.fsdecode(_latest_run_file().read_bytes())))
    files = sorted(filter(Path.is_file, files), key=os.path.getmtime, reverse=True)
    for file in files:
        with file.open("rb") as handle:
            if file != files[0] and b'"complete": true' in handle.read(_HEAD_BYTES):
                continue
        with contextlib.suppress(InputError):
            bundle, path = to_resume(file)
            if bundle.can_resume and (file == files[0] or not bundle.complete):
                return bundle, path
    raise InputError("there is no unfinished run to resume; name its bundle with --out")
