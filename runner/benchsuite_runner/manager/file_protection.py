"""The temporary folder that takes the writes of a user's code, in place of their files."""

import json
import os
import sys
import tempfile
import weakref
from pathlib import Path

from benchsuite_runner.errors import InputError
from benchsuite_runner.manager.reaper import remove_folder
from benchsuite_runner.manager.revision import changed_files
from benchsuite_runner.privacy import mask
from benchsuite_runner.protocol import PROTECTION_VARIABLE, REFUSAL_VARIABLE, ProtectionPlan, Task
from benchsuite_runner.script_spec import ScriptSpec

_METHOD_VARIABLE, _METHODS = "BENCHSUITE_FILE_PROTECTION", ("overlay", "guarded-hooks", "hooks")


def needs_protection(task: Task) -> bool:
    """A model's file is imported again and again, and can be a script too."""
    if task["task"] == "watch":
        return task["seconds"] is not None
    if task["task"] in ("script", "discover"):
        return task["task"] == "script"
    cases = task["cases"] if task["task"] == "measure" else [task["case"]]
    return any(case["workload"].get("factory") for case in cases)


class ProtectedFiles:
    """For one process and its children, so that each starts from the user's own files."""

    def __init__(self, scratch: Path, spec: ScriptSpec) -> None:
        method = os.environ.get(_METHOD_VARIABLE) or _METHODS[0]
        if method not in _METHODS:
            raise InputError(f"{_METHOD_VARIABLE} must be one of {', '.join(_METHODS)}")
        replaced = changed_files(spec, scratch)
        # Linux's /tmp is often in memory, where checkpoints would not fit, or be quicker to write.
        on_disk = sys.platform == "linux" and "TMPDIR" not in os.environ
        parent = "/var/tmp" if on_disk and os.access("/var/tmp", os.W_OK) else None
        # A short name, since sockets in it have a limit on their paths.
        self.folder = Path(tempfile.mkdtemp(prefix="bs-", dir=parent)).resolve()
        self.remove = weakref.finalize(self, remove_folder, self.folder)
        plan = ProtectionPlan(method=method, scratch=str(scratch.resolve()), replaced=replaced)
        (self.folder / "plan.json").write_text(json.dumps(plan))
        # In `scratch`, the one folder that every method lets a script really write to.
        self._refusals = scratch.resolve() / self.folder.name
        self._refusals.mkdir()
        self.variables = {
            PROTECTION_VARIABLE: str(self.folder),
            REFUSAL_VARIABLE: str(self._refusals),
        }

    def check(self) -> None:
        """Raises if any of its processes was stopped before a write."""
        for refusal in self._refusals.glob("*.txt"):
            raise InputError(
                f"the script was stopped before {mask(refusal.read_text(encoding='utf-8'))}. Your "
                "files are unchanged. Leave that out while you measure; or use `benchsuite explain "
                "--to-end`, which runs a script once, on your real files"
            )
