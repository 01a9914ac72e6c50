import re
import sys

import pytest

from benchsuite_registry.services.read_operations import answer_of
from benchsuite_registry.store import sandbox
from benchsuite_runner.errors import InputError
from tests.support.commands import ROOT, as_json, benchsuite, refusal

PAGE = (ROOT / "docs/sql.md").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "query", re.findall(r"```sql\n(.*?)```", PAGE, re.DOTALL), ids=lambda q: q[3:40]
)
def test_each_documented_query_finds_something_in_the_reference_data(reference, query):
    assert answer_of(reference, query).rows


@pytest.mark.parametrize("view", ["machines", "runs", "results"])
def test_each_column_of_a_view_is_documented(reference, view):
    section = PAGE.split(f"## `{view}`")[1].split("\n## ")[0]
    assert [
        name for name, _ in reference.reader().columns(view) if f"`{name}`" not in section
    ] == []


@pytest.mark.parametrize(
    "query",
    [
        "SELECT * FROM read_text('{secret}')",
        "SELECT * FROM '{secret}'",
        "SELECT (SELECT count(*) FROM glob('{folder}/*'))",
        "SELECT * FROM query('FROM read_csv(''{secret}'')')",
        "DESCRIBE SELECT * FROM '{secret}'",
        "COPY results TO '{folder}/out.csv'",
        "ATTACH '{folder}/out.duckdb'",
        "SELECT 1; DELETE FROM internal.result",
        "CREATE TABLE t AS SELECT 1",
        "SET enable_external_access = true",
        "LOAD httpfs",
        "SELECT * FROM internal.result",
        "SELECT * FROM duckdb_databases",
        "SELECT getenv('HOME')",
        "",
    ],
)
def test_a_query_reads_the_views_and_nothing_else(reference, tmp_path, query):
    (tmp_path / "secret.csv").write_text("hidden_column\nhidden_value\n")
    with pytest.raises(InputError) as caught:
        answer_of(reference, query.format(secret=tmp_path / "secret.csv", folder=tmp_path))
    assert "hidden" not in str(caught.value)
    assert [file.name for file in tmp_path.iterdir()] == ["secret.csv"]


@pytest.mark.parametrize(
    ("query", "seconds", "message"),
    [
        ("SELECT max(hash(range)) FROM range(10000000000000)", 1, "more than 1 s"),
        ("SELECT list(range) FROM range(1000000000)", 60, "memory"),
        ("SELECT repeat('x', 2000000000)", 60, "memory"),
        ("FROM range(100001)", 60, "100,000 rows"),
        ("SELECT " + "1+" * 60_000 + "1", 60, "100,000 characters"),
    ],
    ids=["time", "memory", "one huge value", "rows", "length"],
)
def test_a_query_is_bounded(reference, monkeypatch, query, seconds, message):
    monkeypatch.setattr(sandbox, "MAX_MEMORY_BYTES", 2**28)
    with pytest.raises(InputError, match=message):
        answer_of(reference, query, seconds=seconds)


def test_a_query_larger_than_a_pipes_buffer_is_answered(reference):
    assert answer_of(reference, f"SELECT length('{'x' * 90_000}')").rows == [[90_000]]


def test_every_kind_of_value_comes_out_as_json_or_csv(reference):
    known = ("--registry", reference.folder.path)
    query = "SELECT 1.5 AS a, 2 AS a, 'nan'::DOUBLE AS n, [DATE '2026-01-02'] AS d, '=1+1' AS f"
    (row,) = as_json("sql", f"{query}, now() AS t;", *known)
    assert row.pop("t").startswith("20")
    assert row == {"a": 1.5, "a_": 2, "n": None, "d": ["2026-01-02"], "f": "=1+1"}
    as_csv = benchsuite("sql", query, "--format", "csv", *known).stdout
    assert as_csv == 'a,a_,n,d,f\n1.5,2,,"[""2026-01-02""]",\'=1+1\n'
    assert "step_seconds" in refusal("sql", "SELECT step_second FROM results", *known)


@pytest.mark.skipif(sys.platform == "win32", reason="the stand-in launcher is a shell script")
def test_the_memory_limit_holds_behind_a_launcher(reference, tmp_path, monkeypatch):
    launcher = tmp_path / "python"
    launcher.write_text(f'#!/bin/sh\n"{sys.executable}" "$@"\nexit $?\n')
    launcher.chmod(0o755)
    monkeypatch.setattr(sys, "executable", str(launcher))
    monkeypatch.setattr(sandbox, "MAX_MEMORY_BYTES", 20 * 2**20)
    with pytest.raises(InputError, match="GiB of memory"):
        sandbox.run_query(
            reference.reader().path, "SELECT sum(hash(range)) FROM range(1e11::BIGINT)"
        )
