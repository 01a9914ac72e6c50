"""The series key: the one definition of which results measure the same thing and may be pooled."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cache
from operator import attrgetter
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from benchsuite_runner.schema.case import Case
    from benchsuite_runner.schema.fingerprint import Fingerprint

# The libraries whose version affects speed.
_LIBRARIES = ("keras", "ipex", "blas", "cuda", "cudnn", "rocm")
# A CPU's speed does not depend on the libraries and settings whose names start so.
_GPU_ONLY = ("driver", "cuda", "cudnn", "rocm", "tf32", "CUDA_", "NVIDIA_")


class Job(NamedTuple):
    """The work itself, whatever it runs on."""

    workload: str
    framework: str | None
    batch_size: int | None


@dataclass(slots=True)
class SeriesKey:
    """A case, its device, its software and its settings. The last two are JSON objects."""

    workload: str
    framework: str | None
    batch_size: int | None
    variant: str | None
    precision: str | None
    threads: int | None
    device: str | None
    device_index: int
    device_count: int
    gpu_model: str | None
    workload_digest: str | None
    software: str
    settings: str

    def key(self, *ignored: str) -> tuple[Any, ...]:
        """Equal for results of one series, or for results that differ only in `ignored`."""
        return _getter(ignored)(self)

    @property
    def job(self) -> Job:
        return Job(self.workload, self.framework, self.batch_size)

    @property
    def framework_version(self) -> str | None:
        return self.setup.get(self.framework or "")

    @property
    def setup(self) -> dict[str, str]:
        """The software's versions and the settings, by name."""
        return {**json.loads(self.software), **json.loads(self.settings)}


SERIES_FIELDS = tuple(field.name for field in fields(SeriesKey))
SETUP_FIELDS = ("software", "settings")


@cache
def _getter(ignored: tuple[str, ...]) -> Callable[[SeriesKey], tuple[Any, ...]]:
    assert set(ignored) <= set(SERIES_FIELDS)
    return attrgetter(*(name for name in SERIES_FIELDS if name not in ignored))


def series_values(case: Case, fingerprint: Fingerprint) -> dict[str, Any]:
    """The fields of a case's `SeriesKey`."""
    framework = fingerprint.software.frameworks.get(case.framework) if case.framework else None
    software = {
        case.framework or "": framework and framework.version,
        **{name: framework and framework.libraries.get(name) for name in _LIBRARIES},
        "driver": fingerprint.driver_version,
        "image": fingerprint.software.image,
    }

    def as_text(values: dict[str, Any]) -> str:
        # A switch that is off equals one that a release did not record.
        relevant = {
            name: "on" if value is True else str(value)
            for name, value in values.items()
            if value and not (case.device == "cpu" and name.startswith(_GPU_ONLY))
        }
        return json.dumps(relevant, sort_keys=True)

    return {
        **{name: getattr(case, name) for name in SERIES_FIELDS if name not in SETUP_FIELDS},
        "software": as_text(software),
        "settings": as_text(case.settings),
    }
