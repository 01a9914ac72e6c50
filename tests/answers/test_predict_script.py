"""`predict --script` and `--trace`: the model's part shrinks, and the host's does not."""

import json
import shlex

import pytest
import torch
import typer
from typer.testing import CliRunner

import benchsuite
from benchsuite.cli import predict as command
from benchsuite_registry.analysis.diagnosis.evidence import StepEvidence
from benchsuite_registry.analysis.predict.recorded_answer import recorded_answer
from benchsuite_registry.analysis.predict.recorded_job import recorded_job
from benchsuite_registry.reports.recorded_prediction import headline, notes
from benchsuite_registry.services.targets import target_named, targets_named
from benchsuite_runner.errors import InputError
from benchsuite_runner.trace import OperatorCall, StackSample
from tests.support import commands, traces
from tests.support.commands import SHARED, needs_shared
from tests.support.profiler_traces import LOADER, SGEMM, WORKERS, Job

T4 = {"id": 0, "name": "Tesla T4", "computeMajor": 7, "computeMinor": 5}
LOADING = traces.stack(4, "torch.utils.data.dataloader:__next__")


@pytest.fixture
def predict(tmp_path):
    app = typer.Typer()
    app.command(cls=command.PredictCommand)(command.predict)

    def run(step, arguments="--on a100", card=T4):
        file = Job(card).run(step).save(tmp_path / "trace.json")
        words = ["--trace", str(file), "--registry", str(tmp_path / "registry"), "--json"]
        done = CliRunner().invoke(app, words + shlex.split(arguments), catch_exceptions=False)
        return json.loads(done.stdout)

    return run


def step_of(loading=0, loader=LOADER, kernels=20, each=5.0, host=0.05):
    def step(job):
        job.work(loading, loader)
        job.model(kernels, each, host, kernel=SGEMM)
        job.item()

    return step


def test_the_loader_does_not_shrink_and_the_answer_says_so(predict):
    fast, slow = predict(step_of()), predict(step_of(60))
    (alone,), (held,) = fast["predictions"], slow["predictions"]
    assert slow["host_seconds"] == pytest.approx(0.06, abs=0.002)
    assert held["step_seconds"] - alone["step_seconds"] == pytest.approx(0.06, abs=0.002)
    assert 3 < alone["speedup"] < 6 and "not" not in fast["answer"]
    assert f"{held['speedup']:.1f}× faster, not {held['model_speedup']:.1f}×" in slow["answer"]
    assert slow["answer"].endswith("until the loader is fixed.")


def test_the_models_part_agrees_with_the_estimate_of_a_counted_model(predict):
    found = benchsuite.predict(workload="transformer-train", batch_size=64, on=["t4", "h100"])
    old, new = (each.step_seconds for each in found.predictions)
    (row,) = predict(step_of(), "--on h100")["predictions"]
    assert row["model_speedup"] == pytest.approx(old / new, rel=0.3)


def test_the_same_card_gives_the_recorded_step_and_a_slower_one_a_longer_step(predict):
    found = predict(step_of(20), "--on t4 'gtx 1650' kaggle")
    same, slower, two = found["predictions"]
    assert same["step_seconds"] == two["step_seconds"] == pytest.approx(found["step_seconds"])
    assert slower["speedup"] < 0.9 and "one card of 2× Tesla T4" in " ".join(found["warnings"])


@pytest.mark.parametrize(
    ("step", "limit"),
    [
        (step_of(60, WORKERS), "loader"),
        (step_of(kernels=400, each=0.05, host=0.1), "launches"),
    ],
)
def test_a_job_that_the_host_paces_gains_nothing(predict, step, limit):
    found = predict(step)
    (row,) = found["predictions"]
    assert row["speedup"] < 1.05 < 2 < row["model_speedup"] and row["limit"] == limit
    assert "no faster" in found["answer"]


def test_an_epoch_and_its_cost_and_a_saved_report(predict, tmp_path):
    prices = "--price-per-hour a100=2 --price-per-hour l4=0.1"
    found = predict(
        step_of(60), f"--on a100 l4 --samples 3200 --batch 32 {prices} --save {tmp_path}/a.md"
    )
    dear, cheap = found["predictions"]
    assert dear["epoch_cost"] == pytest.approx(100 * dear["step_seconds"] * 2 / 3600)
    assert (dear["is_cheapest"], cheap["is_cheapest"]) == (False, True)
    text = (tmp_path / "a.md").read_text("utf-8")
    assert "Recorded on: Tesla T4" in text and "L4: 0.1 an hour" in text


