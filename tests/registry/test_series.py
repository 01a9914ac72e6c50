"""Which results pool, and that a bundle compares alike as a file and from a registry."""

import hashlib
import json
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import benchsuite
from benchsuite_registry.analysis.results.pooling import pool
from benchsuite_registry.analysis.results.records import timings_of
from benchsuite_registry.services.read_operations import comparison_of
from benchsuite_registry.store.index import INDEX_VERSION
from benchsuite_registry.store.sources import items_at
from benchsuite_registry.store.store import Store
from benchsuite_runner.errors import InputError
from tests.support.bundles import bundle, case, parsed, put, write
from tests.support.commands import ROOT
from tests.support.commands import benchsuite as command

SLOW = {"ONEDNN_MAX_CPU_ISA": "SSE41"}


def compared(store, *names):
    return comparison_of(store.reader(), list(map(str, names)), files=True).to_json()


def on_card(index, seconds, **changes):
    return case(seconds=seconds, device="cuda", device_index=index, gpu_model="Card", **changes)


def day(number):
    return f"2026-03-{number:02}T10:00:00Z"


@st.composite
def cases(draw):
    keys = st.tuples(
        st.sampled_from(["resnet18-train", "mlp-mnist-train", "launch", "custom/mine"]),
        st.sampled_from([("cpu", 0), ("cuda", 0), ("cuda", 1)]),
        st.sampled_from(["stock", "tuned"]),
        st.sampled_from([2, 4]),
    )
    return [
        case(
            workload,
            draw(st.floats(0.05, 5)),
            wobble=draw(st.lists(st.floats(0.8, 3), min_size=1, max_size=4)),
            variant=variant,
            device=device,
            device_index=index,
            gpu_model="Card" if device == "cuda" else None,
            threads=threads,
            settings=draw(st.sampled_from([{}, SLOW])),
            **draw(
                st.sampled_from(
                    [
                        {},
                        {},
                        {"status": "timeout", "reason": "it hung"},
                        {"status": "invalid", "reason": "wrong"},
                    ]
                )
            ),
        )
        for workload, (device, index), variant, threads in draw(
            st.lists(keys, min_size=3, max_size=14, unique=True)
        )
    ]


@settings(max_examples=10)
@given(cases(), cases(), st.sampled_from(["", "@device=cpu", "@device=cuda:1", "@variant=tuned"]))
def test_bundles_compare_alike_as_files_and_from_a_registry(first, second, keys):
    def outcome(*names):
        try:
            result = compared(store, *(f"{name}{keys}" for name in names))
        except InputError as error:
            return str(error)
        text = json.dumps(result)
        for name, letter in zip(names, "AB", strict=True):
            text = text.replace(json.dumps(f"{name}{keys}")[1:-1], letter)
        result = json.loads(text)
        # Equal speeds are in the order of their names.
        return result | {"overall": sorted(result["overall"], key=lambda row: row["name"])}

    with tempfile.TemporaryDirectory() as folder:
        store = Store(Path(folder, "registry"), reference=None)
        documents = [bundle(*each, gpus=["Card"] * 2) for each in (first, second)]
        put(store, *documents)
        files = [write(Path(folder, f"{n}.json"), each) for n, each in enumerate(documents)]
        assert outcome(*files) == outcome(*(each["run_id"] for each in documents))


def test_each_card_is_a_series_and_can_be_named(store):
    cards = bundle(on_card(0, 0.10), on_card(1, 0.15), gpus=["Card"] * 2, label="two")
    put(store, cards, bundle(case(seconds=1), cpu="Other", label="one"))
    result = compared(store, "one", "two", "two@device=cuda:0", "two@device=cuda:1")
    assert [row["speedup"] for row in result["rows"]] == pytest.approx([10, 10, 20 / 3])
    assert {row["b_case"]["runs"] for row in result["rows"]} == {1}
    assert result["sides"][1]["left_out"] == ["another card, @device=cuda:1"]
    with pytest.raises(InputError, match="it has 0, 1"):
        compared(store, "one", "two@device=cuda:2")


@pytest.mark.parametrize(
    ("earlier", "left_out"),
    [
        (bundle(case(seconds=3, settings=SLOW)), "1 run with ONEDNN_MAX_CPU_ISA=SSE41"),
        (bundle(case(seconds=3), torch="2.4.0"), "1 run with torch 2.4.0"),
        (bundle(case(seconds=3, settings={"onednn": True})), "1 run with onednn on"),
    ],
)
@pytest.mark.usefixtures("built_registry")
def test_a_name_means_its_latest_series_and_says_what_was_left_out(tmp_path, earlier, left_out):
    later = [bundle(case(seconds=s), started_at=day(n)) for n, s in ((2, 0.99), (3, 1 / 0.99))]
    documents = [earlier, *later, bundle(case(seconds=2), cpu="Other")]
    registry = benchsuite.Registry()
    registry.ingest(*(write(tmp_path / f"{n}.json", d) for n, d in enumerate(documents)))
    (row,) = registry.compare("other", "testium")["rows"]
    assert (row["speedup"], row["b_case"]["runs"]) == (pytest.approx(2), 2)
    header = " ".join(command("compare", "other", "testium", "--details").stdout.split())
    assert f"Left out of Testium 9000: {left_out} (last: {earlier['run_id'][:12]})" in header
    assert "Testium 9000: cpu, 4 threads, stock, fp32; measured, 2 runs." in header


def test_only_what_affects_the_device_splits_a_series():
    def run(driver, **settings):
        cpu, gpu = case(settings=settings), on_card(0, 1, settings=settings)
        return timings_of(parsed(bundle(cpu, gpu, gpus=["Card"], driver=driver)))

    timings = run("550") + run("550", tf32_matmul=False) + run("560") + run("550", tf32=True)
    assert sorted((t.device, t.runs) for t in pool(timings)) == [
        ("cpu", 4),
        ("cuda", 1),
        ("cuda", 1),
        ("cuda", 2),
    ]


def test_rounds_before_a_timeout_count_and_a_retry_supersedes_them(store):
    failed = bundle(case(wobble=(1, 1, 1, 1), status="timeout", reason="it hung"))
    retried = {**failed, "cases": [case(wobble=(1, 1, 1, 1, 1))]}
    query = "SELECT status, rounds, step_seconds FROM results"
    assert put(store, failed) == ["stored"] and store.reader().fetch(query) == [("timeout", 4, 1)]
    assert put(store, retried, failed) == ["superseded", "already_there"]
    assert store.reader().fetch(query) == [("ok", 5, 1)]
    put(store, bundle(case(status="invalid", reason="wrong output")))
    assert ("invalid", 0, None) in store.reader().fetch(query)


def test_the_index_version_changes_with_what_the_index_holds(store):
    """If this fails, raise INDEX_VERSION so that indexes are rebuilt, and pin the new hash."""
    store.ingest(
        items_at([ROOT / "data/field-reports", *ROOT.glob("tests/fixtures/format-1/*.gz")])
    )
    put(
        store,
        bundle(
            on_card(1, 1e-9, settings=SLOW),
            case(status="timeout", reason="it hung"),
            gpus=["Card"],
            run_id="made-up",
        ),
    )
    rows = [
        repr([f"{value:.9g}" if isinstance(value, float) else value for value in row])
        for table in ("run", "machine", "result")
        for row in store.reader().fetch(f"FROM internal.{table}")
    ]
    digest = hashlib.sha256("".join(sorted(rows)).encode()).hexdigest()[:16]
    assert (INDEX_VERSION, digest) == (7, "f33c64065d5b718f")
