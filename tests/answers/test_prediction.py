"""The answer of `predict`: memory, ways to fit, an engine's rate and prices."""

import dataclasses
import functools
import json
import shlex
import subprocess
import sys

import pytest
import typer
from hypothesis import example, given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from benchmarks import engine_rate, finetune_memory
from benchmarks.language_models import MODELS
from benchsuite.cli import predict as command
from benchsuite.flows import predict as flow
from benchsuite_registry.analysis.predict.known_models import (
    known_answer,
    known_models,
    workload_count,
)
from benchsuite_registry.analysis.predict.memory import job_memory
from benchsuite_registry.reports import prediction_tables, prediction_text
from benchsuite_registry.reports.prediction_document import prediction_document
from benchsuite_registry.reports.text import to_text
from benchsuite_registry.services.targets import target_named, targets_named, with_prices
from benchsuite_runner.errors import InputError
from benchsuite_runner.manager.counting import counted_case
from benchsuite_runner.options import RunOptions
from benchsuite_runner.worker.backends.pytorch.meta_count import count_task
from tests.support.commands import SHARED, needs_shared
from tests.support.workers import count_here

LARGE = "Llama 3.1 8B"
# Few layers, which count quickly, but the memory of a real model.
WIDE = MODELS["llama-3.1-70b"] | {"num_hidden_layers": 1, "vocab_size": 32000}


def known(name, **wanted):
    options = RunOptions(model="known", **wanted)
    return next(
        each
        for each in known_models()[name]
        if dataclasses.replace(each.options, tokens=None) == options
    )


@pytest.fixture
def answer(reference):
    def made(name, on, batch=1, rents=(), purchases=(), **wanted):
        reader = reference.reader()
        targets = with_prices(reader, targets_named(reader, on), dict(rents), dict(purchases))
        return known_answer(known_models()[name], known(name, **wanted), batch, 1000, targets)

    return made


@pytest.fixture(scope="module")
def predict(tmp_path_factory):
    """The command, with its counts made in this process."""
    folder, app = tmp_path_factory.mktemp("wide"), typer.Typer()
    (folder / "config.json").write_text(json.dumps(WIDE))
    app.command(cls=command.PredictCommand)(command.predict)

    @functools.cache
    def run(arguments):
        words = ["--model", str(folder), "--registry", str(folder / "registry"), "--json"]
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(flow, "count_model", count_here)
            done = CliRunner().invoke(app, words + shlex.split(arguments), catch_exceptions=False)
        return json.loads(done.stdout)

    return run


@pytest.mark.parametrize("examples", [3, pytest.param(40, marks=pytest.mark.long)])
def test_following_any_advice_gives_the_advised_figure(predict, examples):
    followed = []

    @settings(max_examples=examples, deadline=None, derandomize=True, database=None)
    @given(
        device=st.sampled_from(["gtx 1650", "rtx 4060", "t4", "2x t4", "m3 8gb", "rx 6600"]),
        task=st.sampled_from(
            ["", "--lora 16", "--task generate", "--weights fp32", "--quantize 8"]
        ),
        precision=st.sampled_from(["", "--precision fp32", "--precision fp16"]),
        batch=st.sampled_from([4, 32]),
        tokens=st.sampled_from([512, 2048]),
    )
    @example("gtx 1650", "--task generate", "--precision fp32", 1, 512)
    def follow(device, task, precision, batch, tokens):
        asked = f"--on '{device}' {task} {precision} --batch {batch} --tokens {tokens}"
        (first,) = predict(asked)["predictions"]
        for text, option in zip(first["ways_to_fit"], first["fit_options"], strict=True):
            (then,) = predict(f"{asked} {text.partition('(')[0]}")["predictions"]
            assert then["fits_in_memory"] and text.endswith(f"({then['memory_gib']:.1f} GiB)")
            assert (then["memory_gib"], then["step_seconds"]) == pytest.approx(
                (option["memory_gib"], option["step_seconds"]), 1e-9
            )
            followed.append(text)

    follow()
    assert len(followed) >= examples / 2, "too few of the drawn jobs got any advice"


def test_a_peak_in_the_update_is_the_optimisers_and_a_fused_one_is_advised(predict):
    (row,) = predict("--on t4 --batch 1 --tokens 8 --precision bf16 --weights fp32")["predictions"]
    assert row["memory_parts_gib"]["activations"] == 0 and not row["fits_in_memory"]
    (row,) = predict("--on 'rtx 3090' --batch 1 --tokens 8 --weights fp32")["predictions"]
    assert row["fit_options"][0]["options"] == ["--optimizer", "adamw-fused"]