def test_an_unknown_card_is_asked_for(predict):
    card = T4 | {"name": "Newium 1"}
    with pytest.raises(InputError, match=r"'Newium 1'.*--recorded-on"):
        predict(step_of(), card=card)
    named = predict(step_of(), "--on a100 --recorded-on t4", card)
    assert named["predictions"] == predict(step_of())["predictions"]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("--workload resnet18-train", "leave --workload out"),
        ("--batch 64", "cannot be changed"),
        ("--precision fp16", "leave --precision out"),
        ("--script train.py", "name one job"),
        ("a100", "put --on before"),
    ],
)
def test_what_would_change_the_job_is_refused(predict, arguments, said):
    with pytest.raises(InputError, match=said):
        predict(step_of(), arguments)


@pytest.fixture
def watched(reference):
    def answer(made):
        reader = reference.reader()
        job = recorded_job("train.py", StepEvidence(made), target_named(reader, "n100").device)
        return recorded_answer(job, targets_named(reader, ["a100"]))

    return answer


def test_a_script_on_a_cpu_keeps_its_loading_time_on_a_gpu(watched):
    found = watched(traces.trace(lambda _: traces.SOUND_STEP | {LOADING: 0.05}))
    (row,) = found.predictions
    assert found.job.host_seconds == row.host_seconds == pytest.approx(0.05)
    # 8 GFLOP at somewhat less than the card's 19.5 TFLOP/s.
    assert 4e-4 < row.model_seconds < 8e-4
    assert "3.0× faster, not" in headline(found)


def test_workers_that_a_cpu_hides_set_the_pace_of_a_gpu(watched):
    made = traces.trace()
    made.stacks.append(LOADING)
    made.samples += [
        StackSample(0.2 * number + 0.1 * worker, 0.06, f"process {worker}", len(made.stacks) - 1)
        for number in range(30)
        for worker in (0, 1)
    ]
    found = watched(made)
    assert found.predictions[0].step_seconds == pytest.approx(0.03, rel=0.05)
    assert "workers need 30 ms" in notes(found)[0]


def test_a_script_without_counted_work_is_refused(watched):
    with pytest.raises(InputError, match="could not be counted"):
        watched(traces.trace(operators=[]))
    tiny = [OperatorCall("add", 1e-5, 0, 100, stack=0, differentiable=True)] * 500
    assert watched(traces.trace(operators=tiny)).predictions[0].model_seconds > 500 * 1e-5


SCRIPT = """
import sys, time, torch
assert sys.argv[1:] == ["--on", "a", "b"]
model = torch.nn.Linear(256, 256)
optimizer = torch.optim.SGD(model.parameters(), 0.001)
for _ in range(30):
    time.sleep(0.05)
    model(torch.ones(64, 256)).sum().backward()
    optimizer.step()
"""


@pytest.mark.long
def test_a_real_script_gets_its_arguments_and_keeps_its_sleep(tmp_path):
    (script := tmp_path / "train.py").write_text(SCRIPT)
    words = "--script", script, "--on", "h100", "--", "--on", "a", "b"
    found = json.loads(commands.benchsuite("predict", "--json", *words).stdout)
    assert found["predictions"][0]["step_seconds"] > found["host_seconds"] > 0.04


@pytest.mark.long
def test_a_live_model_is_counted_and_left_alone():
    model, batch = torch.nn.Linear(1000, 10), (torch.ones(32, 1000), torch.zeros(32).long())
    loss = torch.nn.functional.cross_entropy
    found = benchsuite.predict(model=model, batch=batch, loss=loss, on="t4").to_json()
    assert (found["model"]["trained_weights"], found["batch_size"]) == (10_010, 32)
    assert model.weight.grad is None and not model.weight.is_meta


@needs_shared
@pytest.mark.long
def test_a_recorded_v100_with_a_slow_loader_gains_less_than_its_healthy_twin():
    slow, healthy = (
        benchsuite.predict(trace=SHARED / f"gpu-traces/v100-resnet50-{name}.json.gz", on="a100")
        for name in ("workers0", "gpu-bound")
    )
    assert 0.055 < slow.host_seconds < 0.085 and healthy.host_seconds < 0.005
    assert slow.predictions[0].speedup < 1.6 < 2 < healthy.predictions[0].speedup
