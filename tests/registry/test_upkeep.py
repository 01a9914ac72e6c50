"""Losses, removals, labels and imports that are repeated."""

import itertools
import os
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import duckdb
import pytest

from benchsuite.flows.import_paste import import_paste
from benchsuite_registry.importers.assign_workload import Overrides
from benchsuite_registry.importers.corrections import corrected
from benchsuite_registry.importers.parse import read_paste
from benchsuite_registry.services import editing
from benchsuite_registry.services.importing import store_imported, store_uploaded
from benchsuite_registry.services.lookup import side_of
from benchsuite_registry.services.read_operations import answer_of
from benchsuite_registry.store.export import export
from benchsuite_registry.store.sandbox import run_query
from benchsuite_registry.store.sources import Item, items_at
from benchsuite_registry.store.store import Store
from benchsuite_registry.store.verify import verify
from benchsuite_runner.errors import BenchsuiteError, InputError
from tests.support.bundles import bundle, case, encoded, put
from tests.support.commands import ROOT, SHARED, as_json, benchsuite, needs_shared

KERAS = (ROOT / "tests/fixtures/pastes/keras.txt").read_bytes()
RESNET = "resnet50-cifar-train"


def imported(store, text=KERAS, label=None, **overrides):
    paste = read_paste(text)
    return import_paste(paste, Overrides(**overrides), label, store), paste.warnings


def column(store, query):
    return [value for (value,) in store.reader().fetch(query)]


def test_a_query_follows_an_index_that_was_replaced_as_it_started(store):
    replaced = store.reader().path
    put(store, bundle())
    assert not replaced.exists()
    assert run_query(replaced, "SELECT count(*) FROM runs").rows == [[1]]


@pytest.mark.long
def test_queries_succeed_beside_a_busy_writer(store):
    stop = threading.Event()

    def write():
        for number in itertools.takewhile(lambda _: not stop.is_set(), itertools.count()):
            put(store, bundle(run_id=f"run-{number}"))

    with ThreadPoolExecutor() as pool:
        pool.submit(write)
        try:
            other = Store(store.folder.path, reference=None)
            counts = [answer_of(other, "SELECT count(*) FROM runs").rows[0][0] for _ in range(20)]
        finally:
            stop.set()
    assert counts == sorted(counts) and counts[-1] > counts[0]


def test_a_lost_bundle_is_reported_until_it_is_back_whatever_ran_in_between(store):
    put(store, lost := bundle(run_id="lost"))
    next(store.folder.bundles.iterdir()).unlink()
    assert store.reader().machines() == []
    put(store, bundle(run_id="other"))
    for _ in range(2):
        (problem,) = verify(store).problems
        assert "is missing; ingest a copy of run lost" in problem
    put(store, lost)
    assert verify(store).problems == []


def test_lost_labels_are_reported_and_can_be_restored(store):
    put(store, bundle(run_id="renamed", label="old"))
    editing.relabel(store, "renamed", "new")
    store.folder.labels.unlink()
    assert column(store, "SELECT label FROM runs") == ["old"]
    assert "benchsuite-labels.json was lost" in verify(store).problems[0]
    store.ingest(items_at([store.folder.lost_labels]))
    assert (column(store, "SELECT label FROM runs"), verify(store).problems) == (["new"], [])


@pytest.mark.parametrize("name", ["reference", "labels", "owners", "missing"])
def test_a_truncated_list_is_reported_and_set_aside(tmp_path, name):
    shutil.copy(ROOT / "data/field-reports/003.json", tmp_path)
    store = Store(tmp_path / "registry", reference=tmp_path)
    store.reader()
    (file := getattr(store.folder, name)).write_text('{"a": ')
    assert f"{file.name} is damaged" in verify(store).problems[0]
    assert "now in damaged/" in verify(store, rebuild=True).problems[0]
    assert verify(store).problems == []
    assert list(store.folder.read_mapping(store.folder.reference)) == ["report-003"]


@needs_shared
@pytest.mark.parametrize("report", ["001", "002", "004"])
def test_a_field_report_is_not_stored_beside_its_shipped_copy(tmp_path, report):
    text = next((SHARED / "field-reports").glob(f"{report}*")).read_bytes()
    assert {receipt.action for receipt in imported(Store(tmp_path), text)[0]} == {"already_there"}


def test_a_damaged_field_report_does_not_stop_an_import(tmp_path):
    store = Store(tmp_path)
    ((bundle_id,), *_) = store.reader().fetch(
        "SELECT bundle_id FROM runs WHERE run_id ^@ 'report-'"
    )
    store.folder.stored(bundle_id).chmod(0o644)
    store.folder.stored(bundle_id).write_text("{")
    (receipt,), _ = imported(store)
    assert receipt.action == "stored"


@pytest.mark.usefixtures("built_registry")
def test_an_import_does_not_take_a_known_machines_name_and_its_poster_is_answered(tmp_path):
    text = "GPU 0: Tesla P100-PCIE-16GB (UUID: GPU-1)\nGPU available: True, used: False\n"
    (tmp_path / "post").write_text(text + "Epoch 1 took 90 s\n")
    shown = " ".join(benchsuite("import", tmp_path / "post").stdout.split())
    assert (
        "Tesla P100 PCIe 16 GB trains at about" in shown and "line 2: this ran on the CPU" in shown
    )
    assert len(as_json("compare", "n100", "p100")["rows"]) == 2


