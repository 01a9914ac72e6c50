import json
import re

import jsonschema
import pytest

from benchsuite_registry.store.reference import reference_files, shipped_folder
from benchsuite_runner.schema.bundle import json_schema
from benchsuite_runner.schema.reading import read_bundle_file
from tests.support.commands import ROOT, SHARED, needs_shared

FILES = reference_files(shipped_folder())
SCHEMA = json.loads((ROOT / "docs/bundle.schema.json").read_text())


def test_the_published_schema_is_current():
    assert json_schema() == SCHEMA, "run `make schema`"


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.name)
def test_a_shipped_bundle_is_valid_and_says_what_it_is(file):
    received = read_bundle_file(file)
    jsonschema.validate(json.loads(received.content), SCHEMA)
    bundle = received.bundle
    if bundle.origin == "reported":
        assert bundle.source and bundle.caveats
    else:
        assert bundle.complete and bundle.label and bundle.plan.profile != "quick"
        assert all(len(case.rounds) >= 5 for case in bundle.cases if case.status == "ok")


def test_a_fresh_registry_holds_all_of_it_unflagged(reference):
    reader = reference.reader()
    assert reader.fetch("SELECT count(*) FROM runs") == [(len(FILES),)]
    assert reader.fetch("SELECT workload FROM results WHERE len(flags) > 0") == []
    sources = reader.fetch("SELECT DISTINCT source FROM runs WHERE source IS NOT NULL ORDER BY 1")
    assert sources == [(f"field report 00{n}",) for n in range(5)]
    shared_vm = "SELECT DISTINCT threads FROM results WHERE label LIKE 'shared VM%' ORDER BY 1"
    assert reader.fetch(shared_vm) == [(1,), (2,)]


def test_a_reported_result_uses_its_steady_epochs_and_has_no_interval(reference):
    query = "SELECT epoch_seconds, step_seconds_low, basis FROM results WHERE machine = 'Apple M1'"
    assert reference.reader().fetch(query) == [(111, None, "steady_epochs")]


@needs_shared
@pytest.mark.parametrize("report", ["002", "004"])
def test_every_epoch_of_a_field_report_is_there(report):
    text = next((SHARED / "field-reports").glob(f"{report}*")).read_text()
    printed = [int(s) for s in re.findall(r"\] - (\d+)s ", text)]
    printed += [60 * int(m) + int(s) for m, s in re.findall(r"\[(\d\d):(\d\d)<", text)]
    printed += [round(60 * float(m), 6) for m in re.findall(r"\(分\): ([\d.]+)", text)]
    bundles = [read_bundle_file(file).bundle for file in FILES if file.name.startswith(report)]
    kept = [seen.seconds for b in bundles for case in b.cases for seen in case.observations]
    assert sorted(kept) == sorted(printed)
