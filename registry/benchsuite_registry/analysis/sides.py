"""A side of a comparison: `NAME[@key=value,...]`, narrowed to one timing for each job."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, get_args

from benchsuite_registry.analysis.records import Job, Machine, Timing
from benchsuite_runner.schema.base import Device, Framework, Precision, Variant
from benchsuite_runner.schema.errors import InputError

_VALUES = {
    "device": get_args(Device),
    "variant": get_args(Variant),
    "precision": get_args(Precision),
    "framework": get_args(Framework),
}
_KEYS = (*_VALUES, "threads")
_ALIASES = {"pytorch": "torch", "tf": "tensorflow", "keras": "tensorflow"}


@dataclass(frozen=True)
class Side:
    """`asked` is what the user chose, and `settings` that with the defaults filled in."""

    name: str
    machine: Machine
    asked: dict[str, Any]
    settings: dict[str, Any]
    timings: list[Timing]
    caveats: Sequence[str] = field(default_factory=list)

    def describe(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "machine_id": self.machine.machine_id,
            "machine": self.machine.machine,
            "label": self.machine.label,
            "origin": self.machine.origin,
            "source": self.machine.source,
            **{key: self.settings.get(key) for key in _KEYS},
            "caveats": list(self.caveats),
        }

    @property
    def how(self) -> str:
        """The settings in words, such as `cpu, 4 threads, stock, fp32`."""
        chosen = self.settings
        counts = {timing.device_count for timing in self.timings}
        device = chosen["device"] or "device not stated"
        threads = chosen["threads"] if chosen["device"] == "cpu" else None
        parts = [
            f"{min(counts)}× {device}" if counts and min(counts) > 1 else device,
            threads and f"{threads} thread{'s' * (threads > 1)}",
            chosen["variant"] or "variant not stated",
            chosen["precision"] or "precision not stated",
            chosen.get("framework"),
        ]
        return ", ".join(filter(None, parts))


def split_side(text: str) -> tuple[str, dict[str, Any]]:
    """A model's name may hold an @ too, so only one that comes before `key=` counts."""
    name, at, rest = text.rpartition("@")
    if not at or "=" not in rest:
        return text, {}
    asked: dict[str, Any] = {}
    for pair in filter(str.strip, rest.split(",")):
        key, _, value = (part.strip().lower() for part in pair.partition("="))
        value = _ALIASES.get(value, value)
        if key not in _KEYS:
            raise InputError(f"{key!r} in {text!r} is not one of {', '.join(_KEYS)}")
        if key in asked:
            raise InputError(f"{text!r} gives {key} twice; give each as a side of its own")
        if key == "threads" and not re.fullmatch(r"[1-9][0-9]{0,5}", value):
            raise InputError(f"threads in {text!r} must be a whole number above 0")
        if key != "threads" and value not in _VALUES[key]:
            raise InputError(f"{key} in {text!r} must be one of {', '.join(_VALUES[key])}")
        asked[key] = int(value) if key == "threads" else value
    return name, asked


def make_side(
    name: str,
    machine: Machine,
    timings: Sequence[Timing],
    asked: dict[str, Any],
    caveats: Sequence[str] = (),
) -> Side:
    left = list(timings)
    for key, value in asked.items():
        have = sorted({str(getattr(timing, key) or "not stated") for timing in left})
        left = [timing for timing in left if getattr(timing, key) == value]
        if not left:
            raise InputError(
                f"{machine.title} has no results with {key}={value}; "
                f"it has {', '.join(have) or 'no timings at all'}"
            )
    settings = dict(asked)
    preferred: dict[str, Sequence[Any]] = {
        "device": ("cuda", "mps", "xpu", "cpu"),
        "variant": ("stock", None, *get_args(Variant)),
        "precision": ("fp32", None, *get_args(Precision)),
        "threads": (machine.default_threads, *sorted({t.threads or 0 for t in left}, reverse=True)),
    }
    for key, order in preferred.items():
        have_values = {getattr(t, key) for t in left if t.status == "ok"}
        have_values = have_values or {getattr(t, key) for t in left}
        settings[key] = next((value for value in order if value in have_values), None)
        # What a report leaves unstated is kept, and is shown as not stated.
        left = [timing for timing in left if getattr(timing, key) in (settings[key], None)]
    return Side(name, machine, asked, settings, _one_for_each_job(left), caveats)


def _one_for_each_job(timings: Sequence[Timing]) -> list[Timing]:
    def merit(timing: Timing) -> tuple[Any, ...]:
        sound = (timing.log_mean is not None, not timing.flags, timing.measure == "step")
        stated = (timing.device is not None, timing.variant is not None, bool(timing.precision))
        # The faster of two different GPUs, and the most devices of one kind.
        return (*sound, *stated, timing.device_count, timing.runs, -(timing.log_mean or 0))

    best: dict[Job, Timing] = {}
    for timing in sorted(timings, key=merit):
        best[timing.job] = timing
    return list(best.values())
