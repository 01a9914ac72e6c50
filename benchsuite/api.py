"""The Python API. Each call returns what its command prints with `--json`."""

import warnings
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from benchsuite.flows import describe, run
from benchsuite_registry import service
from benchsuite_registry.store.sources import items_at
from benchsuite_registry.store.store import Store
from benchsuite_runner.manager.rounds import Listener
from benchsuite_runner.options import make_request

Json = dict[str, Any]


def _warn(text: str) -> None:
    warnings.warn(text, stacklevel=2)


class _Warner(Listener):
    def notice(self, text: str) -> None:
        _warn(text)


def fingerprint(root: str | Path | None = None) -> Json:
    """This machine's hardware, or that of a copy of /proc and /sys in `root`."""
    return describe.fingerprint_json(describe.fingerprint_of(Path(root) if root else None))


def workloads() -> list[Json]:
    return describe.workloads_json()


def run(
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
    out: str | Path | None = None,
    resume: bool = False,
    ingest: bool = True,
    registry: str | Path | None = None,
) -> Json:
    """Measure this machine. On Ctrl-C it keeps what was measured, then raises as usual."""
    request = make_request(
        profile=profile,
        workloads=workloads,
        frameworks=frameworks,
        devices=devices,
        batch_sizes=batch_sizes,
        variants=variants,
        precisions=precisions,
        rounds=rounds,
        threads=threads,
        label=label,
    )
    store = Store(registry, _warn) if ingest else None
    finished = run.measure(request, Path(out) if out else None, resume, _Warner())
    if store:
        run.keep(finished, store)
    if not finished.bundle.complete:
        raise KeyboardInterrupt
    return describe.run_json(finished.bundle, finished.path, finished.log)


class Registry:
    """A registry folder, made with the reference data on first use."""

    def __init__(self, path: str | Path | None = None) -> None:
        self._store = Store(path, _warn)

    def ingest(self, *paths: str | Path) -> list[Json]:
        """One receipt for each bundle. One that is refused has an `error`, and stops no other."""
        return [asdict(receipt) for receipt in self._store.ingest(items_at(paths))]

    def machines(self) -> list[Json]:
        return self._store.reader().view("machines")

    def sql(self, query: str) -> list[Json]:
        return service.answer_of(self._store, query).records()

    def compare(self, a: str | Path, b: str | Path, *more: str | Path) -> Json:
        names = [str(name) for name in (a, b, *more)]
        return service.comparison_of(self._store.reader(), names, files=True).to_json()
