"""The registry and the access rules, as a page sees them."""

from collections import Counter
from collections.abc import Callable
from functools import cache, lru_cache

import streamlit as st

from benchsuite_registry.analysis.compare.comparison import job_order
from benchsuite_registry.analysis.compare.sides import Side
from benchsuite_registry.analysis.results.records import Machine
from benchsuite_registry.analysis.scale.public_tables import PUBLIC_TABLES
from benchsuite_registry.services.lookup import machines_by_id, side_of
from benchsuite_registry.services.scoring import common_devices
from benchsuite_registry.store.queries import Reader
from benchsuite_registry.store.store import Store, registry_path
from benchsuite_registry.web.access import Access
from benchsuite_runner.errors import InputError
from benchsuite_runner.files import data_folder
from benchsuite_runner.host_id import existing_host_id
from benchsuite_runner.schema.series import Job

_FEW_MACHINES, _KEPT_SIDES = 50, 128


def access() -> Access:
    """The rules for the address that Streamlit actually listens on."""
    return Access.of(st.get_option("server.address"))


_open_store = cache(Store)


def store() -> Store:
    return _open_store(registry_path())


def own_host_id() -> str | None:
    """The computer that serves a shared app is not its visitor's."""
    return None if access().is_public else existing_host_id(data_folder())


# A reader never changes, and each write creates a new one, so these never go stale.
@lru_cache(1)
def machine_names(reader: Reader) -> dict[str, str]:
    """Unique names, for a menu. Those with one title are told apart by their source."""
    machines = machines_by_id(reader)
    titles = Counter(machine.title for machine in machines.values())
    names, seen = {}, Counter[str]()
    for key, machine in machines.items():
        needs_source = titles[machine.title] > 1 or machine.source in PUBLIC_TABLES
        name = f"{machine.title} · {_source(machine)}" if needs_source else machine.title
        seen[name] += 1
        names[key] = name if seen[name] == 1 else f"{name} ({seen[name]})"
    return names


def _source(machine: Machine) -> str:
    if machine.is_reference:
        return machine.source or "measured"
    return "added" if machine.origin == "measured" else "added, as reported"


@lru_cache(1)
def usual_names(reader: Reader) -> dict[str, str]:
    """The added machines if they are few, and the common devices. Any other name can be typed."""
    machines, names = machines_by_id(reader), machine_names(reader)
    added = {key: names[key] for key, machine in machines.items() if not machine.is_reference}
    common = sorted((device.title, device.machine_id) for device in common_devices())
    titles = set(added.values())
    common = [(title, key) for title, key in common if title not in titles]
    return (added if len(added) <= _FEW_MACHINES else {}) | {key: title for title, key in common}


@lru_cache(1)
def _sides(reader: Reader) -> Callable[[str], Side | str]:
    @lru_cache(_KEPT_SIDES)
    def side(name: str) -> Side | str:
        try:
            return side_of(reader, name)
        except InputError as error:
            return str(error)

    return side


def side_named(reader: Reader, name: str) -> Side | str:
    """Or what is wrong with the name."""
    return _sides(reader)(name)


@lru_cache(1)
def jobs(reader: Reader) -> list[Job]:
    return sorted(reader.jobs(), key=job_order)


@lru_cache(1)
def machines_with_both(reader: Reader) -> set[str]:
    return reader.machines_with_cpu_and_gpu()
