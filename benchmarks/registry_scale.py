"""The registry at 100,000 and at 1,000,000 results. It needs about 7 GB of disk.

usage: python -m benchmarks.registry_scale [--keep FOLDER] [--thin] [RESULTS...]

`--thin` fills a registry for `page_redraw` sooner. Its rates of ingest mean nothing.
"""

import argparse
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import duckdb

from benchmarks.beside import timed
from benchmarks.commands import command
from benchmarks.synthetic import write_bundles
from benchsuite_registry.services.lookup import side_of
from benchsuite_registry.store.connection import literal
from benchsuite_registry.store.queries import Reader
from benchsuite_registry.store.store import Store
from benchsuite_runner.schema.bundle import Bundle
from benchsuite_runner.schema.series import Job

CHUNK = 3400


def grow(registry: Path, scratch: Path, first: int, last: int, thin: bool) -> None:
    """In chunks, each validated alone and then ingested, so that noise falls on both."""
    validating = ingesting = memory = 0.0
    for start in range(first, last, CHUNK):
        write_bundles(scratch, start, min(start + CHUNK, last), thin=thin)
        began = time.perf_counter()
        for file in scratch.iterdir():
            Bundle.model_validate_json(file.read_bytes())
        validating += time.perf_counter() - began
        seconds, peak = command("ingest", scratch, "--registry", registry)
        ingesting, memory = ingesting + seconds, max(memory, peak)
        shutil.rmtree(scratch)
    count = last - first
    print(
        f"bulk ingest: {count / ingesting:.0f} bundles/s, {validating / ingesting:.2f}× the speed "
        f"of validation alone ({count / validating:.0f}/s); peak memory {memory:.0f} MiB"
    )


def compare_queries(reader: Reader, scratch: Path) -> None:
    """Each as the product runs it, and the same SQL on plain tables of an in-process database."""
    plain = duckdb.connect(scratch / "plain.duckdb")
    plain.execute(f"ATTACH {literal(reader.path)} AS source (READ_ONLY); CREATE SCHEMA internal")
    for table in ("run", "machine", "result"):
        plain.execute(f"CREATE TABLE internal.{table} AS FROM source.internal.{table}")
    plain.execute("DETACH source; CHECKPOINT")
    uses: dict[str, Callable[[], object]] = {
        "machines": reader.machines,
        "compare": lambda: [side_of(reader, name) for name in ("x17z", "synthetic 803")],
        "one workload": lambda: reader.job_timings(Job("resnet18-train", "torch", 8)),
    }
    for name, use in uses.items():
        queries = recorded(reader, use)

        def bare(queries: list[Any] = queries) -> None:
            for query in queries:
                plain.execute(*query).fetchall()

        pairs = [(timed(use), timed(bare)) for _ in range(15)]
        ours = statistics.median(pair[0] for pair in pairs)
        ratio = statistics.median(pair[0] / pair[1] for pair in pairs)
        print(f"{name}: {ours * 1e3:.0f} ms, {ratio:.2f}× the plain table")
    plain.close()
    (scratch / "plain.duckdb").unlink()


def recorded(reader: Reader, use: Callable[[], object]) -> list[Any]:
    queries: list[Any] = []
    fetch = reader.fetch
    vars(reader)["fetch"] = lambda *query: queries.append(query) or fetch(*query)
    use()
    del vars(reader)["fetch"]
    return queries


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--keep", type=Path)
    parser.add_argument("--thin", action="store_true")
    parser.add_argument("results", type=int, nargs="*", default=[100_000, 1_000_000])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        scratch, have = Path(folder), 0
        registry = options.keep or scratch / "registry"
        for results in options.results:
            print(f"== {results:,} results")
            grow(registry, scratch / "new", have, have := -(-results // 30), options.thin)
            compare_queries(Store(registry).reader(), scratch)
            write_bundles(scratch / "more", have, have := have + 5)
            each = [
                command("ingest", file, "--registry", registry)
                for file in (scratch / "more").iterdir()
            ]
            shutil.rmtree(scratch / "more")
            seconds, memory = statistics.median(s for s, _ in each), max(m for _, m in each)
            print(f"one more `ingest` command: {seconds:.2f} s; peak memory {memory:.0f} MiB")
            print(f"index: {(registry / 'registry.duckdb').stat().st_size >> 20} MiB", flush=True)


if __name__ == "__main__":
    main()