def test_importing_again_keeps_the_workload_takes_a_new_label_and_keeps_a_removal(store):
    ((first,), _), query = imported(store, label="one", workload=RESNET), "SELECT label FROM runs"
    (again,), warnings = imported(store)
    assert again.action == "already_there" and f"{RESNET}, is kept" in warnings[0]
    editing.relabel(store, first.run_id, "two")
    imported(store)
    assert column(store, query) == ["two"]
    imported(store, label="one")
    assert column(store, query) == ["one"] and RESNET in column(
        store, "SELECT workload FROM results"
    )
    editing.remove(store, [first.run_id])
    assert "stays withdrawn" in str(imported(store, label="three", device="cuda")[0][0])
    assert column(store, query) == []


def test_a_batch_size_that_contradicts_the_steps_is_refused_or_doubted(store):
    with pytest.raises(InputError, match="the log 782, which is batch 64"):
        imported(store, workload=RESNET, batch_size=32)
    _, warnings = imported(store, KERAS.replace(b"782", b"700"), workload=RESNET, batch_size=32)
    assert "check the batch size" in warnings[0]


def test_a_correction_changes_what_was_typed_and_can_be_undone(store):
    (receipt,), _ = imported(store, workload=RESNET)
    stored = store.bundle(receipt.bundle_id)
    editing.correct(
        store, corrected(stored, {(0, "epoch"): "90, 40 60", (None, "gpu"): "RTX 3060"})
    )
    query = f"SELECT epoch_seconds, gpu_model FROM results WHERE workload = '{RESNET}'"
    assert store.reader().fetch(query) == [(50, "RTX 3060")]
    editing.undo_correction(store, receipt.run_id)
    assert column(store, "SELECT bundle_id FROM runs") == [receipt.bundle_id]
    for field, text in (
        ("epoch", "61,62"),
        ("steps_per_epoch", "0"),
        ("batch_size", "32"),
        ("device", "tpu"),
    ):
        with pytest.raises(InputError):
            corrected(stored, {(0, field): text})


@pytest.mark.skipif(os.name == "nt", reason="Windows forbids these names")
@pytest.mark.parametrize("name", ["what?", "a*[b]#%20'"])
def test_any_folder_name_holds_a_registry_and_its_exports(tmp_path, name):
    store = Store(tmp_path / name / "registry", reference=None)
    put(store, bundle(run_id="a"))
    put(store, bundle(run_id="b"))
    export(store, tmp_path / name / "out.parquet", "parquet", "results", False)
    assert answer_of(store, "SELECT count(*) FROM runs").rows == [[2]]
    assert verify(store).problems == []
    copied = shutil.copy(tmp_path / name / "out.parquet", tmp_path)
    with duckdb.connect() as reading:
        assert sorted(reading.read_parquet(copied)["run_id"].fetchall()) == [("a",), ("b",)]


@pytest.mark.parametrize("name", ["backup", "backup.zip"])
def test_an_export_carries_removals(store, tmp_path, name):
    other = Store(tmp_path / "other", reference=None)
    for each, run_id in itertools.product((store, other), ("kept", "gone")):
        put(each, bundle(run_id=run_id))
    editing.remove(store, ["gone"])
    export(store, tmp_path / name, "bundles", "results", False)
    assert "remove --undo gone" in str(other.ingest(items_at([tmp_path / name]))[-1])
    assert column(other, "SELECT run_id FROM runs") == ["kept"]


@pytest.mark.parametrize("label", ["me@gpu=2", "me@device=cpu", "run.json", "all.zip"])
def test_every_label_names_its_side(store, label):
    put(store, bundle(label=label))
    for text in (label, f"{label}@device=cpu"):
        assert side_of(store.reader(), text, files=True).machine.label == label


def test_of_simultaneous_restores_one_works_and_the_others_say_why(store):
    put(store, bundle(run_id="twice"))
    editing.remove(store, ["twice"])

    def restore(_):
        try:
            return editing.restore(Store(store.folder.path, reference=None), ["twice"])[0]
        except InputError as error:
            return str(error)

    with ThreadPoolExecutor(4) as pool:
        outcomes = sorted(pool.map(restore, range(4)))
    assert outcomes == ["run twice is stored, so there is nothing to restore"] * 3 + ["twice"]


@pytest.mark.skipif(not os.path.isdir("/proc"), reason="it needs a folder that takes no file")
@pytest.mark.parametrize("kind", ["csv", "parquet", "duckdb"])
def test_an_export_that_cannot_be_written_names_only_its_cause(store, kind):
    with pytest.raises(BenchsuiteError, match=rf"^cannot write /proc/a.{kind}: [\w ]+; choose"):
        export(store, type(ROOT)(f"/proc/a.{kind}"), kind, "results", False)


@pytest.mark.parametrize("unknown", [{"device": "tpu"}, {"framework": "jax"}, {"precision": "fp8"}])
def test_a_value_of_a_newer_release_gets_the_hint_to_upgrade(store, unknown):
    (receipt,) = store.ingest([Item("new", encoded(bundle(case(**unknown))))])
    assert "upgrade this one" in receipt.error


def test_a_visitor_replaces_no_run_of_another(store):
    (receipt,), _ = imported(store, label="first")
    again = store.bundle(receipt.bundle_id).model_copy(update={"label": "second"})
    assert "someone else" in store_imported(store, [again], own_runs=set())[0].note
    editing.remove(store, [receipt.run_id])
    store_uploaded(store, [Item("again", again.to_json().encode())], own_runs=set())
    assert column(store, "SELECT label FROM runs") == []
