"""The queries behind the commands and the pages."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import duckdb

from benchsuite_registry.analysis.compare.naming import NamedRun, Selection, search_keys
from benchsuite_registry.analysis.results.plausibility import IMPLAUSIBLE
from benchsuite_registry.analysis.results.pooling import grouped, latest_series, pool
from benchsuite_registry.analysis.results.records import Machine, Run, Timing
from benchsuite_registry.store.connection import open_for_reading
from benchsuite_registry.store.reference import Reference, ReferenceRun
from benchsuite_registry.store.rows import TIMING_COLUMNS
from benchsuite_runner.errors import BenchsuiteError
from benchsuite_runner.hardware.identity import machine_id
from benchsuite_runner.schema.series import Job

if TYPE_CHECKING:
    from benchsuite_runner.schema.bundle import Bundle

_BATCH_RESULTS = 100_000
_FLAGS = (
    "CASE WHEN own_flag IS NOT NULL THEN [own_flag] "
    "WHEN far_from_peers THEN ['far_from_peers'] ELSE [] END"
)
_COMPUTED = {"flags": _FLAGS, "took_turns": "turn_groups IS NOT NULL"}
_TIMING = ", ".join(_COMPUTED.get(name, name) for name in TIMING_COLUMNS)
# Lists are slow to read, and only results of one run are ever paired.
_UNPAIRED_TIMING = _TIMING.replace("turn_groups, log_residuals", "NULL, NULL")
MACHINES = f"SELECT {', '.join(Machine._fields)} FROM internal.machine"
_OF_MACHINES = "machine_id IN (SELECT unnest(string_split(?, ' ')))"
# As `Timing.is_rankable`.
RANKABLE = (
    "log_mean IS NOT NULL AND own_flag IS NULL AND NOT far_from_peers "
    "AND busy IS NOT true AND NOT without_xla"
)


def equal_to(values: dict[str, Any]) -> tuple[str, list[Any]]:
    """A condition on the named columns, where None means NULL, and its parameters."""
    tests = [f"{key} IS NULL" if value is None else f"{key} = ?" for key, value in values.items()]
    return " AND ".join(tests) or "true", [value for value in values.values() if value is not None]


def _selected(selection: Selection) -> tuple[str, list[Any]]:
    return equal_to({name: value for name, value in selection._asdict().items() if value})


class Reader:
    """One published index, which never changes. Threads may share it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._connection = open_for_reading(path, memory_limit="600MB")

    def cursor(self) -> duckdb.DuckDBPyConnection:
        """It works even after a writer has replaced the file."""
        return self._connection.cursor().execute("USE registry")

    def has_label(self, text: str) -> bool:
        typed = text.encode(errors="replace").decode()
        return bool(self.fetch("SELECT 1 FROM internal.run WHERE label = ? LIMIT 1", [typed]))

    def labels(self) -> list[str]:
        """The latest ones, to suggest."""
        query = "SELECT label FROM internal.run WHERE label IS NOT NULL GROUP BY label"
        return [label for (label,) in self.fetch(f"{query} ORDER BY max(rowid) DESC LIMIT 1000")]

    def fetch(self, query: str, parameters: Sequence[Any] = ()) -> list[tuple[Any, ...]]:
        try:
            with self.cursor() as cursor:
                return cursor.execute(query, parameters).fetchall()
        except (duckdb.IOException, duckdb.FatalException) as error:
            raise BenchsuiteError(
                f"the index cannot be read ({error}); `benchsuite verify --rebuild` makes a new one"
            ) from None

    def view(self, name: Literal["machines", "runs"]) -> list[dict[str, Any]]:
        columns = [column for column, _ in self.columns(name)]
        rows = self.fetch(f"FROM {name} ORDER BY origin, machine, machine_id")
        plain = ([v.isoformat() if isinstance(v, datetime) else v for v in row] for row in rows)
        return [dict(zip(columns, row, strict=True)) for row in plain]

    def columns(self, view: Literal["machines", "runs", "results"]) -> list[tuple[str, str]]:
        return [(name, kind) for name, kind, *_ in self.fetch(f"DESCRIBE {view}")]

    def machines(self) -> list[Machine]:
        rows = self.fetch(f"{MACHINES} ORDER BY origin, machine, machine_id")
        return list(map(Machine._make, rows))

    def reference_machines(self) -> list[Machine]:
        rows = self.fetch(f"{MACHINES} WHERE is_reference ORDER BY machine_id")
        return list(map(Machine._make, rows))

    def machine(self, machine_id: str) -> Machine:
        return Machine._make(self.fetch(f"{MACHINES} WHERE machine_id = ?", [machine_id])[0])

    def candidates(self, name: str) -> list[NamedRun]:
        keys = search_keys(name)
        in_names = "".join(f" OR contains(search_text, ${n + 3})" for n in range(len(keys)))
        rows = self.fetch(
            f"""
            SELECT DISTINCT machine_id, machine, origin, cpu_model, gpu_models, label,
                CASE WHEN starts_with(lower(host_id), $1) THEN host_id END,
                CASE WHEN by_id THEN run_id END, CASE WHEN by_id THEN bundle_id END,
                is_reference, coalesce(starts_with(source, 'import '), false)
            FROM (
                SELECT *, starts_with(lower(run_id), $1) OR starts_with(bundle_id, $1) AS by_id
                FROM internal.run
            )
            WHERE by_id OR starts_with(machine_id, $1) OR starts_with(lower(host_id), $1)
                OR label = $2 {in_names}
            """,
            [name.strip().lower(), name, *keys],
        )
        return [
            NamedRun(machine_id, machine, origin, list(filter(None, [cpu, *(gpus or ())])), *rest)
            for machine_id, machine, origin, cpu, gpus, *rest in rows
        ]

    def runs(self, selection: Selection) -> list[Run]:
        where, parameters = _selected(selection)
        query = f"SELECT {', '.join(Run._fields)} FROM internal.run WHERE {where}"
        return list(map(Run._make, self.fetch(f"{query} ORDER BY started_at, run_id", parameters)))

    def timings(self, selection: Selection) -> list[Timing]:
        """Each run's timings, not pooled."""
        return self._timings(*_selected(selection), _TIMING)

    def job_timings(self, job: Job, without_run: str = "") -> list[Timing]:
        """Every machine's latest series of one job."""
        where, parameters = equal_to(job._asdict())
        return self._latest(f"{where} AND run_id <> ?", [*parameters, without_run])

    def jobs(self) -> list[Job]:
        """Each job that can be ranked."""
        rows = self.fetch(
            "SELECT workload, framework, batch_size "
            f"FROM internal.result WHERE {RANKABLE} AND measure IN ('step', 'epoch') GROUP BY ALL"
        )
        return list(map(Job._make, rows))

    def left_out(self) -> dict[str, str]:
        """The machines that have results which no ranking counts, each with the gravest reason."""
        rows = self.fetch(
            f"""
            SELECT machine_id, CASE
                WHEN bool_or(own_flag = '{IMPLAUSIBLE}') THEN '{IMPLAUSIBLE}'
                WHEN bool_or(busy) THEN 'busy' ELSE 'without XLA' END
            FROM internal.result WHERE own_flag = '{IMPLAUSIBLE}' OR busy OR without_xla
            GROUP BY machine_id
            """
        )
        return dict(rows)

    def machine_id_of(self, bundle: Bundle) -> str:
        """The machine that an added run belongs to, whether or not it is stored."""
        shipped = map(ReferenceRun._make, self.fetch("FROM internal.reference"))
        return Reference(shipped).added_machine_id(machine_id(bundle))

    def machines_of_host(self, host_id: str | None) -> set[str]:
        rows = self.fetch("SELECT machine_id FROM internal.run WHERE host_id = ?", [host_id])
        return {machine_id for (machine_id,) in rows}

    def machines_with_cpu_and_gpu(self) -> set[str]:
        rows = self.fetch(
            "SELECT machine_id FROM internal.result WHERE log_mean IS NOT NULL GROUP BY machine_id "
            "HAVING bool_or(device = 'cpu') AND bool_or(device <> 'cpu')"
        )
        return {machine_id for (machine_id,) in rows}

    def latest_own_bundle(self, host_id: str | None) -> str | None:
        """This host's latest run, or else the latest measured one that is not reference data."""
        rows = self.fetch(
            "SELECT bundle_id FROM internal.run WHERE origin = 'measured' "
            "AND NOT is_reference "
            "ORDER BY coalesce(host_id = ?, false) DESC, started_at DESC LIMIT 1",
            [host_id],
        )
        return rows[0][0] if rows else None

    def peer_timings(self, bundle: Bundle) -> list[Timing]:
        """Every series that other runs, or the reference data, measured on the same hardware."""
        where = f"machine_id IN (?, ?) AND run_id <> ? AND origin = 'measured' AND {RANKABLE}"
        ids = [machine_id(bundle), self.machine_id_of(bundle), bundle.run_id]
        return pool(self._timings(where, ids))

    def sibling_timings(self) -> Iterator[list[Timing]]:
        """For each machine with several hosts, its timings run by run, read in batches."""
        machines = self.fetch("SELECT machine_id, results FROM internal.machine WHERE hosts > 1")
        where = (
            f"{_OF_MACHINES} AND host_id IS NOT NULL AND origin = 'measured' "
            "AND own_flag IS NULL AND log_mean IS NOT NULL"
        )
        while machines:
            batch, results = [], 0
            while machines and results < _BATCH_RESULTS:
                machine_id, count = machines.pop()
                batch.append(machine_id)
                results += count
            yield from grouped(self._timings(where, [" ".join(batch)]), lambda t: t.machine_id)

    def _latest(self, where: str, parameters: list[Any]) -> list[Timing]:
        return latest_series(self._timings(f"{where} AND {RANKABLE}", parameters))

    def _timings(
        self, where: str, parameters: list[Any], columns: str = _UNPAIRED_TIMING
    ) -> list[Timing]:
        query = f"SELECT {columns} FROM internal.result WHERE {where}"
        return [Timing(*row) for row in self.fetch(query, parameters)]
