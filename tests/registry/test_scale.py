"""Speed scores: the ranking, the order in `compare`, and what may and may not move them."""

import functools
import itertools
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchsuite_registry.analysis.compare.ranking import ranked
from benchsuite_registry.analysis.doctor.diagnosis import diagnose
from benchsuite_registry.analysis.explain.reasons import reasons
from benchsuite_registry.reports import overall_text
from benchsuite_registry.reports.comparison_document import comparison_document
from benchsuite_registry.reports.scale_text import run_sentences
from benchsuite_registry.services.lookup import side_of
from benchsuite_registry.services.read_operations import (
    comparison_of,
    comparison_of_sides,
    setup_context,
)
from benchsuite_registry.services.scoring import ranking_of, ranking_with_run, search
from benchsuite_registry.store.reference import shipped_folder
from benchsuite_registry.store.store import Store
from benchsuite_runner.schema.evidence import ProbeResults
from benchsuite_runner.schema.series import Job
from tests.support.bundles import bundle, case, parsed, put, write
from tests.support.commands import as_json, benchsuite, refusal

SIX = ["n100", "14650hx", "p100", "2x t4", "3050", "m1"]
NAMES = [*SIX, "t4", "3050 laptop", "gtx 980", "rtx 4060", "m3", "a100", "l4", "rx 7900 xtx"]
NAMES += ["shared VM, 1 core"]
CARD = "NVIDIA GeForce RTX 4070"


@pytest.fixture(scope="module")
def reader(reference):
    return reference.reader()


@pytest.fixture(scope="module")
def sides(reader):
    return functools.cache(functools.partial(side_of, reader))


def card_case(seconds, workload="resnet18-train", batch_size=128, **changes):
    return case(workload, seconds, device="cuda", gpu_model=CARD, batch_size=batch_size, **changes)


def on_card(*arguments, **changes):
    return bundle(card_case(*arguments, **changes), gpus=[CARD])


def busy(made):
    conditions = {"other_load": 3.5}
    return made | {"rounds": [one | {"conditions": conditions} for one in made["rounds"]]}


def own_score(reader, document):
    return ranking_with_run(reader, parsed(document)).own_scores()[0]


def speeds(reader, **arguments):
    return {score.device.title: score.speed for score in ranking_of(reader, **arguments).scores}


def short_form(comparison):
    document = comparison_document(comparison)
    return document.answer, document.blocks[:2]


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from(NAMES), min_size=2, max_size=6, unique=True), st.randoms())
def test_the_order_is_the_rankings_whichever_side_is_first(reader, sides, names, random):
    one, other = (
        comparison_of_sides(reader, [sides(name) for name in each])
        for each in (names, random.sample(names, len(names)))
    )
    assert one.to_json()["overall"] == other.to_json()["overall"]
    assert short_form(one) == short_form(other)
    assert [*overall_text.reversal_sentences(one)] == [*overall_text.reversal_sentences(other)]
    found = {row["machine"]: row["speed"] for row in one.to_json()["overall"]}
    in_ranking = {title: speed for title, speed in speeds(reader).items() if title in found}
    assert list(found) == list(in_ranking) and found == pytest.approx(in_ranking)


@pytest.mark.usefixtures("built_registry")
def test_six_machines_open_with_one_sentence_and_one_table():
    first, last = (benchsuite("compare", *names).stdout for names in (SIX, SIX[::-1]))
    sentence, table, *_ = first.split("\n\n")
    assert first == last and "Intel N100" in sentence and len(table.splitlines()) == 3 + 6
    assert len(first.splitlines()) <= 32 and max(map(len, first.splitlines())) <= 80
    text = " ".join(first.split())
    assert "No data checks the ratio of a CPU to a GPU" in text and "add 'laptop'" in text
    assert "2× Tesla T4 is slower than Tesla P100 PCIe 16 GB: a small batch" in text


def test_an_estimate_agrees_with_the_order_and_with_its_inverse(reader, sides):
    for a, b in itertools.combinations(["n100", "l4", "m1"], 2):
        there, back = (
            comparison_of_sides(reader, [sides(x), sides(y)]) for x, y in ((a, b), (b, a))
        )
        (one,), (other,) = there.to_json()["estimates"], back.to_json()["estimates"]
        speed = {row["name"]: row["speed"] for row in there.to_json()["overall"]}
        assert one["speedup"] == pytest.approx(speed[b] / speed[a]) and one["via"]
        assert (one["low"], one["high"]) == pytest.approx((1 / other["high"], 1 / other["low"]))
        assert (one["basis"] == "specifications") == ("l4" in (a, b))


