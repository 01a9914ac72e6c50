"""Keeps the latest set-up check of each environment, so that `explain --script` can reuse it."""

import contextlib
import hashlib
import json
import time
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from benchsuite_registry.analysis.doctor.diagnosis import Diagnosis
from benchsuite_runner import __version__
from benchsuite_runner.files import data_folder, delete_file, write_atomically
from benchsuite_runner.fingerprint.collect import read_fingerprint
from benchsuite_runner.manager.environment import user_settings
from benchsuite_runner.manager.interpreters import interpreter

_RECENT_SECONDS = 24 * 3600
# These describe the moment of the check, not the setup.
_PASSING_FAULTS = ("busy-machine", "overheating", "probe-failed", "gpu-memory-spill")
_DIAGNOSIS = TypeAdapter(Diagnosis)


def _file(python: str, framework: str, version: str | None) -> Path:
    machine = read_fingerprint()
    hardware = (machine.cpu.model, machine.usable_cpus, machine.gpu_count, machine.driver_version)
    key = json.dumps([__version__, python, framework, version, user_settings(), hardware])
    return data_folder() / "setup-checks" / f"{hashlib.sha256(key.encode()).hexdigest()[:16]}.json"


def save(framework: str, version: str | None, diagnosis: Diagnosis) -> None:
    file = _file(interpreter(framework), framework, version)
    with contextlib.suppress(OSError):
        if any(finding.code in _PASSING_FAULTS for finding in diagnosis.findings):
            delete_file(file)
        else:
            file.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(file, _DIAGNOSIS.dump_json(diagnosis))


def load(python: str, framework: str, version: str, device: str) -> Diagnosis | None:
    file = _file(python, framework, version)
    with contextlib.suppress(OSError, ValidationError):
        diagnosis = _DIAGNOSIS.validate_json(file.read_bytes())
        is_recent = time.time() - file.stat().st_mtime < _RECENT_SECONDS
        if is_recent and any(probe["device"] == device for probe in diagnosis.probes):
            return diagnosis
    return None
