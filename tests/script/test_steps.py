"""What `ab` takes for a step, and how it shares a device. The GPU is a stand-in."""

import math
import os

import pytest

from benchsuite_runner.manager import pairs
from benchsuite_runner.manager.pairs import AbSide, PairTimer
from benchsuite_runner.script_spec import ScriptSpec
from tests.support.clock import CLOCK
from tests.support.commands import as_json
from tests.support.files import write

long = pytest.mark.long

# Nothing in its source says that it trains.
EVALUATES_FIRST = f"""{CLOCK}
import torch
model = torch.nn.Linear(4, 4)
for _ in range(500):
    model(torch.ones(2, 4))
    spend(0.001)
while True:
    getattr(model(torch.ones(2, 4)).sum(), "back" + "ward")()
    spend(0.02)
"""
COMPILED = f"""{CLOCK}
import torch
model = torch.nn.Sequential(*(torch.nn.Linear(4, 4) for _ in range(3)))
if sys.argv[1] == "model":
    model = torch.compile(model, backend="eager")
elif sys.argv[1] == "function":
    model = torch.compile(backend="eager")(lambda rows, model=model: model(rows))
elif sys.argv[1] == "layers":
    for layer in model:
        layer.compile(backend="eager")
for _ in range(200):
    with torch.no_grad():
        model(torch.ones(2, 4))
    spend(0.01)
"""
# It fails as a second process on a full GPU would, and logs each wait for its stand-in stream.
ON_A_GPU = """
import fcntl, sys, time, torch
from benchsuite_runner.worker.tracing import pytorch_hooks

class Stream:
    def synchronize(self):
        with open(sys.argv[1], "a") as log:
            print(step, file=log)

def read_settings(hooks, real=pytorch_hooks.PyTorchHooks._read_settings):
    real(hooks)
    hooks._facts.device = "cuda"

pytorch_hooks.PyTorchHooks._read_settings = read_settings
torch.cuda.is_initialized, torch.cuda.current_stream = lambda: True, lambda _: Stream()
try:
    fcntl.flock(memory := open(sys.argv[1], "a"), fcntl.LOCK_EX | fcntl.LOCK_NB)
except OSError:
    raise RuntimeError(sys.argv[2]) from None
model = torch.nn.Linear(4, 4)
for step in range(1, 101):
    model(torch.ones(2, 4)).sum().backward()
    time.sleep(0.005)
"""


def timer_of(tmp_path, source, *arguments, seconds=1.0):
    (scratch := tmp_path / "scratch").mkdir(exist_ok=True)
    file = str(write(tmp_path / "train.py", source))
    sides = [
        AbSide(letter, ScriptSpec(file, None, each))
        for letter, each in zip("AB", arguments, strict=True)
    ]
    return PairTimer(sides, scratch, seconds, {"OMP_NUM_THREADS": "1"}, math.inf)


def test_an_evaluation_before_the_training_is_not_taken_for_its_steps(tmp_path, monkeypatch):
    monkeypatch.setattr(pairs, "_WAIT_FOR_TRAINING", 1000)
    timer = timer_of(tmp_path, EVALUATES_FIRST, [], [], seconds=0.05)
    pair = timer.time_pair()
    assert (pair.a, pair.b) == pytest.approx((0.02, 0.02), rel=0.01)
    assert all(side.described.training for side in timer.sides)


@pytest.mark.parametrize(
    "part", ["model", *(pytest.param(p, marks=long) for p in ("function", "layers"))]
)
def test_compiled_inference_has_the_same_steps_as_eager(tmp_path, part):
    timer = timer_of(tmp_path, COMPILED, ["none"], [part], seconds=0.3)
    pair = timer.time_pair()
    assert not pair.whole_run and (pair.a, pair.b) == pytest.approx((0.01, 0.01), rel=0.01)
    assert [side.described.batch_size for side in timer.sides] == [2, 2]


@pytest.mark.skipif(os.name != "posix", reason="needs flock")
@pytest.mark.parametrize("known", [False, pytest.param(True, marks=long)])
def test_sides_that_cannot_share_a_gpu_run_alone_and_wait_for_it_once_a_block(
    tmp_path, monkeypatch, known
):
    monkeypatch.setattr(pairs, "gpu_admits_another_process", lambda: not known)
    log = tmp_path / "scratch/waits"
    arguments = [str(log), "a failure that is not retried" if known else "CUDA out of memory"]
    timer = timer_of(tmp_path, ON_A_GPU, arguments, arguments, seconds=10)
    pair = timer.time_pair()
    assert (timer.together, pair.whole_run, pair.steps) == (False, False, 36)
    assert log.read_text().split() == ["3", *["3", "7", "39"] * 2]


@long
def test_models_that_do_not_fit_together_run_one_after_the_other_and_the_answer_says_so(tmp_path):
    source = """
        import socket, torch
        held = vars(socket).setdefault("held", socket.socket(socket.AF_UNIX))
        try:
            held.getsockname() or held.bind("\\0" + __file__[-90:])
        except OSError:
            raise RuntimeError("CUDA out of memory") from None

        def make():
            return torch.nn.Linear(4, 4), torch.ones(2, 4)
    """
    model = f"{write(tmp_path / 'net.py', source)}:make"
    result = as_json("ab", model, model, "--seconds", 60)
    assert not result["took_turns"] and "one after the other" in " ".join(result["warnings"])
