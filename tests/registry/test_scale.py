"""The scale: places, estimates, and what may and may not move them."""

import itertools
import math
import statistics

import pytest

from benchmarks.scale_holdout import held_out
from benchsuite_registry.analysis.doctor.diagnosis import diagnose
from benchsuite_registry.analysis.explain.reasons import reasons
from benchsuite_registry.lookup import reference_results, side_of
from benchsuite_registry.placing import ranking_of, ranking_with_run
from benchsuite_registry.service import comparison_of, setup_context
from benchsuite_registry.store.store import Store
from benchsuite_runner.errors import InputError
from benchsuite_runner.schema.evidence import ProbeResults
from tests.support.bundles import bundle, case, parsed, put, write
from tests.support.commands import as_json, benchsuite, refusal

NAMES = ["n100", "14650hx", "p100", "t4", "rtx 3050", "m1"]
NAMES += ["rtx 4060", "m3", "a100", "l4", "rx 7900 xtx"]
CARD = "NVIDIA GeForce RTX 4070"


@pytest.fixture(scope="module")
def reader(reference):
    return reference.reader()


def on_card(seconds, workload="resnet18-train", batch_size=128, **changes):
    made = case(workload, seconds, device="cuda", gpu_model=CARD, batch_size=batch_size, **changes)
    return bundle(made, gpus=[CARD] * changes.get("device_count", 1))


def own_place(reader, document):
    ranking = ranking_with_run(reader, parsed(document))
    return next(place for place in ranking.places if place.machine_id in ranking.own)


def test_any_two_of_the_named_machines_compare(reader):
    for a, b in itertools.permutations(NAMES, 2):
        found = comparison_of(reader, [a, b]).to_json()
        assert found["rows"] or found["estimates"], (a, b)
        for estimate in found["estimates"]:
            assert 0 < estimate["low"] < estimate["speedup"] < estimate["high"] and estimate["via"]
            assert "verdict" not in estimate
            assert (estimate["basis"] == "specifications") == bool({a, b} & {"rtx 4060", "l4"})


def test_an_estimate_agrees_with_the_ranking_and_with_its_inverse(reader):
    speeds = {place.title: place.speed for place in ranking_of(reader).places}
    (there,), (back,) = (
        comparison_of(reader, names).estimates for names in (["n100", "l4"], ["l4", "n100"])
    )
    assert there.ratio.speedup == pytest.approx(speeds["L4"] / speeds["Intel N100"])
    assert (there.ratio.low, there.ratio.high) == pytest.approx(
        (1 / back.ratio.high, 1 / back.ratio.low)
    )


def test_the_ranking_has_every_basis_and_a_credible_order():
    found = as_json("rank")
    rows = found["machines"]
    speeds = {row["machine"]: row["speed"] for row in rows}
    assert len({row["machine_id"] for row in rows if row["basis"] != "specifications"}) >= 60
    assert {row["basis"] for row in rows} == {"measured", "reported", "linked", "specifications"}
    assert [row["speed"] for row in rows] == sorted((row["speed"] for row in rows), reverse=True)
    assert all(row["low"] < row["speed"] < row["high"] for row in rows)
    assert speeds[found["reference"]] == pytest.approx(1)
    order = ["H100 SXM5 80 GB", "GeForce RTX 4090", "GeForce RTX 3090", "GeForce RTX 4060"]
    order += ["Tesla T4", "Apple M1 (8-core GPU)", "Intel N100"]
    assert sorted(order, key=speeds.get, reverse=True) == order
    assert as_json("sql", "FROM results WHERE machine IN ('L4', 'GeForce RTX 4060')") == []


def test_the_ranking_as_text_fits_the_terminal_and_marks_this_machine(tmp_path):
    benchsuite("ingest", write(tmp_path / "run.json", bundle(host_id="here")))
    lines = benchsuite("rank", env={"BENCHSUITE_HOST_ID": "here"}).stdout.splitlines()
    assert max(map(len, lines)) <= 80
    assert ["Testium" in line for line in lines if ">>" in line] == [True]
    assert "RTX 5050" in benchsuite("rank", "--find", "5050").stdout
    assert "choose from mlp-mnist-train" in refusal("rank", "--workload", "launch")


def test_a_small_model_narrows_the_gaps_between_fast_cards(reader):
    def gap(workload):
        speeds = {p.title: p.speed for p in ranking_of(reader, workload=workload).places}
        return speeds["H100 SXM5 80 GB"] / speeds["Tesla T4"]

    assert gap("mlp-mnist-train") < 1.3 and gap(None) > 8
    on_job = {p.title: p for p in ranking_of(reader, workload="resnet18-train").places}
    assert on_job["Intel N100"].basis == "reported"
    assert on_job["Intel N100"].step_seconds == pytest.approx(36.5 * 60 / 1710, rel=0.01)


