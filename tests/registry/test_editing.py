"""What is withdrawn, corrected or renamed stays so, whichever way a run is sent again."""

import gzip
import io
import json
import zipfile

import pytest

from benchsuite.flows.import_paste import import_paste
from benchsuite_registry.importers.assign_workload import Overrides
from benchsuite_registry.importers.corrections import corrected, doubts
from benchsuite_registry.importers.parse import read_paste
from benchsuite_registry.reports.post import post_of
from benchsuite_registry.services import editing, importing
from benchsuite_registry.services.read_operations import answer_of
from benchsuite_registry.store import own_runs
from benchsuite_registry.store.export import export
from benchsuite_registry.store.sources import Item, items_at, items_in
from benchsuite_registry.store.store import Store
from benchsuite_runner.errors import InputError
from benchsuite_runner.schema.reading import read_bundle
from tests.support.bundles import WOBBLE, bundle, case, encoded, put
from tests.support.commands import as_json

LOG = b"CPU: Intel N97\nEpoch 1 took 630 s\nEpoch 2 took 600 s\nEpoch 3 took 600 s\n"
RESNET = {"workload": "resnet18-train", "framework": "torch"}


def imported(store, text=LOG, label=None, **overrides):
    return import_paste(read_paste(text), Overrides(**overrides), label, store)


def rows(store, columns, view="results"):
    return store.reader().fetch(f"SELECT {columns} FROM {view} ORDER BY ALL")


def with_correction(store):
    """Returns the bundle from before it."""
    (receipt,) = imported(store, label="laptop A", **RESNET)
    first = store.bundle(receipt.bundle_id)
    editing.correct(store, corrected(first, {(0, "epoch"): "630 540", (None, "cpu"): "Intel N95"}))
    return first


def test_a_withdrawn_run_stays_so_as_a_bundle_a_post_or_resumed(store):
    whole = bundle()
    start = {**whole, "complete": False, "cases": [case(wobble=WOBBLE[:2])]}
    put(store, start)
    editing.remove(store, [whole["run_id"]])
    assert put(store, start, whole) == ["withdrawn"] * 2
    posts = importing.posts_in_paste(post_of(read_bundle(encoded(start)), []).encode())
    assert importing.store_posted(store, posts, "a label")[0].action == "withdrawn"
    assert rows(store, "run_id") == []
    editing.restore(store, [whole["run_id"]])
    assert put(store, whole) == ["superseded"]


def test_removing_a_run_still_makes_room_for_other_content(store):
    put(store, bundle(run_id="same", label="old"))
    assert "remove same` first" in put(store, new := bundle(run_id="same", label="new"))[0]
    editing.remove(store, ["same"])
    assert put(store, new) == ["stored"] and rows(store, "label") == [("new",)]


def test_a_bundle_that_is_sent_again_undoes_neither_its_correction_nor_its_withdrawal(store):
    first = with_correction(store)
    again = [Item("again", first.to_json().encode())]
    assert "already there" in (said := str(store.ingest(again)[0])) and "correction stays" in said
    assert rows(store, "epoch_seconds") == [(540,)]
    editing.remove(store, [first.run_id])
    assert store.ingest(again)[0].action == "withdrawn" and rows(store, "run_id") == []


def test_importing_a_text_again_keeps_its_corrections_also_with_new_options(store):
    with_correction(store)
    columns = "label, cpu_model, workload, framework, epoch_seconds"
    assert imported(store)[0].action == "already_there"
    assert rows(store, columns) == [("laptop A", "Intel N95", "resnet18-train", "torch", 540)]
    assert imported(store, label="B", framework="tensorflow")[0].action == "superseded"
    assert rows(store, columns) == [("B", "Intel N95", "resnet18-train", "tensorflow", 540)]


def test_importing_again_keeps_the_settings_of_an_unnamed_workload(store):
    imported(store, device="xpu")
    assert imported(store)[0].action == "already_there" and rows(store, "device") == [("xpu",)]
    imported(store, device="cpu", **RESNET)
    assert rows(store, "device, workload") == [("cpu", "resnet18-train")]


def test_an_export_to_the_same_folder_holds_only_the_corrected_run(store, tmp_path):
    (receipt,) = imported(store)
    export(store, tmp_path / "backup", "bundles", "results", False)
    editing.correct(store, corrected(store.bundle(receipt.bundle_id), {(0, "epoch"): "9 8"}))
    export(store, tmp_path / "backup", "bundles", "results", False)
    other = Store(tmp_path / "other", reference=None)
    assert [each.action for each in other.ingest(items_at([tmp_path / "backup"]))] == ["stored"]
    assert rows(other, "epoch_seconds") == [(8,)]


def epochs(*seconds):
    return "".join(f"Epoch {n} took {each} s\n" for n, each in enumerate(seconds, 1))


def test_a_field_report_is_known_without_its_cpu_or_with_rounded_times_and_no_other_is(tmp_path):
    store, radeon = Store(tmp_path), "GPU: AMD Radeon Pro 560\n"
    gtx = "GPU: NVIDIA GeForce GTX 1650\nUsing device: cuda\n{}Using device: cpu\n{}"
    for text, action in [
        (radeon + epochs(205, 167, 154, 151, 150), "already_there"),
        (gtx.format(epochs(4), epochs(2)), "already_there"),
        (radeon + epochs(205, 167, 154, 151, 149), "stored"),
        ("CPU: Intel Core i7-7700HQ\n" + radeon + epochs(205, 167, 154, 151, 150), "stored"),
        (gtx.format(epochs(2), epochs(4)), "stored"),
        ("GPU: NVIDIA GeForce GTX 1650\n" + epochs(4), "stored"),
    ]:
        assert [receipt.action for receipt in imported(store, text.encode())] == [action], text


