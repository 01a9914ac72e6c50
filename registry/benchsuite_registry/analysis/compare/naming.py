"""Finds the machine or the runs that a typed name means."""

import difflib
import itertools
from collections.abc import Callable, Sequence
from typing import NamedTuple

from benchsuite_registry.analysis.results.records import Machine, title_of
from benchsuite_runner.errors import InputError
from benchsuite_runner.hardware.names import model_key, words

# A shorter prefix could as well be part of a model's name, such as a100 or 3050.
_UNAMBIGUOUS_ID_LENGTH = 7
_SHORTEST_ID = 4
_LISTED = 30


class Selection(NamedTuple):
    """A machine's runs: all of them, or those with one label, host or id."""

    machine_id: str
    label: str | None = None
    host_id: str | None = None
    run_id: str | None = None


class Candidate(NamedTuple):
    """A run whose names or ids contain what was typed."""

    machine_id: str
    machine: str
    origin: str
    models: Sequence[str]
    label: str | None
    host_id: str | None
    run_id: str | None
    bundle_id: str | None
    # Reference data that a release after the first added.
    is_newer_reference: bool
    is_imported: bool = False


def normalize(text: str) -> str:
    return "".join(words(text))


def search_text(machine: str, models: Sequence[str], label: str | None) -> str:
    """The text that the store searches for `search_keys`."""
    names = [*map(normalize, [machine, *models]), *map(model_key, models), normalize(label or "")]
    return " ".join(dict.fromkeys(names))


def search_keys(name: str) -> list[str]:
    return list(filter(None, {normalize(name), model_key(name)}))


def resolve(name: str, candidates: Sequence[Candidate], *, short_ids: bool) -> Selection | None:
    """The best kind of match wins: a label, a whole model name, an id, then part of a name."""
    keys, prefix = search_keys(name), name.strip().lower()

    def by_label(matches: Callable[[str], bool]) -> Callable[[Candidate], Selection | None]:
        return lambda c: Selection(c.machine_id, c.label) if c.label and matches(c.label) else None

    def by_name(matches: Callable[[str], bool]) -> Callable[[Candidate], Selection | None]:
        return lambda c: (
            Selection(c.machine_id) if any(map(matches, [c.machine, *c.models])) else None
        )

    def by_part(matches: Callable[[str], bool]) -> Callable[[Candidate], Selection | None]:
        return lambda c: by_name(matches)(c) or by_label(matches)(c)

    def by_id(shortest: int) -> Callable[[Candidate], Selection | None]:
        return lambda c: _by_id(c, prefix) if len(prefix) >= shortest else None

    for match in (
        by_label(lambda label: label == name),
        by_label(lambda label: bool(keys) and normalize(label) == normalize(name)),
        by_name(lambda model: model_key(model) in keys),
        lambda c: Selection(c.machine_id, host_id=c.host_id) if c.host_id == name else None,
        by_id(_UNAMBIGUOUS_ID_LENGTH),
        by_part(lambda text: any(_has_whole_words(text, key) for key in keys)),
        by_part(lambda text: any(_has_part(text, key) for key in keys)),
        by_id(_SHORTEST_ID if short_ids else _UNAMBIGUOUS_ID_LENGTH),
    ):
        found = {selection: c for c in candidates if (selection := match(c))}
        whole = {s.machine_id for s in found if s == Selection(s.machine_id)}
        found = {s: c for s, c in found.items() if s.machine_id not in whole or not s.label}
        # A pasted log of the same model must not take a known machine's name away.
        known = {
            s: c for s, c in found.items() if not c.is_imported or s != Selection(s.machine_id)
        }
        found = known if len(known) == 1 else found
        if len(found) == 1:
            return next(iter(found))
        if found:
            listing = [
                _line(s.run_id or s.host_id or s.machine_id, title_of(c.machine, c.label), c.origin)
                for s, c in found.items()
            ]
            raise InputError(
                f"{name!r} could be any of these; use more of the name, a label or an id:"
                + _listed(sorted(listing))
            )
    return None


def unknown_name(name: str, known: Sequence[Machine]) -> InputError:
    return InputError(f"no machine is called {name!r}. The registry has:" + _nearest(name, known))


def _by_id(candidate: Candidate, prefix: str) -> Selection | None:
    def starts(identifier: str | None) -> bool:
        return identifier is not None and identifier.lower().startswith(prefix)

    if starts(candidate.machine_id):
        return Selection(candidate.machine_id)
    if starts(candidate.run_id) or starts(candidate.bundle_id):
        return Selection(candidate.machine_id, run_id=candidate.run_id)
    if starts(candidate.host_id):
        return Selection(candidate.machine_id, host_id=candidate.host_id)
    return None


def _has_whole_words(text: str, key: str) -> bool:
    parts = words(text)
    return any(key in itertools.accumulate(parts[start:]) for start in range(len(parts)))


def _has_part(text: str, key: str) -> bool:
    """Inside a word or from the start of one, so that n200 is not found in `Xeon @ 2.00GHz`."""
    parts = words(text)
    return any(key in part or "".join(parts[n:]).startswith(key) for n, part in enumerate(parts))


def _line(identifier: str, title: str, origin: str) -> str:
    one_line = " ".join(title.splitlines())
    return f"{identifier[:12]}  {one_line}" + (" (reported)" if origin == "reported" else "")


def _listed(lines: Sequence[str]) -> str:
    shown = list(lines[:_LISTED])
    if len(lines) > _LISTED:
        shown.append(f"and {len(lines) - _LISTED:,} more: see `benchsuite machines`")
    return "".join(f"\n  {line}" for line in shown)


def _nearest(name: str, machines: Sequence[Machine]) -> str:
    matcher = difflib.SequenceMatcher(b=normalize(name)[:100])

    def similarity(machine: Machine) -> int:
        matcher.set_seq1(normalize(machine.title))
        return sum(block.size**2 for block in matcher.get_matching_blocks())

    ordered = sorted(machines, key=similarity, reverse=True)
    return _listed([_line(m.machine_id, m.title, m.origin) for m in ordered])
