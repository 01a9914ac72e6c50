"""Reads files under / or under a copy of /proc and /sys. An unreadable file counts as empty."""

import os
from pathlib import Path

_MAX_BYTES = 16 * 2**20


class Tree:
    def __init__(self, root: Path | None = None) -> None:
        self.is_live = root is None
        self._root = str(root.resolve()) if root else "/"

    def text(self, name: str) -> str:
        path = self._locate(name)
        try:
            if path is None or not os.path.isfile(path):
                return ""
            with open(path, "rb") as file:
                return file.read(_MAX_BYTES).decode("utf-8-sig", "replace").strip("\0 \r\n")
        except OSError:
            return ""

    def number(self, name: str) -> int | None:
        try:
            return int(self.text(name))
        except ValueError:
            return None

    def exists(self, name: str) -> bool:
        path = self._locate(name)
        return path is not None and os.path.exists(path)

    def children(self, name: str) -> list[str]:
        path = self._locate(name)
        try:
            return sorted(os.listdir(path)) if path else []
        except OSError:
            return []

    def _locate(self, name: str) -> str | None:
        """None where a link in a copy leads out of it, to the host."""
        path = os.path.join(self._root, name.lstrip("/"))
        if self.is_live:
            return path
        real = os.path.realpath(path)
        return real if Path(real).is_relative_to(self._root) else None
