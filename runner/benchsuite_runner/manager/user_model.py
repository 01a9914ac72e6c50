"""The user's own model, named on the command line. Its code is only ever run by a worker."""

import hashlib
import re
from collections.abc import Sequence
from pathlib import Path

from benchsuite_runner.errors import InputError
from benchsuite_runner.schema.base import Framework
from benchsuite_runner.schema.case import CUSTOM_PREFIX
from benchsuite_runner.suite.workloads import Workload

_KERAS_FILES = (".keras", ".h5", ".hdf5")
_IMPORTS: dict[Framework, re.Pattern[bytes]] = {
    "torch": re.compile(rb"\b(?:import|from) +(?:torch|timm)"),
    "tensorflow": re.compile(rb"\b(?:import|from) +(?:tensorflow|keras)"),
}


def user_workload(text: str, frameworks: Sequence[Framework]) -> Workload:
    """Its digest is of the file, so the same file compares across machines and no other does."""
    name, factory = text, ""
    if not text.lower().endswith(_KERAS_FILES):
        name, _, factory = text.rpartition(":")
        if not name.endswith(".py") or not factory.isidentifier():
            raise InputError(
                f"--model takes FILE.py:factory, or a .keras or .h5 file, not {text!r}"
            )
    path = Path(name).expanduser().resolve()
    try:
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {name}: {error.strerror}; check the name") from None
    if factory:
        content = content.removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n")
    options = {
        "file": str(path),
        "factory": factory,
        "framework": _framework(name, content, frameworks) if factory else "tensorflow",
        "digest": hashlib.sha256(content + factory.encode()).hexdigest()[:16],
    }
    title = re.sub(r"[^\w.-]", "-", ".".join(filter(None, [path.stem, factory])))[:100]
    return Workload(CUSTOM_PREFIX + title, "custom", "Your own model", options)


def frameworks_imported(source: bytes) -> list[Framework]:
    return [name for name, imports in _IMPORTS.items() if imports.search(source)]


def _framework(name: str, source: bytes, named: Sequence[Framework]) -> Framework:
    found = named if len(named) == 1 else frameworks_imported(source)
    if len(found) != 1:
        raise InputError(f"the imports of {name} do not show its framework; add --framework")
    return found[0]