def test_devices_keep_their_order_and_an_unknown_name_cancels_no_other(predict):
    found = predict("--task infer --on h100 t4 'rtx 9999' --on=a100 l4 --on m3")
    names = [row["machine"] for row in found["predictions"]]
    assert all(
        part in name for part, name in zip(["H100", "T4", "A100", "L4", "M3"], names, strict=True)
    )
    assert [each["machine"] for each in found["no_answer"]] == ["rtx 9999"]
    with pytest.raises(InputError, match="rtx 9999"):
        predict("--on 'rtx 9999'")


def test_the_largest_batch_is_the_last_that_fits(reference):
    model = known("Llama 3.2 1B", task="train", lora_rank=8, precisions="fp16").count
    for name in ("rtx 4090", "t4", "2x t4", "m3", "n100 32gb"):
        target = target_named(reference.reader(), name)
        most = job_memory(model, 1, target).largest_batch
        assert [job_memory(model, most + more, target).fits for more in (0, 1)] == [True, False]


def test_two_cards_hold_what_one_cannot_but_are_no_faster_for_it(answer):
    found = answer(LARGE, ["t4", "2x t4"], task="generate", precisions="fp16")
    one, two = found.predictions
    assert (one.fits_in_memory, two.fits_in_memory) == (False, True)
    assert two.step_seconds == pytest.approx(one.step_seconds)
    assert "share the layers" in " ".join(prediction_text.notes(found))


def test_cards_that_share_the_layers_share_the_key_value_cache(reference):
    model = known(LARGE, task="generate", precisions="fp16").count
    one, two = (target_named(reference.reader(), name) for name in ("t4", "2x t4"))
    whole, half = (job_memory(model, 4, each).parts.key_value_cache for each in (one, two))
    assert half == whole / 2 > 0
    most = job_memory(model, 1, two).largest_batch
    assert [job_memory(model, most + more, two).fits for more in (0, 1)] == [True, False]


def test_each_card_has_its_own_kernels_and_memory(reference):
    names = ("a100", "t4", "p100", "rx 7900 xtx", "rx 6800", "m3 8gb", "radeon pro 560")
    *cards, mac, radeon = (target_named(reference.reader(), name) for name in names)
    kernels = ["cuda", "cuda-no-flash", "cuda-no-flash", "cuda", "cuda-unfused"]
    assert [card.kernels for card in cards] == kernels
    assert (mac.memory_kind, mac.device.memory_gib, mac.memory_notes) == ("apple", 8, [])
    assert (radeon.memory_kind, radeon.device.memory_gib) == ("card", 4)
    assert "most that was sold" in target_named(reference.reader(), "m3").memory_notes[-1]


def test_an_engine_is_named_and_follows_bandwidth(answer):
    on = ["rtx 4060 laptop", "m3", "rtx 3090"]
    found = answer(LARGE, on, task="generate", precisions="fp16", quantize=4)
    laptop, mac, card = (each.engine_tokens_per_second for each in found.predictions)
    assert 30 < laptop < 50 and 12 < mac < 22 and 90 < card < 160
    assert all(each.fits_in_memory for each in found.predictions)
    assert "llama.cpp" in prediction_text.headline(found)


def test_any_lists_what_fits_fastest_first_and_marks_the_cheapest(answer):
    rents = {"h100": 3, "rtx 4090": 0.1, "t4": 0}
    found = answer(LARGE, ["any"], 2, rents, task="train", lora_rank=8, precisions="bf16")
    seconds = [each.step_seconds for each in found.predictions]
    assert len(seconds) > 5 and seconds == sorted(seconds)
    assert all(each.fits_in_memory for each in found.predictions)
    costs = {each.machine: each.epoch_cost for each in found.predictions if each.epoch_cost}
    assert [e.machine for e in found.predictions if e.is_cheapest] == [min(costs, key=costs.get)]


def test_a_price_of_zero_is_a_price_and_what_does_not_fit_has_no_cost(answer):
    on, rents = ["gtx 1650", "t4", "a100"], {"gtx 1650": 0.01, "t4": 0, "a100": 2}
    found = answer("BERT base", on, 8, rents, task="train", precisions="fp32")
    small, free, rented = found.predictions
    assert (small.epoch_cost, free.epoch_cost, free.is_cheapest) == (None, 0, True)
    assert rented.epoch_cost == pytest.approx(125 * rented.step_seconds * 2 / 3600)
    lines = to_text(prediction_document(found)).splitlines()
    assert "Tesla T4 is the cheapest" in " ".join(lines[:3])
    assert any("T4" in line and " 0 *" in line for line in lines)


