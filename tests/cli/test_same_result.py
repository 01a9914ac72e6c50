"""Whether two sides compute the same. The scripts run in this process, to start no framework."""

import functools
import runpy
import sys

import pytest

import benchsuite as api
from benchsuite_registry.analysis.compare.same_result import same_result
from benchsuite_runner.protocol import Computed, WrittenFile
from benchsuite_runner.worker.results.recorder import recorded
from benchsuite_runner.worker.results.run_length import run_steps
from benchsuite_runner.worker.tracing.stacks import StackTable
from tests.support.clock import CLOCK
from tests.support.commands import ROOT
from tests.support.files import write

long = pytest.mark.long

PYTORCH = """
import time, numpy as np, torch
from torch import nn
torch.set_num_threads(1)
images = torch.from_numpy(np.random.default_rng().normal(size=(96, 2, 6, 6))).float()
labels = (images.mean((1, 2, 3)) > 0).long()
class Noisy(torch.utils.data.Dataset):
    kept = {}
    def __len__(self):
        return 96
    def __getitem__(self, i):
        if CHANGE != "frozen" or i not in self.kept:
            self.kept[i] = images[i] + 0.05 * torch.randn(2, 6, 6)
        return self.kept[i], labels[i]
layers = [nn.Conv2d(2, 4, 3), nn.ReLU(), nn.Dropout(0.25), nn.Flatten(), nn.Linear(64, 2)]
model = nn.Sequential(*(each for n, each in enumerate(layers) if (CHANGE, n) != ("layer", 1)))
if "channels" in CHANGE:
    model = model.to(memory_format=torch.channels_last)
rate = 0.011 if "rate" in CHANGE else 0.01
optimizer = torch.optim.Adam(model.parameters(), rate, fused=CHANGE == "fused")
print("arguments:", CHANGE)
workers = int(CHANGE == "workers")
loader = torch.utils.data.DataLoader(Noisy(), 16, shuffle=True, num_workers=workers)
for epoch in range(3):
    began, right = time.perf_counter(), 0
    model.train()
    for x, y in loader:
        scores = model(x)
        loss = nn.functional.cross_entropy(scores, y, label_smoothing=0.01 * (CHANGE == "loss"))
        optimizer.zero_grad(), loss.backward(), optimizer.step()
        if "metric" not in CHANGE:
            right += (scores.argmax(1) == y).sum().item()
    print(f"epoch {epoch}: accuracy {right / 96:.3f} in {time.perf_counter() - began:.6f} s")
model.eval()
with torch.set_grad_enabled(CHANGE != "no_grad"):
    model(images * (1.01 if CHANGE == "evaluation" else 1))
"""
KERAS = """
import keras, numpy as np, tensorflow as tf
keras.backend.clear_session(), keras.utils.set_random_seed(0)
x = np.random.normal(size=(96, 4)).astype("float32")
y = (x[:, :1] > 0).astype("float32")
data = tf.data.Dataset.from_tensor_slices((x, y))
data = data.map(lambda x, y: (x + 0.05 * tf.random.normal([4]), y))
data = (data.cache() if CHANGE == "frozen" else data).batch(16)
hidden = keras.layers.Dense(8, None if CHANGE == "layer" else "relu")
model = keras.Sequential([keras.Input((4,)), hidden, keras.layers.Dense(1, "sigmoid")])
model.compile(
    keras.optimizers.Adam(0.011 if CHANGE == "rate" else 0.01),
    "binary_crossentropy",
    metrics=[] if CHANGE == "metric" else ["accuracy"],
    run_eagerly=CHANGE == "eager",
    steps_per_execution=4 if CHANGE == "grouped" else 1,
)
model.fit(data, epochs=2, verbose=0, shuffle=False)
if CHANGE == "rows":
    scores = [model.predict_on_batch(x[i : i + 1]) for i in range(4)]
else:
    scores = model.predict(x[:4], verbose=0)
"""


@pytest.fixture(scope="module")
def computed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scripts")

    @functools.cache
    def run(source, change, **variation):
        file = write(folder / "train.py", source)
        torch = pytest.importorskip("torch")
        threads = torch.get_num_threads()
        with recorded(variation) as recorder:
            runpy.run_path(str(file), {"CHANGE": change}, "__main__")
            torch.set_num_threads(threads)
            return recorder.computed(ended=True)

    return run


def compared(computed, source, change):
    first = computed(source, "")
    return same_result(
        [first], computed(source, change), lambda v: (first, computed(source, "", **v))
    )


@pytest.mark.parametrize(
    ("change", "verdict", "words"),
    [
        ("none", "identical", "losses, weights, outputs and reported numbers of the whole run"),
        ("no_grad", "identical", ""),
        ("fused", "close", "rounding"),
        ("channels", "close", "another seed"),
        ("workers", "close", "loader workers"),
        ("rate", "different", "is 0.01 in A, and 0.011 in B"),
        ("channels and rate", "different", "learning rate"),
        ("layer", "different", ""),
        ("loss", "different", ""),
        ("frozen", "different", "augmentation is frozen"),
        ("metric", "different", "accuracy 0.000"),
        ("channels and metric", "different", "accuracy 0.000"),
        ("evaluation", "different", "The outputs after 18 steps differ"),
    ],
)
def test_a_change_to_a_pytorch_script(computed, change, verdict, words):
    found = compared(computed, PYTORCH, change)
    assert found.verdict == verdict and words in found.reason, found


