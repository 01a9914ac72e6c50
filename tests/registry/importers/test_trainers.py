"""Trainers' logs. The texts are written for this test, in the layouts of the tools' source."""

import json

import pytest

from benchsuite_registry.importers.parse import paste_json, read_paste
from benchsuite_runner.errors import InputError


def bar(title, done, total, clock, rate="2.00it/s"):
    return f"{title}{100 * done // total:3}%|##| {done}/{total} [{clock}<00:09, {rate}]"


def lines(*texts):
    return "\n".join(texts)


PLAN = "  Num Epochs = 2\n  Total optimization steps = 400"
EVALUATION = "{'eval_runtime': 9.5, 'eval_steps_per_second': 2.105, 'epoch': 1.0}"
SUMMARY = "{'train_runtime': '201.5', 'train_steps_per_second': '1.985', 'epoch': '2'}"
TIMM = "Train: 3 [{}/200 ( 99%)]  Time: 0.61s,  52.4/s  (0.500s,  64.0/s)  Data: 0.3 (0.310)"
YOLO = "   {}/9   2.1G   1.3   640: 100% ━━━━━━━━ 80/80 1.5it/s {}"

# Each gives the training's epochs, mean epoch and steps, and words of its warning.
TRAINERS = {
    "Trainer, with evaluation": (
        lines(
            bar("", 200, 400, "01:40"),
            bar("", 20, 20, "00:09"),
            EVALUATION,
            SUMMARY,
            bar("", 400, 400, "03:21"),
        ),
        ([], 100.75, 200),
        "line 4: train_runtime includes",
    ),
    "Trainer's summary, printed twice": (
        lines(SUMMARY, "***** train metrics *****", " epoch = 2.0", " train_runtime = 0:03:21.50"),
        ([], 100.75, 200),
        "",
    ),
    "Trainer, stopped early": (
        lines(PLAN, SUMMARY.replace("'2'", "'1'"), bar("", 200, 400, "03:21", "1.00it/s")),
        ([], 201.5, 200),
        "",
    ),
    "Trainer, still running": (
        lines(bar("", 150, 400, "01:15"), "{'loss': 0.4, 'epoch': 0.75}"),
        ([], 100, 200),
        "line 1: this log is unfinished",
    ),
    "Trainer, resumed": (
        lines(PLAN, "  Continuing training from epoch 1", SUMMARY),
        ([], None, None),
        "line 4: this run was resumed",
    ),
    "trainer_state.json": (
        json.dumps({"global_step": 90, "log_history": [{"epoch": 3.0, "train_runtime": 60.0}]}),
        ([], 20, 30),
        "",
    ),
    "Trainer in a notebook": (" [400/400 03:20, Epoch 2/2]", ([], 100, 200), ""),
    "one bar over all the epochs, after caching": (
        lines(
            "caching latents...",
            bar("", 30, 30, "00:15"),
            "  num epochs / epoch数: 2\n  total optimization steps / 学習ステップ数: 400",
            bar("steps: ", 200, 400, "01:50"),
            bar("steps: ", 400, 400, "03:20"),
            bar("steps: ", 400, 400, "03:24"),
        ),
        ([110, 90], 100, 200),
        "",
    ),
    "a bar of steps with no count of epochs": (
        lines(*[bar("Steps: ", 400, 400, "03:20")] * 3),
        ([], None, None),
        "line 1: this bar may cover several epochs",
    ),
    "a bar drawn twice on lines of its own": (
        lines(*(bar("train: ", 80, 80, clock) for clock in ("00:44", "00:44", "00:40", "00:40"))),
        ([44, 40], 42, 80),
        "",
    ),
    "Ultralytics": (
        lines(YOLO.format(1, "1:02"), YOLO.format(2, "53.0s")),
        ([62, 53], 57.5, 80),
        "",
    ),
    "results.csv, resumed": (
        "epoch,time,val/box_loss,lr/pg0\n1,30.5,1,1\n2,50.5,1,1\n3,24.5,1,1",
        ([30.5, 20, 24.5], 25, None),
        "",
    ),
    "fastai, in Markdown": (
        "| epoch | valid_loss | time |\n|---|---|---|\n| 0 | 0.5 | 01:10 |\n| 1 | 0.4 | 00:50 |",
        ([70, 50], 60, None),
        "",
    ),
    "timm": (TIMM.format(199), ([100], 100, 200), ""),
    "timm, half way": (TIMM.format(100), ([], 100, 200), "line 1: this epoch's time is estimated"),
    "torchvision": (
        lines(
            *(f"Epoch: [0]  [{n}/800]  eta: 0:03:00  time: 0.25  data: 0.0" for n in (0, 50, 99))
        ),
        ([], 200, 800),
        "line 3: this epoch's time is estimated",
    ),
    "an unfinished bar": (bar("Epoch 0: ", 90, 600, "00:47"), ([], 300, 600), "line 1: this epoch"),
    "an unfinished Keras bar": (
        "Epoch 1/5\n 120/600 ━━━━━━━━━━ 3:12 400ms/step - loss: 1",
        ([], 240, 600),
        "line 2: this epoch",
    ),
    "torchvision's own total": (
        lines(*(f"Epoch: [0] [{n}/800] eta: 0:03:00 time: 0.25" for n in (0, 400, 799)))
        + "\nEpoch: [0] Total time: 0:03:30 (0.26 s / it)",
        ([210], 210, 800),
        "",
    ),
    "a notebook's run that ends inside an epoch": (
        " [60/60 07:21, Epoch 0/1]",
        ([], None, None),
        "line 1: this bar may cover",
    ),
    "an evaluation that has not ended": (
        lines(bar("", 200, 400, "01:40"), "{'loss': 0.4, 'epoch': 1.0}", bar("", 12, 20, "00:06")),
        ([100], 100, 200),
        "",
    ),
    "a time below each heading": (
        "Epoch 1/2\nloss 0.5\nEpoch time: 31 s\nEpoch 2/2\nloss 0.4\nEpoch time: 29 s",
        ([31, 29], 30, None),
        "",
    ),
    "validation's time first": ("Epoch 1: val_time=3.0s train_time=30.0s", ([30], 30, None), ""),
    "a time among other figures": (
        "Epoch [1/9], Loss: 0.5, Time: 1m 2s\nEpoch [2/9], Loss: 0.4, Time: 58.0s",
        ([62, 58], 60, None),
        "",
    ),
    "the time since the start": (
        lines(*(f"epoch {n}, loss 0.5, elapsed {20 * n + 2}.0 sec" for n in (1, 2, 3))),
        ([22, 20, 20], 62 / 3, None),
        "line 1: these times keep growing",
    ),
    "an epoch without evaluation": (
        "Time / epoch without evaluation: 2.0 min\nTotal Training Time: 3 min\nTotal Time: 4 min",
        ([], 120, None),
        "",
    ),
}


