import json
import re

import jsonschema
import pytest

from benchsuite_registry.analysis.scale.public_tables import PUBLIC_TABLES
from benchsuite_registry.catalogue.gpus import all_gpus
from benchsuite_registry.store.reference import reference_files, shipped_folder
from benchsuite_runner.schema.bundle import json_schema
from benchsuite_runner.schema.reading import read_bundle_file
from tests.support.commands import ROOT, SHARED, needs_shared
from tools import import_public_timings
from tools.accept_post import objections

FILES = reference_files(shipped_folder())
SCHEMA = json.loads((ROOT / "docs/bundle.schema.json").read_text())


def test_the_published_schema_is_current():
    assert json_schema() == SCHEMA, "run `make schema`"


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.name)
def test_a_shipped_bundle_is_valid_and_says_what_it_is(file):
    received = read_bundle_file(file)
    jsonschema.Draft202012Validator(SCHEMA).validate(json.loads(received.content))
    bundle = received.bundle
    if bundle.origin == "reported":
        assert bundle.source and bundle.caveats
    else:
        assert list(objections(bundle)) == []
    if bundle.source and bundle.source.name in PUBLIC_TABLES:
        assert bundle.source.licence and bundle.source.credit and bundle.source.url
        assert len(bundle.cases) <= 6 and bundle.fingerprint.gpus[0].model in all_gpus()


def test_a_fresh_registry_holds_all_of_it_unflagged(reference):
    reader = reference.reader()
    assert reader.fetch("SELECT count(*) FROM runs") == [(len(FILES),)]
    assert reader.fetch("SELECT workload FROM results WHERE len(flags) > 0") == []
    sources = reader.fetch("SELECT DISTINCT source FROM runs WHERE source IS NOT NULL ORDER BY 1")
    assert {name for (name,) in sources} == {
        *PUBLIC_TABLES,
        *(f"field report 00{n}" for n in range(5)),
    }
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


@needs_shared
def test_the_public_timings_are_what_the_script_makes():
    folders = (SHARED / "public-timings" / name for name in import_public_timings.READERS)
    made = {b.run_id: b for folder in folders for b in import_public_timings.bundles_of(folder)}
    shipped = [file for file in FILES if file.parent.name == "public-timings"]
    assert {file.stem: read_bundle_file(file).bundle for file in shipped} == made


def test_a_reported_step_is_a_time_and_a_score_is_none(reference):
    query = (
        "SELECT step_seconds, epoch_seconds, score FROM results WHERE machine = 'GeForce RTX 3090' "
        "AND (workload LIKE '%/resnet18-train' OR workload LIKE '%/vit-ver2') ORDER BY workload"
    )
    assert reference.reader().fetch(query) == [(None, None, 4243), (0.02325, None, None)]
