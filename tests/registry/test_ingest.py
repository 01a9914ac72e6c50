import contextlib
import copy
import gzip
import shutil
import zipfile

import duckdb
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchsuite_registry.services import editing
from benchsuite_registry.services.read_operations import comparison_of
from benchsuite_registry.store.sources import Item, items_at
from benchsuite_registry.store.store import Store
from benchsuite_registry.store.verify import verify
from benchsuite_runner.errors import InputError
from tests.runner.test_bundle_reading import CLEAN, changed, json_values, places
from tests.support.bundles import bundle, case, encoded, put, write
from tests.support.commands import as_json, benchsuite, refusal


def labels(store):
    return [label for (label,) in store.reader().fetch("SELECT label FROM runs ORDER BY label")]


def test_ingesting_twice_stores_once(store):
    one = bundle()
    assert put(store, one, one) + put(store, one) == ["stored", "already_there", "already_there"]
    assert len(store.folder.names()) == len(labels(store)) == 1


def test_a_resumed_run_supersedes_its_start_and_any_other_clash_is_refused(store):
    start = bundle(case(wobble=(1, 1.1)), complete=False)
    whole = {**start, "cases": [case(wobble=(1, 1.1, 0.9)), case("launch")], "complete": True}
    assert put(store, start) + put(store, whole, start) == ["stored", "superseded", "already_there"]
    assert store.reader().fetch("SELECT rounds FROM results ORDER BY 1") == [(3,), (5,)]
    assert len(store.folder.names()) == len(list(store.folder.superseded.iterdir())) == 1
    rewritten = {**whole, "cases": [case(wobble=(0.5, 1.1, 0.9, 1)), case("launch")]}
    for clash in (rewritten, {**whole, "label": "other"}):
        assert "already stored with other content" in put(store, clash)[0]


