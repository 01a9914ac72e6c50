"""Where the user's files live, and how to write one so that a crash leaves the old or the new."""

import contextlib
import os
import time
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path

import platformdirs

from benchsuite_runner.errors import InputError

TEMPORARY_SUFFIX = ".tmp"
_RETRY_WAITS_SECONDS = (0.01, 0.04, 0.15, 0.3, 0.5, 1.0)


def data_folder() -> Path:
    named = os.environ.get("BENCHSUITE_DATA_DIR")
    return Path(named) if named else platformdirs.user_data_path("benchsuite", appauthor=False)


def check_writable(file: Path) -> None:
    folder = file.absolute().parent
    if file.is_dir() or not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise InputError(f"cannot write {file}; name a file in a folder that you can write to")


def temporary_beside(path: Path) -> Path:
    return path.with_name(f".{uuid.uuid4().hex}{TEMPORARY_SUFFIX}")


def replace_file(source: Path, target: Path) -> None:
    _with_retries(lambda: os.replace(source, target))


def delete_file(path: Path) -> None:
    _with_retries(lambda: path.unlink(missing_ok=True))


def _with_retries(action: Callable[[], None]) -> None:
    """Windows refuses to move or delete a file while a virus scanner has it open."""
    for seconds in _RETRY_WAITS_SECONDS:
        with contextlib.suppress(PermissionError):
            return action()
        time.sleep(seconds)
    return action()


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a temporary path. Unless the block fails, that file then replaces `path`."""
    temporary = temporary_beside(path)
    try:
        yield temporary
        replace_file(temporary, path)
    finally:
        with contextlib.suppress(OSError):
            delete_file(temporary)


def write_atomically(path: Path, content: bytes, *, sync_parent: bool = True) -> None:
    with replacing(path) as temporary, temporary.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    if sync_parent:
        sync_folder(path.parent)


def sync_folder(folder: Path) -> None:
    """Make renames durable. Windows has no way to, and journals them itself."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