def test_a_small_model_says_little_about_a_card_and_a_large_one_much(reader):
    def change(seconds, *job):
        fast, slow = (own_place(reader, on_card(factor * seconds, *job)) for factor in (1, 3))
        return fast.speed / slow.speed

    assert change(0.0007, "mlp-mnist-train", 32) < 1.1 and change(0.4) > 1.5


@pytest.mark.parametrize(
    ("name", "machine"),
    [
        ("t4", "2× Tesla T4"),
        ("p100", "Tesla P100-PCIE-16GB + "),
        ("m1", "Apple M1"),
        ("m1 max", "Apple M1 Max"),
        ("3060", "RTX3060 + "),
    ],
)
def test_a_name_of_the_first_release_keeps_its_meaning(reader, name, machine):
    side = side_of(reader, name)
    assert side.machine.machine.startswith(machine) and side.machine.source.startswith("field")


def test_two_t4s_are_never_taken_for_one(reader):
    found = comparison_of(reader, ["t4", "1x t4"])
    assert [side.machine.machine[:11] for side in found.sides] == ["2× Tesla T4", "Tesla T4"]
    assert any("For one Tesla T4, write '1x t4'" in note for note in found.notes())
    (two,) = (each for each in reference_results(reader) if each.device_count == 2)
    assert two.spec is None
    assert own_place(reader, on_card(0.1, device_count=2, variant="distributed")).spec is None


def test_no_run_moves_another_machines_place(tmp_path):
    store = Store(tmp_path / "registry")
    before = [place.to_json() for place in ranking_of(store.reader()).places]
    impossible, incredible = on_card(1e-6), on_card(50)
    put(
        store, impossible | {"label": "a"}, incredible, bundle(case(seconds=0.02), cpu="Intel N100")
    )
    after = [place.to_json() for place in ranking_of(store.reader()).places]
    assert len(after) == len(before) + 2
    known = {place["machine_id"] for place in before}
    assert [place for place in after if place["machine_id"] in known] == list(
        map(pytest.approx, before)
    )


def test_a_machine_with_only_its_own_model_is_placed_through_one_that_ran_it_too(tmp_path):
    store = Store(tmp_path / "registry")
    known = bundle(case(), case("custom/net", 1.0), cpu="Knownium")
    put(store, known, bundle(case("custom/net", 4.0), cpu="Newium"))
    speeds = {place.title: place for place in ranking_of(store.reader()).places}
    assert speeds["Newium"].speed == pytest.approx(speeds["Knownium"].speed / 4)
    (estimate,) = comparison_of(store.reader(), ["newium", "n100"]).estimates
    assert estimate.ratio.speedup == pytest.approx(
        speeds["Intel N100"].speed / speeds["Newium"].speed
    )


def test_a_registry_without_reference_data_ranks_cards_by_their_specifications(store):
    assert {place.basis for place in ranking_of(store.reader()).places} == {"specifications"}


def test_the_scale_says_nothing_of_variants_or_of_cards_that_it_lacks(reader):
    assert not comparison_of(reader, ["11370h@variant=ipex", "m3"]).estimates
    with pytest.raises(InputError, match="no results with precision=bf16"):
        side_of(reader, "l4@precision=bf16")
    with pytest.raises(InputError, match="no machine is called"):
        side_of(reader, "rtx 4061")


def test_explain_uses_specifications_where_there_are_no_probes(reader):
    (reason,) = reasons(comparison_of(reader, ["l4", "rtx 4090"]))
    assert "3.4× the memory bandwidth" in reason.text and reason.inferred
    (reason,) = reasons(comparison_of(reader, ["gtx 980", "rtx 3050"]))
    assert "Inferred from specifications" in reason.text


@pytest.mark.parametrize(
    ("slow", "usual"),
    [
        (on_card(2.0), on_card(0.13)),
        (on_card(1 / 2000, "matmul", None), on_card(1 / 19000, "matmul", None)),
        (on_card(1 / 60, "membw", None), on_card(1 / 440, "membw", None)),
    ],
)
def test_doctor_notices_a_card_far_below_its_model(reader, slow, usual):
    def codes(document):
        setup = setup_context(reader, ProbeResults(parsed(document)))
        return [finding.code for finding in diagnose(setup).findings]

    assert (codes(slow), codes(usual)) == (["gpu-slower-than-its-model"], [])


@pytest.mark.parametrize("every", [6, pytest.param(1, marks=pytest.mark.long)])
def test_a_hidden_card_is_placed_near_its_own_figures(reader, every):
    errors = [abs(error) for _, error, _ in held_out(reference_results(reader), every)]
    assert len(errors) >= 50 // every and math.expm1(statistics.median(errors)) < 0.25