@pytest.mark.usefixtures("built_registry")
def test_in_a_folder_one_bad_file_stops_no_other_and_the_exit_status_is_2(tmp_path):
    folder = tmp_path / "bundles"
    write(folder / "deep/a.JSON", bundle(label="a"))
    (folder / "b.json.gz").write_bytes(gzip.compress(encoded(bundle(label="b"))))
    (folder / "bad.json").write_text("{")
    (folder / "notes.txt").write_text("not a bundle")
    with zipfile.ZipFile(folder / "c.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("x/c.json", encoded(bundle(label="c")))
        archive.writestr("__MACOSX/x/._c.json", b"\0")
    (folder / "cut.zip").write_bytes((folder / "c.zip").read_bytes()[:100])
    done = benchsuite("ingest", folder, status=2)
    assert done.stdout.count("stored") == 3
    assert done.stderr.count("\n") == 2 and "bad.json" in done.stderr and "cut.zip" in done.stderr


@pytest.mark.usefixtures("built_registry")
def test_a_large_ingest_gives_the_same_receipts_as_a_small_one(tmp_path, store):
    for number in range(80):
        write(tmp_path / f"many/{number:02}.json", bundle(case(threads=number % 10)))
    (tmp_path / "many/99.json").write_text("{")
    receipts = as_json("ingest", tmp_path / "many", tmp_path / "absent", status=2)
    assert receipts == [
        vars(r) for r in store.ingest(items_at([tmp_path / "many", tmp_path / "absent"]))
    ]
    assert sum(receipt["action"] == "stored" for receipt in receipts) == 72


def test_a_bundle_with_any_one_value_changed_is_refused_or_wholly_usable(store):
    odd = st.sampled_from(
        [0, 1, 2**31 - 1, 1e-9, 1e8, 1e12, "", "\0", "custom/x", "9999-12-31T00:00:00Z"]
    )
    everywhere = [path for path in places(CLEAN) if "rounds" not in path[:3] or path[3:4] == (0,)]
    items = []

    @given(
        st.lists(st.tuples(st.sampled_from(everywhere), odd | json_values), min_size=5, max_size=5)
    )
    def collect(changes):
        for path, value in changes:
            items.append(Item("x", changed(path, value).replace(b"run-1", b"run-%d" % len(items))))

    collect()
    receipts = store.ingest(items)
    stored = [receipt.run_id for receipt in receipts if receipt.action == "stored"]
    assert 10 < len(stored) < len(receipts) and len(labels(store)) == len(stored)
    compared = []
    for run_id in stored:
        with contextlib.suppress(InputError):
            sides = comparison_of(store.reader(), [stored[0], run_id]).to_json()["sides"]
            compared.append([side["name"] for side in sides] == [stored[0], run_id])
    assert all(compared) and len(compared) > len(stored) / 2


def test_a_users_own_connection_blocks_no_write_and_leaves_no_trace(store):
    put(store, bundle(label="a"))
    with duckdb.connect(store.folder.snapshot) as own:
        own.execute("CREATE TABLE scribbles AS SELECT 1")
        sent = encoded(bundle()).decode()
        benchsuite("ingest", "-", "--registry", store.folder.path, input=sent, process=True)
        assert own.execute("SELECT count(*) FROM results").fetchall() == [(1,)]
        copied = shutil.copy(store.folder.snapshot, store.folder.path.parent)
        assert not list(store.folder.path.glob("*.wal"))
    with duckdb.connect(copied, read_only=True) as fresh:
        assert fresh.execute("SHOW TABLES").fetchall() == [("machines",), ("results",), ("runs",)]
        assert fresh.execute("SELECT count(*) > 1 FROM runs").fetchall() == [(True,)]


def test_a_reader_is_not_held_up_by_a_writer(store):
    put(store, bundle(label="a"))
    with store.writing() as transaction:
        transaction.relabel(next(iter(transaction.runs)), "b")
        assert as_json(
            "sql",
            "SELECT label FROM runs",
            "--registry",
            store.folder.path,
            process=True,
            timeout=60,
        ) == [{"label": "a"}]


@pytest.mark.parametrize("harm", ["lost", "overwritten", "rotted"])
def test_a_lost_or_corrupt_index_is_rebuilt_with_its_labels(store, harm):
    put(store, bundle(label="a"), second := bundle(label="b"))
    editing.relabel(store, second["run_id"], "renamed")
    before, index = store.reader().fetch("FROM results ORDER BY run_id"), store.index.current()
    if harm == "lost":
        shutil.rmtree(store.folder.index)
    elif harm == "overwritten":
        index.write_bytes(b"rubbish")
    else:
        times = shutil.copy2(index, store.folder.path.parent)
        index.write_bytes(index.read_bytes()[:12288].ljust(index.stat().st_size, b"\1"))
        shutil.copystat(times, index)
    again = Store(store.folder.path, reference=None)
    report = verify(again)
    assert (report.bundles, report.problems, len(report.repairs)) == (2, [], 1)
    assert again.reader().fetch("FROM results ORDER BY run_id") == before


@pytest.mark.usefixtures("built_registry")
def test_verify_finds_a_damaged_or_missing_bundle_and_a_copy_repairs_it(tmp_path, data_dir):
    files = [write(tmp_path / f"{n}.json", bundle()) for n in range(2)]
    damaged, missing = (
        data_dir / f"registry/bundles/{receipt['bundle_id']}.json"
        for receipt in as_json("ingest", *files)
    )
    total = as_json("verify")["bundles"]
    damaged.write_bytes(damaged.read_bytes().replace(b"15.5", b"31.5"))
    missing.unlink()
    found = benchsuite("verify", status=1).stdout
    assert f"{damaged.name} is damaged" in found and f"{missing.name} is missing" in found
    assert as_json("verify", "--rebuild", status=1)["bundles"] == total - 2
    assert (data_dir / "registry/damaged" / damaged.name).exists()
    benchsuite("ingest", *files)
    assert as_json("verify") == {"bundles": total, "problems": [], "repairs": []}


def test_files_put_in_the_folder_by_hand_are_taken_in_or_left_with_a_warning(tmp_path):
    warnings = []
    store = Store(tmp_path / "r", warnings.append, reference=None)
    store.reader()
    write(store.folder.bundles / "mine.json", bundle(label="by hand"))
    newer = write(store.folder.bundles / "newer.json", bundle(format_version=2))
    assert labels(store) == ["by hand"] and newer.exists()
    assert len(warnings) == 1 and "upgrade benchsuite" in warnings[0]


@pytest.mark.usefixtures("built_registry")
def test_remove_withdraws_one_run_and_undo_brings_it_back(tmp_path):
    runs = [bundle(label="twin"), bundle(label="twin")]
    benchsuite("ingest", *(write(tmp_path / f"{n}.json", run) for n, run in enumerate(runs)))
    query = ("sql", "FROM results WHERE label = 'twin' ORDER BY run_id")
    before = as_json(*query)
    assert runs[1]["run_id"] in refusal("remove", "twin")
    assert "name one run by its id" in refusal("remove", "n100")
    assert as_json("remove", runs[0]["run_id"][:8]) == {"removed": [runs[0]["run_id"]]}
    benchsuite("verify", "--rebuild")
    assert [row["run_id"] for row in as_json(*query)] == [runs[1]["run_id"]]
    benchsuite("remove", "--undo", runs[0]["run_id"])
    assert as_json(*query) == before


def test_new_reference_data_reaches_an_old_registry_and_spares_the_users_runs(tmp_path):
    shipped = {name: bundle(label=name, run_id=name) for name in ("kept", "corrected", "unwanted")}
    for name, document in shipped.items():
        write(tmp_path / f"old/{name}.json", document)
    old = Store(tmp_path / "r", reference=tmp_path / "old")
    put(old, bundle(label="mine", run_id="taken"))
    editing.remove(old, ["unwanted"])
    editing.relabel(old, "kept", "my name for it")

    shipped = copy.deepcopy(shipped) | {
        name: bundle(label=name, run_id=name) for name in ("added", "taken")
    }
    shipped["corrected"]["label"] = "corrected again"
    for name, document in shipped.items():
        write(tmp_path / f"new/{name}.json", document)
    new = Store(tmp_path / "r", reference=tmp_path / "new")
    assert labels(new) == ["added", "corrected again", "mine", "my name for it"]
    assert verify(new).problems == []


def test_another_registrys_folder_ingests_without_what_was_removed_from_it(store, tmp_path):
    put(store, bundle(label="wanted"), bundle(label="withdrawn"))
    editing.remove(store, ["withdrawn"])
    other = Store(tmp_path / "other", reference=None)
    assert [receipt.action for receipt in other.ingest(items_at([store.folder.path]))] == ["stored"]