@pytest.mark.usefixtures("built_registry")
def test_an_unknown_name_cancels_no_other_side_except_in_a_gate():
    done = benchsuite("compare", "t4", "rtx 4061", "l4", "--json")
    assert [row["machine"] for row in json.loads(done.stdout)["overall"]] == ["L4", "Tesla T4"]
    assert "RTX 4060" in done.stderr
    assert "RTX 4060" in refusal("compare", "t4", "rtx 4061", "l4", "--fail-if-slower", "5")


def test_the_ranking_has_one_row_for_a_device_and_a_credible_order(reader):
    found = ranking_of(reader).to_json()
    rows = {row["machine"]: row for row in found["machines"]}
    assert {row["basis"] for row in rows.values()} == {
        *("measured", "reported", "linked", "specifications")
    }
    assert rows[found["reference"]]["speed"] == pytest.approx(1)
    order = ["H100 SXM5 80 GB", "GeForce RTX 4090", "GeForce RTX 3090", "2× Tesla T4", "Tesla T4"]
    order += ["Apple M1 (8-core GPU)", "Intel N100"]
    assert [name for name in rows if name in order] == order
    (p100,) = (row for row in found["machines"] if "P100" in row["machine"])
    assert all(name in p100["source"] for name in ("field report 004", "NeuSight", "zeus"))


def test_half_precision_is_on_the_scale(reader):
    full, half = speeds(reader), speeds(reader, precision="fp16")
    p100, t4 = "Tesla P100 PCIe 16 GB", "Tesla T4"
    assert full[p100] > full[t4] and half[p100] < half[t4]
    both = comparison_of(reader, ["p100@precision=fp16", "t4@precision=fp16"]).overall
    assert [each.score.speed for each in both] == pytest.approx([half[t4], half[p100]])
    faster, slower = comparison_of(reader, ["t4", "t4@precision=fp16"]).overall
    assert faster.title == "Tesla T4, fp16" and faster.score.speed > 2 * slower.score.speed
    assert slower.score.speed == pytest.approx(full[t4])


@pytest.mark.usefixtures("built_registry")
def test_the_ranking_as_text_shows_this_machine_among_the_common_devices(tmp_path):
    benchsuite("ingest", write(tmp_path / "run.json", bundle(host_id="here")))
    usual, whole = (
        benchsuite("rank", *more, env={"BENCHSUITE_HOST_ID": "here"}).stdout
        for more in ([], ["--all", "--precision", "FP16"])
    )
    lines = usual.splitlines()
    assert max(map(len, lines)) <= 80 and lines[0].startswith("This machine's CPU is number")
    assert ["Testium" in line for line in lines if ">>" in line] == [True]
    assert any("RTX 4090" in line and "24 GB" in line for line in lines)
    assert "P104-100" in whole and "P104-100" not in usual and "in fp16" in whole
    assert "fp32, fp16, bf16" in refusal("rank", "--precision", "int4")
    assert "choose from mlp-mnist-train" in refusal("rank", "--workload", "launch")
    assert as_json("sql", "FROM results WHERE machine IN ('L4', 'GeForce RTX 4060')") == []


def test_a_search_finds_several_devices_and_no_loose_matches(reader):
    found = search(reader, ranking_of(reader), "5050, m2 max, T4").scores
    titles = " ".join(score.device.title for score in found)
    assert all(name in titles for name in ("RTX 5050", "M2 Max", "2× Tesla T4"))
    assert "T400" not in titles


def test_a_small_model_narrows_the_gaps_between_fast_cards(reader):
    def gap(workload):
        found = speeds(reader, workload=workload)
        return found["H100 SXM5 80 GB"] / found["Tesla T4"]

    assert gap("mlp-mnist-train") < 1.3 and gap(None) > 8


@pytest.mark.parametrize(
    ("workload", "title", "seconds"),
    [
        ("resnet18-train", "Intel N100", 36.5 * 60 / 1710),
        ("resnet18-train", "2× Tesla T4", 4.72 * 60 / 1710),
        ("resnet50-cifar-train", "GeForce RTX 3050 Laptop", 42.0 / 782),
    ],
)
def test_on_one_job_a_device_that_ran_it_has_its_own_time(reader, workload, title, seconds):
    (score,) = (s for s in ranking_of(reader, workload=workload).scores if s.device.title == title)
    assert (score.basis, score.step_seconds) == ("reported", pytest.approx(seconds, rel=0.01))


def test_a_filter_keeps_only_results_that_state_its_value(reader):
    timings = reader.job_timings(Job("resnet18-train", "torch", 8))
    assert any(timing.variant is None for timing in timings)
    assert {timing.variant for timing in ranked(timings, {"variant": "ipex"})} == {"ipex"}


def test_a_small_model_says_little_about_a_card_and_a_large_one_much(reader):
    def change(seconds, *job):
        fast, slow = (own_score(reader, on_card(factor * seconds, *job)) for factor in (1, 3))
        return fast.speed / slow.speed

    assert change(0.0007, "mlp-mnist-train", 32) < 1.2 and 2.5 < change(0.2) < 3.5


