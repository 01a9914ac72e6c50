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
_FILE_LOADERS = (importlib.machinery.SourceFileLoader, importlib.machinery.ExtensionFileLoader)


class Patches:
    def __init__(self) -> None:
        self._undo: list[Undo] = []
        self._listener = _ImportListener()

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

    def wrap(self, owner: Any, path: str, around: Callable[..., Any]) -> Undo:
        """Make a function or method call `around(real, ...)`. `path` may be `Run.__init__`."""
        *parents, name = path.split(".")
        owner = functools.reduce(getattr, parents, owner)
        real = getattr(owner, name)

        @functools.wraps(real)
        def wrapped(*arguments: Any, **options: Any) -> Any:
            return around(real, *arguments, **options)

        return self.replace(owner, name, wrapped)

    def after_import(self, name: str, action: Callable[[], object]) -> None:
        """Importing a framework first would undo what the script sets before its own import."""
        if name in sys.modules:
            action()
            return
        if self._listener not in sys.meta_path:
            sys.meta_path.insert(0, self._listener)
            self.on_undo(lambda: sys.meta_path.remove(self._listener))
        self._listener.actions[name] = action

    def wrap_after_import(self, module: str, path: str, around: Callable[..., Any]) -> None:
        self.after_import(module, lambda: self.wrap(sys.modules[module], path, around))


class _ImportListener(importlib.abc.MetaPathFinder):
    def __init__(self) -> None:
        self.actions: dict[str, Callable[[], object]] = {}

    def find_spec(self, name: str, *_: Any, **__: Any) -> importlib.machinery.ModuleSpec | None:
        if (action := self.actions.pop(name, None)) is None:
            return None
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self.actions[name] = action
        if spec and isinstance(spec.loader, _FILE_LOADERS):
            load = spec.loader.exec_module

            def exec_module(module: ModuleType) -> None:
                vars(spec.loader).pop("exec_module", None)
                load(module)
                action()

            vars(spec.loader)["exec_module"] = exec_module
        return spec
