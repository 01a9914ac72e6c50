"""Read operations that the commands and the app share: resolve a name, query, then analyse."""

import contextlib
import os
from collections.abc import Sequence
from dataclasses import replace

from benchsuite_registry.analysis.compare.comparison import Comparison, compare
from benchsuite_registry.analysis.compare.naming import Selection, resolve
from benchsuite_registry.analysis.compare.sides import Side, make_side, split_side
from benchsuite_registry.analysis.compare.standing import Standing, headline_results, standing
from benchsuite_registry.analysis.compare.variants import Gain, gains
from benchsuite_registry.analysis.doctor.context import SetupContext
from benchsuite_registry.analysis.hosts.history import History, history
from benchsuite_registry.analysis.hosts.outliers import Outlier, outliers
from benchsuite_registry.analysis.results.records import Machine, machine_of, timings_of
from benchsuite_registry.store.queries import Reader
from benchsuite_registry.store.sandbox import MAX_SECONDS, IndexGoneError, QueryResult, run_query
from benchsuite_registry.store.sources import items_at, only_item
from benchsuite_registry.store.store import Store
from benchsuite_runner.errors import InputError
from benchsuite_runner.hardware.identity import machine_id
from benchsuite_runner.options import RunOptions
from benchsuite_runner.schema.bundle import Bundle
from benchsuite_runner.schema.evidence import ProbeResults
from benchsuite_runner.schema.reading import read_bundle

MAX_SIDES = 20
_MAX_NAME_LENGTH = 4096
_QUERY_ATTEMPTS = 10


def select(reader: Reader, name: str) -> Selection:
    if not name.strip() or len(name) > _MAX_NAME_LENGTH:
        raise InputError("name a machine by its label, its model or its id")
    name = name.encode(errors="replace").decode()
    return resolve(name, reader.candidates(name), reader.machines)


def bundle_in_file(name: str) -> Bundle | None:
    """None where the name is not that of a file, nor looks like one."""
    if not (os.path.isfile(name) or name.lower().endswith((".json", ".gz", ".zip"))):
        return None
    try:
        return read_bundle(only_item(items_at([name]))).bundle
    except InputError as error:
        raise InputError(f"{name}: {error}") from None


def side_of(
    reader: Reader, text: str, *, files: bool = False, options: RunOptions | None = None
) -> Side:
    """`files` lets the name be a bundle file's, which only a local user may ask for.

    `options` narrow the side to a workload, framework, batch size or device.
    """
    name, asked = (text, {}) if files and os.path.isfile(text) else split_side(text)
    if files and (bundle := bundle_in_file(name)):
        machine, timings, caveats = machine_of(bundle), timings_of(bundle), bundle.caveats
    else:
        selection = select(reader, name)
        runs, timings = reader.runs(selection), reader.timings(selection)
        labels = {run.label for run in runs}
        label = labels.pop() if len(labels) == 1 else None
        machine = reader.machine(selection.machine_id)._replace(label=label)
        caveats = list(dict.fromkeys(caveat for run in runs for caveat in run.caveats))
    if options and timings:
        if not any(map(options.selects, timings)):
            raise InputError(f"{text} has no result with {' '.join(options.arguments()[1:])}")
        # The limit probes of that device stay, since they explain the other results.
        devices = replace(options, workloads=(), batch_sizes=())
        timings = [t for t in timings if (devices if t.rate else options).selects(t)]
    return make_side(text, machine, timings, asked, caveats)


def comparison_of(
    reader: Reader, names: Sequence[str], *, files: bool = False, options: RunOptions | None = None
) -> Comparison:
    if not 2 <= len(names) <= MAX_SIDES:
        raise InputError(f"name between 2 and {MAX_SIDES} sides; `benchsuite machines` lists them")
    return compare([side_of(reader, name, files=files, options=options) for name in names])


def standings_of(reader: Reader, bundle: Bundle) -> list[Standing]:
    machines = {machine.machine_id: machine for machine in reader.machines()}
    found = (
        standing(own, reader.job_timings(own.job, without_run=bundle.run_id), machines)
        for own in headline_results(timings_of(bundle))
    )
    return [item for item in found if item.neighbours]


def answer_of(store: Store, query: str, *, seconds: float = MAX_SECONDS) -> QueryResult:
    for _ in range(_QUERY_ATTEMPTS - 1):
        with contextlib.suppress(IndexGoneError):
            return run_query(store.reader().path, query, seconds=seconds)
    return run_query(store.reader().path, query, seconds=seconds)


def outliers_of(reader: Reader) -> list[tuple[Machine, Outlier]]:
    machines = {machine.machine_id: machine for machine in reader.machines() if machine.hosts > 1}
    found = (outlier for group in reader.sibling_timings() for outlier in outliers(group))
    ordered = sorted(found, key=lambda outlier: -outlier.slowdown)
    return [(machines[outlier.machine_id], outlier) for outlier in ordered]


def history_of(reader: Reader, name: str) -> History:
    selection = select(reader, name)
    hosts = {run.host_id for run in reader.runs(selection)}
    if len(hosts) > 1:
        known = ", ".join(sorted(filter(None, hosts))[:20])
        raise InputError(f"{name!r} has runs of several hosts; name one of them: {known}")
    if host_id := hosts.pop():
        selection = Selection(selection.machine_id, host_id=host_id)
    return history(reader.runs(selection), reader.timings(selection))


def setup_context(reader: Reader, probe_results: ProbeResults) -> SetupContext:
    bundle = probe_results.bundle
    return SetupContext(probe_results, reader.peer_timings(machine_id(bundle), bundle.run_id))


def latest_bundle(store: Store, name: str, *, files: bool = False) -> Bundle:
    if files and (bundle := bundle_in_file(name)):
        return bundle
    reader = store.reader()
    return store.bundle(reader.runs(select(reader, name))[-1].bundle_id)


def latest_gains(reader: Reader, selection: Selection) -> list[Gain]:
    """Each variant against stock, in the latest run that has both."""
    found = sorted(gains(reader.timings(selection)), key=lambda gain: gain.other.recency)
    return list({(gain.base.case, gain.other.case): gain for gain in found}.values())
