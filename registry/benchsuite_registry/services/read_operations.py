"""Read operations that the commands and the app share: resolve a name, query, then analyse."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from benchsuite_registry.analysis.compare.comparison import Comparison, compare
from benchsuite_registry.analysis.compare.naming import Selection
from benchsuite_registry.analysis.compare.overall import overall_order
from benchsuite_registry.analysis.compare.sides import Side
from benchsuite_registry.analysis.compare.standing import Standing, headline_results, standing
from benchsuite_registry.analysis.compare.variants import Gain, gains
from benchsuite_registry.analysis.hosts.history import History, history
from benchsuite_registry.analysis.hosts.outliers import Outlier, outliers
from benchsuite_registry.analysis.results.records import Machine, timings_of
from benchsuite_registry.services.lookup import bundle_in_file, select, sides_of
from benchsuite_registry.services.scoring import device_of_side, shortfalls_of
from benchsuite_registry.store.queries import Reader
from benchsuite_registry.store.sandbox import MAX_SECONDS, IndexGoneError, QueryResult, run_query
from benchsuite_registry.store.store import Store
from benchsuite_runner.errors import InputError
from benchsuite_runner.options import RunOptions

if TYPE_CHECKING:
    from benchsuite_registry.analysis.doctor.context import SetupContext
    from benchsuite_runner.schema.bundle import Bundle
    from benchsuite_runner.schema.evidence import ProbeResults

MAX_SIDES = 20


def comparison_of(
    reader: Reader,
    names: Sequence[str],
    *,
    files: bool = False,
    options: RunOptions | None = None,
    skips_unknown: bool = False,
) -> Comparison:
    """With `skips_unknown`, a name that means nothing is left out while two others remain."""
    if not 2 <= len(names) <= MAX_SIDES:
        raise InputError(f"name between 2 and {MAX_SIDES} sides; `benchsuite machines` lists them")
    sides, problems = sides_of(reader, names, files=files, options=options)
    if problems and (len(sides) < 2 or not skips_unknown):
        raise InputError("\n".join(problems))
    return replace(comparison_of_sides(reader, sides), problems=problems)


def comparison_of_sides(reader: Reader, sides: Sequence[Side]) -> Comparison:
    devices = [device_of_side(reader, side) for side in sides]
    return replace(compare(sides), overall=overall_order(sides, devices))


def standings_of(reader: Reader, bundle: Bundle) -> list[Standing]:
    machines = {machine.machine_id: machine for machine in reader.machines()}
    found = (
        standing(own, reader.job_timings(own.job, without_run=bundle.run_id), machines)
        for own in headline_results(timings_of(bundle))
    )
    return [item for item in found if item.neighbours]


def answer_of(store: Store, query: str, *, seconds: float = MAX_SECONDS) -> QueryResult:
    """A writer may replace the index before the query opens it, so it gets a second try."""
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
    from benchsuite_registry.analysis.doctor.context import SetupContext

    bundle = probe_results.bundle
    setup = SetupContext(probe_results, reader.peer_timings(bundle))
    setup.shortfalls = list(shortfalls_of(bundle))
    return setup


def latest_bundle(store: Store, name: str, *, files: bool = False) -> Bundle:
    reader = store.reader()
    if files and (bundle := bundle_in_file(reader, name)):
        return bundle
    return store.bundle(reader.runs(select(reader, name))[-1].bundle_id)


def latest_gains(reader: Reader, selection: Selection) -> list[Gain]:
    """Each variant against stock, in the latest run that has both."""
    found = sorted(gains(reader.timings(selection)), key=lambda gain: gain.other.recency)
    return list({(gain.base.case, gain.other.case): gain for gain in found}.values())
