"""A temporary copy of the user's project, as it is or at a git revision, for `ab` to run in."""

import contextlib
import os
import shutil
import subprocess
from collections import deque
from collections.abc import Collection
from pathlib import Path

from benchsuite_runner.errors import InputError

_LARGEST_FILE_BYTES, _MOST_BYTES = 20 * 2**20, 200 * 2**20
_MOST_FOLDER_ENTRIES, _MOST_ENTRIES = 1000, 10_000
_LEFT_OUT = (".git", "__pycache__")


def _git(folder: Path, *arguments: str, index: Path | None = None) -> str | None:
    """None if git fails. With `index`, the repository's own index is not used."""
    environment = os.environ | ({"GIT_INDEX_FILE": str(index)} if index else {})
    with contextlib.suppress(FileNotFoundError):
        done = subprocess.run(["git", *arguments], cwd=folder, env=environment, capture_output=True)
        return None if done.returncode else os.fsdecode(done.stdout).rstrip("\n")
    return None


def repository_of(folder: Path) -> Path | None:
    while not folder.is_dir():
        folder = folder.parent
    return Path(root).resolve() if (root := _git(folder, "rev-parse", "--show-toplevel")) else None


def commit_of(folder: Path, revision: str) -> str:
    if (root := repository_of(folder)) is None:
        raise InputError(f"--rev needs git and a repository, and {folder} is not in one")
    commit = _git(root, "rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")
    if not commit:
        raise InputError(f"{root} has no revision {revision!r}; `git log --oneline` lists them")
    return commit


class ProjectCopy:
    """Holds the project of `folder`, and the current folder, at their own paths below `base`.

    What is too large to copy is linked, and listed in `linked`. So is all that lies around them,
    so that a path such as ../data still leads to the data.
    """

    def __init__(self, base: Path, folder: Path, commit: str | None, scratch: Path) -> None:
        self._base, self._scratch = base, scratch.resolve()
        self._bytes = self._entries = 0
        self.linked: list[Path] = []
        current = Path.cwd().resolve()
        self.root = repository_of(folder) or (current if folder.is_relative_to(current) else folder)
        self.tracked: set[Path] = set()
        self.path_of(self.root).mkdir(parents=True)
        if commit:
            self._check_out(commit)
        for wanted in (folder, current):
            if wanted.is_dir():
                self.path_of(wanted).mkdir(parents=True, exist_ok=True)
        self._copy(self.root)
        if not current.is_relative_to(self.root):
            self._copy(current, without=[self.root])
        for parent in {*self.root.parents, *current.parents}:
            if not (parent.is_relative_to(self.root) or parent.is_relative_to(current)):
                self._link_entries(parent)

    def path_of(self, path: Path) -> Path:
        return self._base / path.drive.strip(":\\") / path.relative_to(path.anchor)

    def _check_out(self, commit: str) -> None:
        """Untracked files, such as data, then come from the work tree."""
        index, prefix = self._base.with_suffix(".index"), self.path_of(self.root).as_posix()
        for command in (("read-tree", commit), ("checkout-index", "--all", f"--prefix={prefix}/")):
            if _git(self.root, "-c", "core.splitIndex=false", *command, index=index) is None:
                raise InputError(f"git could not check out {commit[:12]} of {self.root}")
        names = (_git(self.root, "ls-files", "-z") or "").split("\0")
        self.tracked = {self.root / name for name in names if name}

    def _copy(self, root: Path, without: Collection[Path] = ()) -> None:
        """Level by level, so that the limits are reached in the deepest folders."""
        folders = deque([root])
        while folders:
            for entry in _entries_of(folders.popleft()):
                target = self.path_of(entry)
                if entry.name in _LEFT_OUT or entry == self._scratch or entry in without:
                    continue
                if target.is_dir() and entry.is_dir() and not target.is_symlink():
                    folders.append(entry)
                elif entry in self.tracked or os.path.lexists(target):
                    continue
                elif not self._can_copy(entry):
                    self._link(entry)
                    self.linked += [] if _is_tooling(entry) else [entry]
                elif entry.is_dir():
                    target.mkdir()
                    folders.append(entry)
                else:
                    shutil.copy2(entry, target)

    def _can_copy(self, entry: Path) -> bool:
        self._entries += 1
        if self._entries > _MOST_ENTRIES or entry.is_symlink() or not os.access(entry, os.R_OK):
            return False
        if entry.is_dir():
            is_apart = _is_tooling(entry) or os.path.ismount(entry)
            return not is_apart and len(_entries_of(entry)) <= _MOST_FOLDER_ENTRIES
        size = entry.stat().st_size
        if not entry.is_file() or size > min(_LARGEST_FILE_BYTES, _MOST_BYTES - self._bytes):
            return False
        self._bytes += size
        return True

    def _link_entries(self, folder: Path) -> None:
        for entry in _entries_of(folder):
            if entry != self._scratch:
                self._link(entry)

    def _link(self, entry: Path) -> None:
        # It may be there already, and Windows makes links only in Developer Mode.
        with contextlib.suppress(OSError):
            self.path_of(entry).symlink_to(entry, entry.is_dir())


def _entries_of(folder: Path) -> list[Path]:
    with contextlib.suppress(OSError):
        return sorted(folder.iterdir())
    return []


def _is_tooling(entry: Path) -> bool:
    """A hidden folder, or a Python environment."""
    marks = (entry / "pyvenv.cfg", entry / "conda-meta")
    return os.path.isdir(entry) and (entry.name.startswith(".") or any(map(os.path.exists, marks)))