def test_an_uncertain_score_is_not_shown_as_a_figure(store):
    tiny = case("mlp-mnist-train", 0.001, device="cuda", gpu_model="Card 1")
    put(store, bundle(tiny, gpus=["Card 1"], host_id="here", label="mine"))
    ranking = ranking_of(store.reader(), "here")
    assert [row["speed"] for row in ranking.to_json()["unknown"]] == [None]
    assert "Too little is known" in " ".join(run_sentences(ranking))
    comparison = comparison_of(store.reader(), ["mine", "t4", "l4"])
    assert comparison_document(comparison).blocks[1].rows[-1][1:3] == ("unknown", "")


def test_no_run_moves_another_machines_score(tmp_path):
    store = Store(tmp_path / "registry")
    before = ranking_of(store.reader()).to_json()["machines"]
    copy = json.loads((shipped_folder() / "field-reports/004-n100.json").read_bytes())
    put(store, on_card(50), bundle(case(seconds=0.2), cpu="Intel N100"), copy | {"run_id": "copy"})
    after = ranking_of(store.reader()).to_json()["machines"]
    known = {row["machine_id"] for row in before}
    assert len(after) == len(before) + 3
    assert [row for row in after if row["machine_id"] in known] == list(map(pytest.approx, before))


def test_busy_and_implausible_runs_are_left_out_and_shown_as_such(store):
    impossible = bundle(card_case(1e-6), card_case(0.01, batch_size=32), gpus=[CARD])
    slowed, idle = bundle(busy(case(seconds=5))), bundle(case(seconds=1))
    put(store, idle)
    before = speeds(store.reader())
    put(store, impossible, slowed, bundle(busy(case()), cpu="Busium"))
    reader = store.reader()
    assert speeds(reader) == pytest.approx(before)
    reasons = sorted(row["reason"] for row in ranking_of(reader).to_json()["left_out"])
    assert reasons == ["busy", "busy", "implausible"]
    assert "not ranked: the machine was busy" in " ".join(
        run_sentences(ranking_with_run(reader, parsed(slowed)))
    )
    found = comparison_of(reader, ["busium", impossible["run_id"], "t4"]).to_json()["overall"]
    assert [row["basis"] for row in found] == ["reported", "specifications", None]


def test_a_run_ends_with_its_machines_row_of_the_ranking_and_of_compare(store):
    def run(seconds, **changes):
        on_cpu = case(seconds=8 * seconds), case(seconds=30, threads=1), case("matmul", 0.01)
        cards = card_case(seconds), card_case(seconds / 2, precision="fp16")
        others = (
            card_case(0.05, variant="tuned"),
            card_case(0.3, device_count=2, variant="distributed"),
        )
        return bundle(*on_cpu, *cards, *others, gpus=[CARD] * 2, label="box", **changes)

    latest = run(0.2, started_at="2026-03-01T00:00:00Z")
    put(store, run(0.9, torch="2.4.0"), run(0.3, started_at="2026-02-01T00:00:00Z"), latest)
    reader = store.reader()
    own = ranking_with_run(reader, parsed(latest)).own_scores()
    assert [(s.device.device, s.device.count) for s in own] == [
        ("cuda", 2),
        ("cuda", 1),
        ("cpu", 1),
    ]
    assert 1.5 < own[0].speed / own[1].speed < 2
    assert [s.speed for s in own] == [speeds(reader)[s.device.title] for s in own]
    found = comparison_of(reader, ["box@device=cpu", "box", "box@variant=distributed"]).overall
    assert [each.score.speed for each in found] == pytest.approx([s.speed for s in own])


def test_a_cpu_that_the_catalogue_lacks_is_estimated_from_its_fingerprint(store):
    large = bundle(case("custom/net"), cpu="Newium XL")
    large["fingerprint"]["cpu"] |= {"physical_cores": 32, "logical_cpus": 64}
    put(store, bundle(case("custom/net"), cpu="Newium S"), large)
    found = {s.device.title: s for s in ranking_of(store.reader()).scores}
    assert found["Newium XL"].basis == "specifications"
    assert 2 < found["Newium XL"].speed / found["Newium S"].speed < 8


def test_a_variant_is_scored_by_its_own_timings(reader):
    faster, slower = comparison_of(reader, ["11370h", "11370h@variant=ipex"]).overall
    assert faster.title.endswith("ipex") and 1.05 < faster.score.speed / slower.score.speed < 1.4


def test_explain_uses_specifications_where_there_are_no_probes(reader):
    (reason,) = reasons(comparison_of(reader, ["l4", "rtx 4090"]))
    assert "3.4× the memory bandwidth" in reason.text and reason.inferred
    (reason,) = reasons(comparison_of(reader, ["gtx 980", "rtx 3050 laptop"]))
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
