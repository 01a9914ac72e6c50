"""Each kind of trap, in text written for this test."""

import pytest

from benchsuite_registry.importers.parse import paste_json, read_paste
from benchsuite_runner.errors import InputError

BAR = "[==============================]"


def keras3(count, seconds, metrics="loss: 0.5"):
    return (
        f"\x1b[1m{count}\x1b[0m \x1b[32m━━━━\x1b[0m \x1b[1m{seconds}\x1b[0m 50ms/step - {metrics}"
    )


def tqdm(title, total, elapsed, postfix="", done=None):
    return f"{title}: 100%|████| {done or total}/{total} [{elapsed}<00:00,  2.00it/s{postfix}]"


# Each gives the phase, the epochs and the step count of every timing.
LOGS = {
    "Keras 1": (
        "Epoch 1/2\n31s - loss: 1\nEpoch 2/2\n - 29s - loss: 1",
        [("train", [31, 29], None)],
    ),
    "Keras 2, quiet, after a download": (
        f"999/999 {BAR} - 1s 0us/step\nEpoch 1/9\n\nEpoch 1: saving model\n"
        "40/40 - 12s - loss: 1 - 12s/epoch - 300ms/step",
        [("train", [12], 40)],
    ),
    "an ETA is not an epoch, nor is an evaluation": (
        f"Epoch 1/2\n40/40 {BAR} - ETA: 0s - loss: 1\r40/40 {BAR} - 9s 200ms/step - loss: 1\n"
        f"10/10 {BAR} - 2s 200ms/step - loss: 1\nEpoch 2/2\n39/40 {BAR} - ETA: 1s - loss: 1",
        [("train", [9], 40), ("eval", [2], 10)],
    ),
    "0s comes from its rate, and samples are not steps": (
        f"Train on 8000 samples\n8000/8000 {BAR} - 0s 50us/sample - loss: 1",
        [("train", [0.4], None)],
    ),
    "Keras 3, redrawn and then cut off": (
        f"Epoch 1/2\n{keras3('200/200', '0s')}\b\b\r{keras3('200/200', '11s', 'val_loss: 1')}\n"
        f"Epoch 2/2\n{keras3('3/200', '9s')}\r{keras3('200/200', '0s')}",
        [("train", [11], 200)],
    ),
    "a validation bar before its epoch's": (
        f"Epoch 1/1\n10/10 {BAR} - 2s 200ms/step - loss: 1\n40/40 {BAR} - 9s 200ms/step - val_loss: 1",
        [("eval", [2], 10), ("train", [9], 40)],
    ),
    "tqdm, training apart from evaluation and chores": (
        "\n".join(
            [
                tqdm("Caching images", 99, "00:03"),
                *[tqdm("train", 90, "1:00:45"), tqdm("val", 9, "00:04")] * 2,
            ]
        ),
        [("train", [3645, 3645], 90), ("eval", [4, 4], 9)],
    ),
    "Lightning, glued and drawn twice": (
        tqdm("Epoch 0", 90, "00:45", ", v_num=1, val_loss=1")
        + "\n"
        + tqdm("Epoch 1", 90, "00:05", ", v_num=1, val_l", done=10)[:-1]
        + "\n".join([tqdm("Epoch 1", 90, "00:44", ", v_num=1")] * 2),
        [("train", [45, 44], 90)],
    ),
    "Lightning's rich bar": (
        "Epoch 3/9 ━━━━━━ 90/90 0:02:08 • 0:00:00 0.70it/s",
        [("train", [128], 90)],
    ),
    "one bar over all the epochs": (
        "".join(f"\r{tqdm('', 3, f'00:{10 * n}', done=n)}Epoch {n}: acc 0.5\n" for n in (1, 2, 3)),
        [("train", [], None)],
    ),
    "times printed for each epoch": (
        "Epoch 1 took 12.5 s\nEpoch 2 time: 1m 2s",
        [("train", [12.5, 62], None)],
    ),
}


def read(text):
    result = paste_json(read_paste(text.encode()))
    (record,) = result["records"]
    return record["timings"], " ".join(result["warnings"])


@pytest.mark.parametrize("name", LOGS)
def test_a_log_gives_its_epochs(name):
    text, wanted = LOGS[name]
    assert [(t["phase"], t["epoch_seconds"], t["steps_per_epoch"]) for t in read(text)[0]] == wanted


def test_an_epoch_that_ran_out_of_data_is_not_in_the_mean():
    log = f"Epoch 1/2\n{keras3('200/200', '10s')}\nEpoch 2/2\nYour input ran out of data\n"
    (timing,), warnings = read(log + keras3("200/200", "1s"))
    assert timing["mean_epoch_seconds"] == 10 and "line 5: this epoch ran out of data" in warnings


@pytest.mark.parametrize(
    ("text", "key", "seconds"),
    [
        ("Training time per epoch: 3.2 min", "mean_epoch_seconds", 192),
        ("- **Train time:** 45 s/epoch", "mean_epoch_seconds", 45),
        ("Total training time = 1h 2m 3s", "total_seconds", 3723),
        ("Время обучения, всего: 3,5 мин", "total_seconds", 210),
        ("Training time (10 epochs): 0:01:40.5", "total_seconds", 100.5),
        ("学習時間（分）：1.17", "unknown_seconds", 70.2),
    ],
)
def test_a_labelled_duration_is_what_its_label_says(text, key, seconds):
    (timing,), warnings = read(text)
    assert {k: v for k, v in timing.items() if k.endswith("_seconds") and v} == {key: seconds}
    assert ("an epoch or a total" in warnings) == (key == "unknown_seconds")


@pytest.mark.parametrize(
    ("duration", "key"),
    [(30, "mean_epoch_seconds"), (63, "total_seconds"), (900, "unknown_seconds")],
)
def test_a_duration_beside_a_log_is_judged_by_it(duration, key):
    (timing,), _ = read(LOGS["Keras 1"][0] + f"\nTraining time: {duration} s")
    assert timing[key] == duration


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("Training time: 12", "no unit"),
        ("Training time: 1,234 s", "thousands or decimals"),
        ("Training time: 10:30", "hours and minutes, or"),
        ("Estimated training time remaining: 5 min", "no hardware or timing"),
        ("Training time per step: 5 s", "no hardware or timing"),
    ],
)
def test_an_unclear_duration_is_left_out_and_says_why(text, why):
    with pytest.raises(InputError, match=why):
        read(text)
