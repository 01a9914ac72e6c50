"""Opens DuckDB files so that nothing is downloaded, and no reader ever blocks a writer."""

from pathlib import Path
from typing import Any

import duckdb

Connection = duckdb.DuckDBPyConnection

# It lies beside the index files, and names the current one.
STATE_FILE = "state.json"

# Older clients, such as a notebook's, can open files in this format.
_STORAGE_VERSION = "v1.4.0"
_OFFLINE = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}


def literal(text: str | Path) -> str:
    """A quoted SQL string, for the few statements that cannot take parameters."""
    return "'" + str(text).replace("'", "''") + "'"


def open_for_reading(path: Path, **config: Any) -> Connection:
    connection = duckdb.connect(":memory:", config={**_OFFLINE, "temp_directory": "", **config})
    try:
        connection.execute(f"ATTACH {literal(path)} AS registry (TYPE duckdb, READ_ONLY)")
        connection.execute("USE registry")
    except duckdb.Error:
        connection.close()
        raise
    return connection


def open_for_writing(path: Path) -> Connection:
    config: dict[str, Any] = {
        **_OFFLINE,
        "storage_compatibility_version": _STORAGE_VERSION,
        "memory_limit": "500MB",
        "threads": 2,
    }
    return duckdb.connect(str(path), config=config)
