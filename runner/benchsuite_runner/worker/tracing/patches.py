"""Changes to other libraries that can all be undone."""

import contextlib
import functools
import importlib.abc
import importlib.machinery
import importlib.util
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

Undo = Callable[[], object]


class Patches:
    def __init__(self) -> None:
        self._undo: list[Undo] = []

    def on_undo(self, undo: Undo) -> None:
        self._undo.append(undo)

    def undo(self) -> None:
        while self._undo:
            with contextlib.suppress(Exception):
                self._undo.pop()()

    def replace(self, owner: Any, name: str, value: Any) -> Undo:
        """Returns a function that undoes just this change."""
        inherited, real = name not in vars(owner), getattr(owner, name)

        def restore() -> None:
            # A library that has wrapped it since keeps its own wrapper.
            if vars(owner).get(name) is not value:
                return
            if inherited:
                delattr(owner, name)
            else:
                setattr(owner, name, real)

        setattr(owner, name, value)
        self.on_undo(restore)
        return restore

    def wrap(self, owner: Any, name: str, around: Callable[..., Any]) -> Undo:
        """Make a function or method call `around(real, ...)`."""
        real = getattr(owner, name)

        @functools.wraps(real)
        def wrapped(*arguments: Any, **options: Any) -> Any:
            return around(real, *arguments, **options)

        return self.replace(owner, name, wrapped)

    def after_import(self, name: str, action: Callable[[], None]) -> None:
        """Importing a framework first would undo what the script sets before its own import."""
        if name in sys.modules:
            action()
            return
        finder = _ImportListener(name, action)
        sys.meta_path.insert(0, finder)
        self.on_undo(lambda: sys.meta_path.remove(finder))


class _ImportListener(importlib.abc.MetaPathFinder):
    def __init__(self, name: str, action: Callable[[], None]) -> None:
        self._name, self._action, self._searching = name, action, False

    def find_spec(self, name: str, *_: Any, **__: Any) -> importlib.machinery.ModuleSpec | None:
        if name != self._name or self._searching:
            return None
        self._searching = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._searching = False
        if spec is None or not isinstance(spec.loader, importlib.machinery.SourceFileLoader):
            return spec
        loader = spec.loader

        def exec_module(module: ModuleType) -> None:
            del loader.exec_module
            loader.exec_module(module)
            self._action()

        loader.exec_module = exec_module  # type: ignore[method-assign]
        return spec