@long
@pytest.mark.parametrize(
    ("change", "verdicts"),
    [
        ("none", ["identical"]),
        *((name, ["identical", "close"]) for name in ("eager", "grouped", "rows")),
        *((name, ["different"]) for name in ("rate", "layer", "frozen", "metric")),
    ],
)
def test_a_change_to_a_keras_script(computed, change, verdicts):
    found = compared(computed, KERAS, change)
    assert found.verdict in verdicts, found
    assert computed(KERAS, change).steps == 12
    assert change != "rows" or "outputs" in found.reason


def printing(*lines, **more):
    return Computed(ended=True, printed=lines, **more)


@pytest.mark.parametrize(
    ("first", "second", "verdict"),
    [
        ("loss 0.5, took 3.2 s", "loss 0.5, took 0.4 s", "identical"),
        ("loss=0.5 TRAIN_SECONDS 9.1 812 img/s", "loss=0.5 TRAIN_SECONDS 1 9 img/s", "identical"),
        ("12:00:01 loss 0.5 in /tmp/ab12", "12:00:09 loss 0.5 in /tmp/cd34", "identical"),
        ("loss tensor(0.5, grad_fn=<MeanBackward0>)", "loss tensor(0.5)", "identical"),
        ("loss 0.4312", "loss 0.4313", "close"),
        ("loss 0.4312", "loss 0.4412", "different"),
        ("loss 0.4312", "loss nan", "different"),
        ("right: 97 of 100", "right: 96 of 100", "different"),
        ("1: the cat sat", "1: the dog sat", "different"),
        ("done in 3 s", "done in 1 s", None),
    ],
)
def test_printed_results_count_and_printed_times_do_not(first, second, verdict):
    a = printing(first)
    assert same_result([a, a], printing(second), lambda _: None).verdict == verdict


def test_a_number_that_differs_between_runs_of_one_side_is_left_out():
    a, twin, b = (printing(f"0.25,{seconds}") for seconds in (9.1, 9.3, 2.0))
    assert same_result([a], b, lambda _: (a, twin)).verdict == "identical"
    assert same_result([a], b, lambda _: None).verdict is None


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({}, "B does not write the file out.npy"),
        ({"out.npy": WrittenFile(values=[2.0, 1.0])}, "In the file out.npy"),
        ({"out.npy": WrittenFile(values=[1.0, -2.0])}, "In the file out.npy"),
    ],
)
def test_a_written_file_counts(files, words):
    a = printing(files={"out.npy": WrittenFile(values=[1.0, 2.0])})
    found = same_result([a, a], printing(files=files), lambda _: None)
    assert found.verdict == "different" and words in found.reason


@pytest.mark.parametrize(
    ("loops", "steps"),
    [
        ("for e in range(1, args['epochs'] + 1):\n for i, x in enumerate(data):\n  ", 15),
        ("for e in range(2):\n for x in data:\n  if not data: break\n  ", 10),
        ("for e in range(9):\n if e >= 2: break\n ", None),
        ("for x in iter(data.copy()):\n ", None),
        ("while not found:\n ", None),
    ],
)
def test_the_length_of_a_run_is_read_from_its_loops(tmp_path, loops, steps):
    found = []
    names = {"args": {"epochs": 3}, "data": [0] * 5, "found": found}
    names["step"] = lambda: found.append(run_steps(sys._getframe(1), StackTable(None), 1))
    runpy.run_path(str(write(tmp_path / "train.py", loops + "step()")), names, "__main__")
    assert found[0] == steps


SHORT = """
import random, sys
print("mean", random.random())
open("scores.csv", "w").write(f"1,{float(sys.argv[1]) * 3}")
"""


def test_ab_seeds_a_script_and_compares_what_it_writes(tmp_path, monkeypatch, two_pairs):
    write(tmp_path / "train.py", SHORT), monkeypatch.chdir(tmp_path)
    assert api.ab("train.py 1", "train.py 1.0").same_result == "identical"
    result = api.ab("train.py 1", "train.py 2")
    assert result.same_result == "different"
    said = " ".join(str(result).split())
    assert "But B computes something else" in said and "scores.csv, “1,3.0” became “1,6.0”" in said


def test_ab_times_two_functions_and_compares_what_they_return(two_pairs, monkeypatch):
    # Each worker would import the frameworks that other tests have loaded here.
    for name in ("torch", "tensorflow"):
        monkeypatch.delitem(sys.modules, name, raising=False)

    def summing(seconds):
        clock = {}

        def slow():
            if not clock:
                exec(source, clock)
            clock["spend"](seconds)
            return sum(range(100))

        return slow

    source = CLOCK
    result = api.ab(summing(4), summing(1), seconds=900).to_json()
    assert (result["a"], result["unit"], result["same_result"]) == ("slow()", "step", "identical")
    assert (result["a_seconds"], result["speedup"]) == pytest.approx((4, 4), rel=0.01)


@long
def test_ab_compares_functions_that_train_and_live_models(two_pairs):
    import torch

    model, batch = torch.nn.Linear(4, 4), torch.ones(2, 4)

    def step(rate):
        model(batch).square().sum().backward()
        torch.optim.SGD(model.parameters(), rate).step()
        model.zero_grad()

    result = api.ab(lambda: step(0.01), lambda: step(0.02), seconds=900)
    assert result.same_result == "different"
    wrapped = torch.nn.Sequential(model, torch.nn.Identity())
    sides = ((each, batch, torch.nn.MSELoss()) for each in (model, wrapped))
    assert api.ab(*sides, seconds=900).same_result == "identical"


@long
def test_ab_times_and_compares_the_steps_of_a_notebook(two_pairs):
    file = ROOT / "tests/fixtures/scripts/training.ipynb"
    result = api.ab(f'"{file}" slow', file, seconds=900).to_json()
    assert (result["unit"], result["same_result"]) == ("step", "identical")
