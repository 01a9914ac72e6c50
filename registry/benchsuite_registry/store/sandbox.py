"""Runs a user's SQL in a child process that can read the views and nothing else."""

import contextlib
import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from benchsuite_runner.errors import BenchsuiteError, InputError, TooLargeError

MAX_QUERY_LENGTH = 100_000
MAX_ROWS = 100_000
MAX_RESULT_BYTES = 128 * 2**20
MAX_SECONDS = 10.0
MAX_MEMORY_BYTES = 2**30

_POLL_SECONDS = 0.02
_POLLS_PER_LISTING = 5


class IndexGoneError(BenchsuiteError):
    """A writer replaced the index before the child could open it."""


@dataclass(frozen=True)
class QueryResult:
    columns: list[str]
    rows: list[list[Any]]

    def records(self) -> list[dict[str, Any]]:
        return [dict(zip(self.columns, row, strict=True)) for row in self.rows]


def run_query(
    index: Path, query: str, *, seconds: float = MAX_SECONDS, max_rows: int = MAX_ROWS
) -> QueryResult:
    if len(query) > MAX_QUERY_LENGTH:
        raise TooLargeError(f"a query may have {MAX_QUERY_LENGTH:,} characters")
    request = {
        "index": str(index),
        "query": query.encode(errors="replace").decode(),
        "max_rows": max_rows,
        "max_bytes": MAX_RESULT_BYTES,
        "seconds": seconds,
    }
    # The child needs no secret, and must not import from the working folder.
    environment = {key: value for key, value in os.environ.items() if key != "BENCHSUITE_TOKEN"}
    with subprocess.Popen(
        [sys.executable, "-m", "benchsuite_registry.store.sandbox_child"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=environment,
        cwd=Path(__file__).parents[2],
    ) as child:
        try:
            _send(child, json.dumps(request).encode())
            output = _watch(child, seconds)
        finally:
            child.kill()
    if child.returncode:
        raise InputError("the query crashed the database engine; write it another way")
    reply = json.loads(output)
    if "gone" in reply:
        raise IndexGoneError(f"the index cannot be opened: {reply['gone']}")
    if "error" in reply:
        raise InputError(reply["error"])
    return QueryResult(reply["columns"], reply["rows"])


def _send(child: "subprocess.Popen[bytes]", request: bytes) -> None:
    """Not through `communicate`, which never writes the rest of its input after a timeout."""
    assert child.stdin
    with contextlib.suppress(OSError):  # The child has died, and its status will say so.
        child.stdin.write(request)
        child.stdin.flush()


def _watch(child: "subprocess.Popen[bytes]", seconds: float) -> bytes:
    """DuckDB's own limits miss some functions, so time and memory are also enforced here.

    On Windows a virtual environment's python.exe is a launcher, and its child runs the query.
    """
    deadline, process = time.monotonic() + seconds, psutil.Process(child.pid)
    descendants: list[psutil.Process] = []
    polls = 0
    try:
        while time.monotonic() < deadline:
            try:
                return child.communicate(timeout=_POLL_SECONDS)[0]
            except subprocess.TimeoutExpired:
                polls += 1
            with contextlib.suppress(psutil.Error):
                if polls % _POLLS_PER_LISTING == 0:
                    descendants = process.children(recursive=True)
                used = sum(each.memory_info().rss for each in (process, *descendants))
                if used > MAX_MEMORY_BYTES:
                    limit = f"{MAX_MEMORY_BYTES >> 30} GiB"
                    raise InputError(f"the query needs more than {limit} of memory; narrow it")
        raise InputError(f"the query took more than {seconds:g} s; narrow it")
    finally:
        for each in descendants:
            with contextlib.suppress(psutil.Error):
                each.kill()
