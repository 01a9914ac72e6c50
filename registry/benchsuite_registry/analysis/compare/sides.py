"""A side of a comparison: `NAME[@key=value,...]`, narrowed to one timing for each job."""

import re
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, get_args

from benchsuite_registry.analysis import formatting
from benchsuite_registry.analysis.results.pooling import grouped, latest_series, machine_and_case
from benchsuite_registry.analysis.results.records import Machine, Timing
from benchsuite_registry.catalogue.spec import GpuSpec
from benchsuite_runner.errors import InputError
from benchsuite_runner.options import ALIASES
from benchsuite_runner.protocol import Device, Framework, Precision, Variant

_VALUES = {
    "device": get_args(Device),
    "variant": get_args(Variant),
    "precision": get_args(Precision),
    "framework": get_args(Framework),
}
_KEYS = (*_VALUES, "threads")


@dataclass(frozen=True)
class Side:
    """`asked` is what the user chose, and `settings` that with the defaults filled in.

    `left_out` describes the machine's other cards, and the older series of the same cases. `card`
    is set where the side is a model of GPU, and not one machine.
    """

    name: str
    machine: Machine
    asked: dict[str, Any]
    settings: dict[str, Any]
    timings: list[Timing]
    caveats: Sequence[str]
    left_out: Sequence[str]
    card: GpuSpec | None = None

    def describe(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "machine_id": self.machine.machine_id,
            "machine": self.machine.machine,
            "label": self.machine.label,
            "origin": self.machine.origin,
            "source": self.machine.source,
            **{key: self.settings.get(key) for key in (*_KEYS, "device_index")},
            "left_out": list(self.left_out),
            "caveats": list(self.caveats),
        }

    @property
    def how(self) -> str:
        """The settings in words, such as `cpu, 4 threads, stock, fp32`."""
        chosen = self.settings
        if self.card:
            return f"one GPU: {formatting.specifications(self.card)}"
        counts = {timing.device_count for timing in self.timings}
        device = chosen["device"] or "device not stated"
        cards = {t.gpu_model for t in self.timings if len(self.machine.gpu_models or ()) > 1}
        if counts == {1} and (card := next(filter(None, cards), None)):
            device += f":{chosen['device_index']} ({card})"
        threads = chosen["threads"] if chosen["device"] == "cpu" else None
        parts = [
            f"{min(counts)}× {device}" if counts and min(counts) > 1 else device,
            threads and formatting.count(threads, "thread"),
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
        value = ALIASES.get(value, value)
        if key not in _KEYS:
            raise InputError(f"{key!r} in {text!r} is not one of {', '.join(_KEYS)}")
        if key in asked:
            raise InputError(f"{text!r} gives {key} twice; give each as a side of its own")
        if key == "device" and (card := re.fullmatch(r"(\w+):([0-9]{1,3})", value)):
            value, asked["device_index"] = card[1], int(card[2])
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
    """`timings` are unpooled, from one bundle or from the registry."""
    left = _matching(machine, latest_series(timings), asked)
    settings, left_out = dict(asked), []
    for key in ("device", "device_index", "variant", "precision", "threads"):
        usable = [t for t in left if t.log_mean is not None] or left
        have = {getattr(timing, key) for timing in usable}
        settings[key] = next((v for v in _preferred(key, machine, usable) if v in have), None)
        if key == "device_index":
            others = sorted(have - {settings[key]})
            left_out += [f"another card, @device={settings['device']}:{n}" for n in others]
        # A result that does not state this key is kept, and shown as "not stated".
        left = [timing for timing in left if getattr(timing, key) in (settings[key], None)]
    chosen = [max(same, key=_preference) for same in grouped(left, lambda timing: timing.job)]
    series = {timing.key() for timing in chosen}
    machine = machine._replace(runs=len({t.run_id for t in timings if t.key() in series}) or 1)
    left_out += _older_series(chosen, timings)
    return Side(name, machine, asked, settings, chosen, caveats, left_out)


def card_side(
    name: str,
    card: GpuSpec,
    machines: Sequence[Machine],
    timings: Sequence[Timing],
    asked: dict[str, Any],
    caveats: Sequence[str],
) -> Side:
    """`machines` are that model's entries in the public tables, if it has any."""
    usual = {"device": card.device, "precision": "fp32", "variant": "stock", "framework": "torch"}
    if odd := [f"{key}={value}" for key, value in asked.items() if usual.get(key) != value]:
        raise InputError(f"{card.name} has no results with {odd[0]}; name it without that")
    machine = Machine(
        machine_id=machines[0].machine_id if machines else card.machine_id,
        machine=card.name,
        label=None,
        origin="reported" if machines else "specifications",
        source=" and ".join(each.source or "" for each in machines) or None,
        cpu_model=None,
        gpu_models=[card.name],
        usable_cpus=None,
        gpu_memory_mib=None,
        memory_gib=None,
        default_threads=1,
        runs=len(machines),
        hosts=0,
        results=len(timings),
    )
    settings = {**usual, "variant": None, "framework": None, "threads": None, **asked}
    return Side(name, machine, asked, settings, list(timings), caveats, [], card)


def _matching(machine: Machine, timings: list[Timing], asked: dict[str, Any]) -> list[Timing]:
    for key, value in sorted(asked.items()):
        values = {getattr(timing, key) for timing in timings}
        if value not in values:
            have = sorted("not stated" if each is None else str(each) for each in values)
            raise InputError(
                f"{machine.title} has no results with {key}={value}; "
                f"it has {', '.join(have) or 'no timings at all'}"
            )
        timings = [timing for timing in timings if getattr(timing, key) == value]
    return timings


def _preferred(key: str, machine: Machine, timings: Sequence[Timing]) -> Sequence[Any]:
    """The values of `key`, in the order in which a side takes them by default."""
    if key == "device":
        return sorted(get_args(Device), key=lambda device: device == "cpu")
    if key == "threads":
        return (machine.default_threads, *sorted({t.threads or 0 for t in timings}, reverse=True))
    if key == "device_index":
        # The card with the most results, then the faster one.
        cards = grouped(timings, lambda timing: timing.device_index)
        cards.sort(key=lambda card: (-len(card), statistics.fmean(t.log_mean or 0 for t in card)))
        return [card[0].device_index for card in cards]
    usual, *others = _VALUES[key]
    return (usual, None, *others)


def _preference(timing: Timing) -> tuple[Any, ...]:
    usable = (timing.log_mean is not None, not timing.flags, timing.measure == "step")
    stated = (timing.device is not None, timing.variant is not None, bool(timing.precision))
    return (*usable, *stated, timing.device_count, timing.recency)


def _older_series(chosen: Sequence[Timing], timings: Sequence[Timing]) -> Iterator[str]:
    used = {machine_and_case(timing): timing for timing in chosen}
    older = [
        (formatting.setup_difference(timing, latest), timing)
        for timing in sorted(timings, key=lambda timing: timing.recency, reverse=True)
        if (latest := used.get(machine_and_case(timing))) and timing.key() != latest.key()
        if timing.log_mean is not None
    ]
    for same in grouped(older, lambda pair: pair[0]):
        (difference, last), runs = same[0], {timing.run_id for _, timing in same}
        yield f"{formatting.count(len(runs), 'run')} with {difference} (last: {last.run_id[:12]})"
