"""The process in which a user's SQL runs: a request on standard input, a reply on its output."""

import datetime
import decimal
import json
import math
import os
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import duckdb

from benchsuite_registry.store.connection import Connection, open_for_reading

_ONLY_VIEWS = "a query can read only the views machines, runs and results"
_ALLOWED_FUNCTIONS = {"range", "generate_series", "unnest", "json_each", "json_tree"}
_LOCKDOWN = (
    "SET TimeZone = 'UTC'",
    "SET enable_external_access = false",
    "SET disabled_filesystems = 'LocalFileSystem'",
    "SET python_enable_replacements = false",
    "SET enable_progress_bar = false",
    "SET lock_configuration = true",
)


class QueryRejected(Exception):
    pass


def _nodes(tree: Any) -> Iterator[dict[str, Any]]:
    stack = [tree]
    while stack:
        item = stack.pop()
        if isinstance(item, dict):
            yield item
            stack += item.values()
        elif isinstance(item, list):
            stack += item


def _check(connection: Connection, query: str) -> None:
    statements = connection.extract_statements(query)
    if len(statements) != 1 or statements[0].type != duckdb.StatementType.SELECT:
        hint = " (PIVOT needs its IN list)" if "pivot" in query.lower() else ""
        raise QueryRejected(
            f"give one SELECT statement{hint}; the registry cannot be changed through SQL"
        )
    tree = json.loads(connection.execute("SELECT json_serialize_sql(?)", [query]).fetchall()[0][0])
    if tree["error"]:
        raise QueryRejected(_ONLY_VIEWS)
    for node in _nodes(tree):
        if node.get("type") == "TABLE_FUNCTION":
            name = node["function"].get("function_name", "")
            if name.lower() not in _ALLOWED_FUNCTIONS:
                raise QueryRejected(f"{_ONLY_VIEWS}, not {name}()")
        elif node.get("type") == "BASE_TABLE":
            schema, table = node.get("schema_name", "").lower(), node["table_name"].lower()
            system = table.startswith(("duckdb_", "pragma_", "sqlite_", "pg_"))
            if system or schema not in ("", "main", "information_schema"):
                raise QueryRejected(f"{_ONLY_VIEWS}, not {node['table_name']}")


def _plain(value: Any) -> Any:
    if value is None or isinstance(value, (str, int)):
        return value
    if isinstance(value, (float, decimal.Decimal)):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, (list, tuple)):
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    return value.isoformat() if isinstance(value, (datetime.date, datetime.time)) else str(value)


def _distinct(names: list[str]) -> list[str]:
    """A name that repeats would lose a column in JSON."""
    seen: dict[str, None] = {}
    for name in names:
        while name in seen:
            name += "_"
        seen[name] = None
    return list(seen)


def _answer(connection: Connection, request: dict[str, Any]) -> str:
    _check(connection, request["query"])
    relation = connection.sql(request["query"])
    columns = _distinct(relation.columns)
    zoned = ["TIME ZONE" in str(kind) for kind in relation.types]
    if any(zoned):  # Python would need pytz for these.
        casts = (f"#{n}" + "::VARCHAR" * cast for n, cast in enumerate(zoned, 1))
        relation = relation.project(", ".join(casts))
    rows = [json.dumps(_plain(row)) for row in relation.limit(request["max_rows"] + 1).fetchall()]
    if len(rows) > request["max_rows"] or sum(map(len, rows)) > request["max_bytes"]:
        raise QueryRejected(
            f"the answer has more than {request['max_rows']:,} rows or "
            f"{request['max_bytes'] >> 20} MiB; add a LIMIT, or use `benchsuite export`"
        )
    return f'{{"columns": {json.dumps(columns)}, "rows": [{",".join(rows)}]}}'


def _reply(request: dict[str, Any]) -> str:
    try:
        connection = open_for_reading(Path(request["index"]), memory_limit="512MB", threads=2)
    except duckdb.Error as error:
        return json.dumps({"gone": str(error)})
    for statement in _LOCKDOWN:
        connection.execute(statement)
    try:
        return _answer(connection, request)
    except (duckdb.OutOfMemoryException, MemoryError):
        return json.dumps({"error": "the query needs too much memory; narrow it"})
    except duckdb.PermissionException:
        return json.dumps({"error": f"{_ONLY_VIEWS}: no files and no network"})
    except (QueryRejected, duckdb.Error, RecursionError, ValueError) as error:
        return json.dumps({"error": str(error)[:2000]})


def main() -> None:
    request = json.load(sys.stdin)
    # In case the parent, which holds the deadline, is killed first.
    threading.Timer(request["seconds"] + 5, os._exit, [1]).start()
    try:
        sys.stdout.write(_reply(request))
        sys.stdout.flush()
    except BaseException:
        os._exit(1)
    os._exit(0)


if __name__ == "__main__":
    main()
