"""What the user asked for, checked before anything slow is started."""

import difflib
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, get_args

from benchsuite_runner.errors import InputError
from benchsuite_runner.schema.base import Device, Framework, Precision, Variant, check_label
from benchsuite_runner.suite.profiles import PROFILES
from benchsuite_runner.suite.workloads import WORKLOADS

MAX_ROUNDS = 200
MAX_BATCH = 2**20
MAX_THREADS = 4096
_ALIASES = {"pytorch": "torch", "tf": "tensorflow", "keras": "tensorflow"}


def choose(what: str, typed: str, known: Iterable[str]) -> Any:
    """The known name that was typed, in any letter case."""
    names = list(known)
    name = typed.strip().lower().replace("_", "-")
    name = _ALIASES.get(name, name)
    if name in names:
        return name
    close = difflib.get_close_matches(name, names, n=1)
    hint = f"did you mean {close[0]}? " if close else ""
    raise InputError(f"there is no {what} {typed!r}; {hint}choose from {', '.join(names)}")


def _choose_each(what: str, typed: Sequence[str], known: Iterable[str]) -> tuple[Any, ...]:
    return tuple(dict.fromkeys(choose(what, part, known) for part in _parts(typed)))


def _parts(typed: Sequence[str]) -> list[str]:
    texts = [typed] if isinstance(typed, str) else typed
    return [part for text in texts for part in text.split(",")]


def _device(typed: str) -> tuple[Device, int | None]:
    kind, colon, index = typed.partition(":")
    device = choose("device", kind, get_args(Device))
    if colon and (not re.fullmatch(r"[0-9]{1,3}", index) or (device == "cpu" and int(index))):
        raise InputError(f"there is no device {typed!r}; write it like cpu, cuda or cuda:1")
    return device, int(index) if colon else None


def _check_range(what: str, value: float | None, most: int) -> None:
    if value is not None and not 1 <= value <= most:
        raise InputError(f"{what} must be between 1 and {most:,}, not {value}")


@dataclass(frozen=True)
class Request:
    """An empty choice leaves it to the profile."""

    profile: str = "standard"
    workloads: tuple[str, ...] = ()
    frameworks: tuple[Framework, ...] = ()
    devices: tuple[tuple[Device, int | None], ...] = ()
    batch_sizes: tuple[int, ...] = ()
    variants: tuple[Variant, ...] = ()
    precisions: tuple[Precision, ...] = ()
    rounds: int | None = None
    threads: int | None = None
    label: str | None = None
    timeout_seconds: float | None = None
    model: str | None = None
    verbose: bool = False


def make_request(
    *,
    profile: str = "standard",
    workloads: Sequence[str] = (),
    frameworks: Sequence[str] = (),
    devices: Sequence[str] = (),
    batch_sizes: Sequence[int] = (),
    variants: Sequence[str] = (),
    precisions: Sequence[str] = (),
    rounds: int | None = None,
    threads: int | None = None,
    label: str | None = None,
    timeout_seconds: float | None = None,
    model: str | None = None,
    verbose: bool = False,
) -> Request:
    _check_range("the number of rounds", rounds, MAX_ROUNDS)
    _check_range("the number of threads", threads, MAX_THREADS)
    _check_range("the timeout in seconds", timeout_seconds, 10**6)
    for size in batch_sizes:
        _check_range("a batch size", size, MAX_BATCH)
    check_label(label)
    return Request(
        choose("profile", profile, PROFILES),
        _choose_each("workload", workloads, WORKLOADS),
        _choose_each("framework", frameworks, get_args(Framework)),
        tuple(dict.fromkeys(map(_device, _parts(devices)))),
        tuple(dict.fromkeys(batch_sizes)),
        _choose_each("variant", variants, get_args(Variant)),
        _choose_each("precision", precisions, get_args(Precision)),
        rounds,
        threads,
        label or None,
        timeout_seconds,
        model,
        verbose,
    )
