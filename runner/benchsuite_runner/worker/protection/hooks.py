"""Installs the hooks in a script's process, and in each Python process that it starts."""

import json
import os
import sys
import tempfile
from collections.abc import Mapping
from typing import NamedTuple

from benchsuite_runner.protocol import REFUSAL_VARIABLE
from benchsuite_runner.worker.protection.file_hooks import FileHooks
from benchsuite_runner.worker.protection.layer import WriteLayer
from benchsuite_runner.worker.protection.library_hooks import LibraryHooks
from benchsuite_runner.worker.protection.native_libraries import check_native_libraries
from benchsuite_runner.worker.protection.program_hooks import ProgramHooks
from benchsuite_runner.worker.protection.refusal import REFUSALS

_SETTINGS_VARIABLE = "BENCHSUITE_FILE_HOOKS"
_SITE = os.path.join(os.path.dirname(__file__), "site")


class HookSettings(NamedTuple):
    """`is_guarded` says that the kernel blocks any write that the hooks miss."""

    folder: str
    scratch: str
    is_guarded: bool

    def variables(self, given: Mapping[str, str]) -> dict[str, str]:
        """A child's environment, with what makes Python install the hooks."""
        paths = [_SITE, *(p for p in given.get("PYTHONPATH", "").split(os.pathsep) if p != _SITE)]
        path = os.pathsep.join(filter(None, paths))
        own = {"PYTHONPATH": path, _SETTINGS_VARIABLE: json.dumps(self), REFUSAL_VARIABLE: REFUSALS}
        return {**given, **own}


def start(settings: HookSettings) -> None:
    """Compilers and other programs work in the temporary folder, so it is a real one."""
    os.mkdir(temporary := os.path.join(settings.folder, "t"))
    os.environ.update(dict.fromkeys(("TMPDIR", "TEMP", "TMP"), temporary))
    for cache in ("TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR", "TORCH_EXTENSIONS_DIR"):
        if not os.environ.get(cache, "").startswith(settings.scratch):
            os.environ[cache] = os.path.join(temporary, cache.lower())
    os.environ.update(settings.variables(os.environ))
    tempfile.tempdir = None
    install()


def install() -> None:
    settings = HookSettings(*json.loads(os.environ[_SETTINGS_VARIABLE]))
    layer = WriteLayer(settings.folder, [settings.folder, settings.scratch])
    FileHooks(layer).attach()
    LibraryHooks(layer).attach()
    ProgramHooks(layer, settings.variables, settings.is_guarded).attach()
    if not settings.is_guarded:
        check_native_libraries(layer)
    sys.path_importer_cache.clear()