@pytest.mark.usefixtures("built_registry")
def test_a_machine_is_renamed_by_its_label_or_id_and_one_run_by_its_own():
    store = Store()
    put(store, *(bundle(label="my box", run_id=name) for name in ("first", "second")))
    query = "SELECT machine_id, label FROM machines WHERE cpu_model = 'Testium 9000'"
    assert sorted(as_json("label", "my box", "office pc")["run_ids"]) == ["first", "second"]
    ((machine_id, label),) = store.reader().fetch(query)
    assert label == "office pc"
    assert editing.rename(store, "first", "before") == ["first"]
    editing.rename(store, machine_id, "lab")
    assert store.reader().fetch(query) == [(machine_id, "lab")]
    with pytest.raises(InputError, match="name one run"):
        editing.rename(store, "Testium", "too wide")


@pytest.mark.parametrize(
    "change",
    [
        lambda store, run_id: editing.relabel(store, run_id, "other"),
        lambda store, run_id: editing.remove(store, [run_id]),
        editing.undo_correction,
    ],
)
def test_an_edit_is_refused_if_its_run_is_no_longer_as_it_was_shown(store, change):
    run_id = with_correction(store).run_id
    shown = own_runs.states_of(store, [run_id]).values()
    with own_runs.unchanged(store, shown, 1):
        change(store, run_id)
    with pytest.raises(InputError, match="nothing was done"), own_runs.unchanged(store, shown, 1):
        pass


@pytest.mark.parametrize(
    ("field", "text", "doubt"),
    [
        ("epoch", "0.01 0.01", "is implausible"),
        ("steps_per_epoch", "171", "has 1,710 steps at batch 8, and the log 171"),
        ("steps_per_epoch", "", "steps per epoch are unknown"),
        ("mean_epoch", "500", "Mean epoch has no effect, since the result comes from Epochs"),
        ("device", "cuda", "no GPU is named"),
        ("framework", "", "the framework is unknown"),
    ],
)
def test_a_correction_is_checked(store, field, text, doubt):
    read = store.bundle(imported(store, **RESNET)[0].bundle_id)
    assert doubts(read) == []
    (found,) = doubts(corrected(read, {(0, field): text}), read)
    assert doubt in found


def test_an_import_warns_of_an_implausible_time(store):
    paste = read_paste(b"CPU: Intel N97\n" + epochs(0.01, 0.01).encode())
    import_paste(paste, Overrides(**RESNET), None, store)
    assert any("is implausible" in warning for warning in paste.warnings)


def test_times_are_read_as_people_type_them(store):
    read = store.bundle(imported(store)[0].bundle_id)

    def seconds(text):
        return [
            seen.seconds for seen in corrected(read, {(0, "epoch"): text}).cases[0].observations
        ]

    assert seconds("61,5 0,35; 1,200.5, 7s 8 s,") == [61.5, 0.35, 1200.5, 7, 8]
    for ambiguous in ("61,62", "630,540,540", "1,200 1,300", "2 min", "-3", "0"):
        with pytest.raises(InputError, match="is not a time"):
            seconds(ambiguous)


def zipped(*names):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name in names:
            archive.writestr(name, LOG)
    return file.getvalue()


@pytest.mark.parametrize(
    ("content", "kind"),
    [
        (b"\x89PNG\r\n\x1a\n\0\0", "an image"),
        (b"\xff\xd8\xff\xe0\0\x10JFIF", "an image"),
        (b"%PDF-1.7", "a PDF"),
        (zipped("[Content_Types].xml", "xl/workbook.xml"), "an office document"),
        (zipped("model/data.pkl"), "a model's weights or other saved data"),
        (zipped("log.json"), "plain text"),
        (LOG, "plain text"),
        (LOG.decode().encode("utf-16"), "plain text"),
        (gzip.compress(b"[2026-01-01] " + LOG), "plain text"),
        (json.dumps({"cells": [], "nbformat": 4}).encode(), "a notebook"),
        (json.dumps({"traceEvents": []}).encode(), "a profiler trace"),
        (b"<!DOCTYPE html><p>Sign in", "a web page"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_kind_of_file_is_called_what_it_is(content, kind):
    (item,) = items_in("run.json", content)
    assert str(item.content).startswith(f"it is {kind}, not a bundle; ")


def test_an_image_is_not_imported_as_text():
    with pytest.raises(InputError, match="it is an image, not text"):
        importing.posts_in_paste(b"\x89PNG\r\n\x1a\n\0\0")


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("select * from result", "^there is no view result; did you mean results\\?$"),
        ("from gpus", "no view gpus; a query can read only the views"),
        (" -- nothing\n", "the query is empty"),
    ],
)
def test_a_mistaken_query_is_told_what_to_write(store, query, message):
    with pytest.raises(InputError, match=message):
        answer_of(store, query)