def test_buying_beats_renting_after_the_hours_in_which_both_cost_the_same(answer):
    on, wanted = ["rtx 3090", "a100"], {"task": "train", "precisions": "fp32"}
    found = answer("ResNet-50", on, 64, {"a100": 1.5}, {"rtx 3090": 700}, **wanted)
    bought, rented = found.predictions
    steps = bought.break_even_hours * 3600 / bought.step_seconds
    assert steps * rented.step_seconds / 3600 * 1.5 == pytest.approx(700)
    assert "beats renting A100" in prediction_text.notes(found)[0]
    same = answer("ResNet-50", on, 64, {"rtx 3090": 0.25}, {"rtx 3090": 700}, **wanted)
    assert same.predictions[0].break_even_hours == pytest.approx(2800)


def test_a_price_is_read_as_people_type_it_unless_it_is_ambiguous(predict):
    asked = "--task infer --on t4 l4 --purchase-price l4=2,500 --price-per-hour"
    rented, bought = predict(f"{asked} t4=$0,35")["predictions"]
    assert (rented["price_per_hour"], bought["price_per_hour"]) == (0.35, 2500 / (3 * 365 * 8))
    with pytest.raises(InputError, match="a price is written like"):
        predict(f"{asked} t4=1,200")


@pytest.mark.parametrize("suffix", [".md", ".html"])
def test_a_saved_report_has_the_answer_the_job_and_the_prices(predict, tmp_path, suffix):
    file = tmp_path / f"report{suffix}"
    found = predict(f"--task infer --on t4 l4 --price-per-hour t4=0.35 --save {file}")
    text = file.read_text("utf-8")
    assert found["answer"][:30] in text and "Made with benchsuite" in text
    assert all(part in text for part in ("Tesla T4: 0.35 an hour", "batch 8", "Max batch"))


def test_a_column_of_times_has_one_unit(answer):
    found = answer("ResNet-50", ["h100", "t4", "n100"], 32, task="train", precisions="fp32")
    rows = prediction_tables.main_table(found).rows
    assert len({cell.split()[-1] for row in rows for cell in row[1:3]}) == 1


def test_the_answer_says_where_a_gpu_waits_or_a_memory_is_unknown(answer):
    on, wanted = ["h100", "h200", "7840hs"], {"task": "train", "precisions": "fp32"}
    small, large = (answer("ResNet-50", on, batch, **wanted) for batch in (2, 256))
    assert [each.waits_for_host for each in (small, large)] == [True, False]
    assert "2 of the 3 devices, and may fit on 1" in prediction_text.headline(small)
    assert "1 other about as fast" in prediction_text.headline(small)


@pytest.mark.parametrize(
    ("workload", "precision", "batch"),
    [("cnn-mnist-train", "fp16", 5), ("resnet18-infer", None, None)],
)
def test_the_shipped_counts_of_the_suite_are_those_of_a_worker(workload, precision, batch):
    options = RunOptions(workloads=workload, precisions=precision, batch_sizes=batch)
    counted = count_task({**counted_case(options, ["cuda"]), "alternatives": []})
    shipped = workload_count(options)
    assert dataclasses.replace(shipped, steps={"cuda": shipped.steps["cuda"]}) == counted


def test_a_workload_is_answered_without_a_worker():
    code = "import sys, benchsuite.cli as c; c.app(standalone_mode=False); print(*sys.modules)"
    words = ["predict", "--workload", "resnet18-train", "--batch", "4096", "--on", "t4"]
    printed = subprocess.check_output([sys.executable, "-c", code, *words], encoding="utf-8")
    assert "To fit on Tesla T4" in printed and "benchsuite_runner.manager" not in printed


@needs_shared
@pytest.mark.long
def test_peak_memory_is_near_published_runs():
    folder = SHARED / "model-timings"
    found = finetune_memory.judge(finetune_memory.all_runs(folder))
    wrong, fits = found.false_fits
    assert found.median_error <= 0.15 and wrong <= 0.05 * fits


@needs_shared
@pytest.mark.long
def test_an_engines_rate_is_near_published_ones_on_hidden_devices():
    found, _ = engine_rate.rates(SHARED / "model-timings")
    assert engine_rate.median_error(engine_rate.hidden_errors(found)) <= 0.25
