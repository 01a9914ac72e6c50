"""Finds the files that a script wrote, and reads enough of each to compare it."""

import contextlib
import os
import sys
import time
import zlib
from collections import deque
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from benchsuite_runner.privacy import mask
from benchsuite_runner.protocol import WrittenFile
from benchsuite_runner.worker.results import samples
from benchsuite_runner.worker.results.printed import LONGEST_LINE, MOST_LINES

_SEARCH_SECONDS, _MOST_FILES, _MOST_BYTES, _MOST_TEXT_BYTES = 2.0, 50, 2**28, 2**23
_NOT_RESULTS = ("__pycache__", "site-packages", "node_modules", "wandb", "mlruns", "swanlog")
# Other formats hold dates, or a model's settings, so only their names are compared.
_PLAIN_DATA = (".pkl", ".pickle", ".parquet", ".png", ".jpg", ".jpeg", ".wav")


def written_files(places: Iterable[str], since: float) -> dict[str, WrittenFile]:
    """`places` are files and folders. A name is relative to the first place that holds it."""
    found: dict[Path, tuple[str, WrittenFile]] = {}
    for name, path in _changed_since(places, since):
        if path not in found and len(found) < _MOST_FILES:
            with contextlib.suppress(OSError):
                found[path] = mask(name), _read(path)
    return dict(found.values())


def _changed_since(places: Iterable[str], since: float) -> Iterator[tuple[str, Path]]:
    """The nearest first, since a folder of data may be too large to search."""
    roots = [Path(os.path.abspath(place)) for place in places if os.path.exists(place)]
    due, left = time.monotonic() + _SEARCH_SECONDS, deque((root, root) for root in roots)
    while left and time.monotonic() < due:
        root, path = left.popleft()
        with contextlib.suppress(OSError):
            if path.is_file() and path.stat().st_mtime >= since:
                yield path.relative_to(root).as_posix(), path
            elif path.is_dir() and (path == root or not path.is_symlink()):
                names = sorted(n for n in os.listdir(path) if n[0] != "." and n not in _NOT_RESULTS)
                left += ((root, path / name) for name in names)


def _read(path: Path) -> WrittenFile:
    if (size := path.stat().st_size) > _MOST_BYTES:
        return WrittenFile()
    content = path.read_bytes()
    file = WrittenFile(zlib.crc32(content) if path.suffix in _PLAIN_DATA else None)
    with contextlib.suppress(Exception):
        if (arrays := _saved_arrays(path)) is not None:
            file.values = samples.numbers_of(arrays)
            if isinstance(arrays, dict):
                file.lines = [mask(str(key)) for key in arrays][:MOST_LINES]
        elif size <= _MOST_TEXT_BYTES and b"\0" not in content:
            lines, half = content.decode().splitlines(), MOST_LINES // 2
            kept = lines[:half] + lines[half:][-half:]
            file.lines = [mask(line[:LONGEST_LINE]) for line in kept]
    return file


def _saved_arrays(path: Path) -> Any:
    """Only with a library that the script has imported, and without running code in the file."""
    if path.suffix in (".npy", ".npz"):
        loaded = sys.modules["numpy"].load(path)
        return dict(loaded) if path.suffix == ".npz" else loaded
    if path.suffix in (".pt", ".pth", ".ckpt"):
        return sys.modules["torch"].load(path, map_location="cpu", weights_only=True)
    if path.suffix == ".safetensors":
        return sys.modules["safetensors.torch"].load_file(path)
    return None
