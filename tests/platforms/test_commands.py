"""The commands give the same answers on Windows and on aarch64 as on x86-64 Linux."""

import csv
import dataclasses
import json
import os
import shutil

import psutil
import pytest

from tests.support.commands import ROOT

pytestmark = pytest.mark.platforms

FIXTURES = ROOT / "tests" / "fixtures"
LABEL = "Büro 研究室"


def test_fingerprint(system):
    found = system.as_json("fingerprint")
    assert found["platform"]["os"] == system.os
    assert found["summary"]["architecture"] == system.architecture
    assert found["summary"]["logical_cpus"] == os.cpu_count()
    assert found["summary"]["usable_cpus"] <= len(os.sched_getaffinity(0))
    assert found["memory_gib"] == pytest.approx(psutil.virtual_memory().total / 2**30, rel=0.01)
    assert found["software"]["frameworks"]["torch"]["version"].startswith("2.")


def test_compare_into_a_pipe(system):
    lines = system.run("compare", "n100", "14650hx").stdout.splitlines()
    (row,) = (line for line in lines if line.startswith("resnet18-train"))
    assert "36.5 min an epoch  7.84 min an epoch  4.65×" in row


def test_import_of_a_log_that_powershell_redirected(system):
    log = system.home / f"{LABEL}.txt"
    text = (FIXTURES / "pastes" / "keras.txt").read_text()
    log.write_text(text, encoding="utf-16", newline="\r\n")
    options = ("--workload", "resnet50-cifar-train", "--label", LABEL)
    (record,) = system.as_json("import", log, *options)["records"]
    assert record["hardware"]["gpu_models"] == ["NVIDIA GeForce RTX 2060"]
    assert record["timings"][0]["epoch_seconds"] == [71, 47, 48]

    query = f"SELECT label, epoch_seconds FROM results WHERE label = '{LABEL}' AND batch_size = 64"
    assert {"label": LABEL, "epoch_seconds": pytest.approx(47.5)} in system.rows(query)


def test_sql_writes_what_the_encoding_has_and_escapes_the_rest(system):
    query = f"SELECT '{LABEL}' AS label, count(*) AS n FROM machines WHERE machine = 'Intel N100'"
    shown = {"utf-8": LABEL, "cp1252": r"Büro \u7814\u7a76\u5ba4"}[system.encoding]
    assert system.sql(query).stdout.splitlines()[-1].split() == [*shown.split(), "1"]


def test_redirected_csv_is_utf_8(system):
    query = f"SELECT '{LABEL}' AS label, 1 AS n"
    done = dataclasses.replace(system, encoding="utf-8").sql(query, "--format", "csv")
    assert done.stdout == f"label,n\n{LABEL},1\n"


def test_ingest_label_export_and_remove(system):
    bundle = system.home / f"{LABEL}.json.gz"
    shutil.copy(next((FIXTURES / "format-1").glob("*.json.gz")), bundle)
    (stored,) = system.as_json("ingest", bundle)
    assert stored["action"] == "stored"
    run_id = stored["run_id"]

    system.run("label", run_id, "größer 大")
    exported = system.home / f"{LABEL}.csv"
    system.run("export", exported, "--view", "runs")
    with exported.open(encoding="utf-8-sig", newline="") as file:
        labels = {row["run_id"]: row["label"] for row in csv.DictReader(file)}
    assert labels[run_id] == "größer 大"

    assert system.as_json("remove", "größer 大") == {"removed": [run_id]}
    assert system.rows(f"SELECT 1 FROM runs WHERE run_id = '{run_id}'") == []
    assert system.as_json("verify")["problems"] == []


def test_a_short_run_passes_the_output_checks(system):
    """A case is `ok` only if its output matches the suite's reference and its weights change."""
    out = system.home / f"{LABEL} run.json"
    workloads = ["mlp-mnist-train", "cnn-mnist-train"]
    report = system.as_json(
        *("run", "--profile", "quick", "--framework", "torch", "--rounds", 1, "--batch", 8),
        *(word for name in workloads for word in ("--workload", name)),
        *("--label", f"{LABEL} run", "--out", out),
    )
    bundle = json.loads(out.read_bytes())
    outcomes = {c["workload"]: (c["status"], c.get("reason")) for c in bundle["cases"]}
    assert outcomes == dict.fromkeys(workloads, ("ok", None))
    assert bundle["label"] == f"{LABEL} run"

    stored = system.rows(
        f"SELECT os, architecture, complete, results FROM runs WHERE run_id = '{report['run_id']}'",
    )
    assert stored == [
        {"os": system.os, "architecture": system.architecture, "complete": True, "results": 2}
    ]