def read(text):
    result = paste_json(read_paste(text.encode()))
    (record,) = result["records"]
    return record["timings"], result["warnings"]


@pytest.mark.parametrize("name", TRAINERS)
def test_a_trainers_log_gives_its_epochs_and_names_a_doubtful_line(name):
    text, (epochs, mean, steps), warning = TRAINERS[name]
    timings, warnings = read(text)
    (training,) = (timing for timing in timings if timing["phase"] == "train")
    assert (training["epoch_seconds"], training["steps_per_epoch"]) == (epochs, steps)
    assert training["mean_epoch_seconds"] == pytest.approx(mean)
    assert [each[: len(warning)] for each in warnings] == [warning] * bool(warning)


def test_the_trainers_evaluation_is_kept_apart():
    timings, _ = read(TRAINERS["Trainer, with evaluation"][0])
    (evaluation,) = (timing for timing in timings if timing["phase"] == "eval")
    assert (evaluation["epoch_seconds"], evaluation["steps_per_epoch"]) == ([9.5], 20)


@pytest.mark.parametrize(("done", "clock"), [(3, "00:02"), (50, "02:00")])
def test_a_rate_that_is_not_steady_gives_no_figure(done, clock):
    with pytest.raises(InputError, match="line 1: this bar is unfinished and its rate is not"):
        read(bar("Epoch 0: ", done, 600, clock))


def test_a_table_that_a_notebook_keeps_only_as_html_is_read():
    rows = "<tr>\n<th>epoch</th>\n<th>time</th></tr><tr><td>0</td>\n<td>00:52</td></tr>"
    data = {"text/html": [f"<table>{rows}</table>"], "text/plain": ["<IPython.core.display.HTML>"]}
    (timing,), _ = read(json.dumps({"cells": [{"outputs": [{"data": data}]}]}))
    assert timing["epoch_seconds"] == [52]
