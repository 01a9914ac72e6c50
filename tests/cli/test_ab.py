"""`ab`, on real scripts and models. The scripts spend their time on a clock of their own."""

import contextlib
import functools
import itertools
import json
import os
import signal
import subprocess
import sys
import venv

import psutil
import pytest

import benchsuite as api
from benchsuite.flows.ab_request import side_requests
from benchsuite_registry.analysis.compare.gate import gate_answer
from benchsuite_runner.manager.pairs import PairTimer
from benchsuite_runner.script_spec import Change, Edit
from benchsuite_runner.stats.sequential import ratio_of_pairs
from tests.support.clock import CLOCK
from tests.support.commands import (
    BENCHSUITE,
    ROOT,
    as_json,
    benchsuite,
    has_ended,
    wait_for,
)
from tests.support.files import hashes, write
from tests.support.interpreters import numpy_interpreter

long = pytest.mark.long

# No framework, so it has no steps and is timed whole.
PLAIN = f"""{CLOCK}
import os
from settings import SECONDS
open("data.txt").read(), open("../outside.txt").read()
open("model.pt", "w").write("half-trained")
spend(SECONDS * float(os.environ.get("FACTOR", 1)))
"""
# Its first steps are backward passes, until the first update shows that it accumulates.
TRAINING = f"""{CLOCK}
import torch
batch, pause = int(sys.argv[1]), float(sys.argv[2])
model = torch.nn.Linear(8, 1)
optimizer = torch.optim.SGD(model.parameters(), 0.01)
for number in range(4 * int(sys.argv[3])):
    model(torch.ones(batch, 8)).sum().backward()
    if number % 4 == 3:
        optimizer.step()
    spend(4 * pause if number % 20 == 19 else pause / 19)
"""
MODEL = """
import torch
def make():
    layers = (torch.nn.Linear(64, 64) for _ in range({layers}))
    return torch.nn.Sequential(*layers), torch.ones(8, 64)
"""


def git(folder, *arguments):
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.org")
    return subprocess.run(
        ["git", *identity, *arguments], cwd=folder, check=True, capture_output=True
    )


@pytest.fixture
def project(tmp_path):
    """A repository whose uncommitted change makes its script five times slower."""
    (folder := tmp_path / "my project").mkdir()
    (tmp_path / "outside.txt").touch()
    (folder / "train.py").write_text(PLAIN)
    (folder / "settings.py").write_text("SECONDS = 100")
    (folder / "model.pt").write_text("trained")
    git(folder, "init")
    git(folder, "add", ".")
    git(folder, "commit", "-m", "First")
    (folder / "settings.py").write_text("SECONDS = 500")
    (folder / "data.txt").touch()
    return folder


def test_a_revision_is_compared_with_the_work_tree_which_is_never_touched(project, two_pairs):
    before = hashes(project)
    done = benchsuite(
        "ab", "train.py", "--rev", "HEAD", "--fail-if-slower", 20, cwd=project, status=3
    )
    assert done.stdout.startswith("B is slower than A") and "A: train.py --rev HEAD" in done.stdout
    assert max(map(len, done.stdout.splitlines())) <= 80
    assert "Failed: B is more than 20% slower" in done.stderr
    assert hashes(project) == before


def test_each_side_has_its_own_environment_and_interpreter(project, tmp_path, two_pairs):
    venv.create(tmp_path / "bare")
    options = ("--env", "FACTOR=1", "--env", "FACTOR=0.1", "--python", tmp_path / "bare")
    result = as_json("ab", "train.py", *options, "--fail-if-slower", 5, cwd=project)
    assert (result["verdict"], result["unit"], result["gate"]["result"]) == (
        "faster",
        "run",
        "passed",
    )
    assert (result["a_seconds"], result["b_seconds"]) == pytest.approx((500, 50), abs=5)
    (project / "train.py").write_text("import pydantic")
    said = benchsuite("ab", "train.py", "--python", tmp_path / "bare", cwd=project, status=1).stderr
    assert "B cannot be timed" in said and "line 1 of train.py" in said and "bare" in said


def test_a_script_that_outlasts_the_limit_compares_nothing(project):
    (project / "train.py").write_text("import time; time.sleep(600)")
    done = benchsuite("ab", "train.py", "train.py", "--seconds", 1, cwd=project, status=1)
    assert "raise --seconds" in done.stderr


@pytest.mark.parametrize("method", ["overlay", "hooks"])
def test_a_revision_has_its_own_files_at_the_work_trees_paths(
    project, monkeypatch, method, two_pairs
):
    source = f"""
        import os, sys, time
        sys.path.insert(0, {str(project / "src")!r})
        import package
        assert os.path.exists("old.txt") == package.OLD != os.path.exists("new.txt")
        assert package.OLD == (sys.argv[1] == "old") and os.path.exists("untracked.txt")
    """
    write(project / "train.py", source), write(project / "old.txt", "")
    write(project / "src/package/__init__.py", "OLD = True ")
    git(project, "add", "."), git(project, "commit", "-m", "Second")
    write(project / "src/package/__init__.py", "OLD = False"), write(project / "untracked.txt", "")
    git(project, "mv", "old.txt", "new.txt")
    monkeypatch.chdir(project), monkeypatch.setenv("BENCHSUITE_FILE_PROTECTION", method)
    before = hashes(project)
    assert api.ab("train.py old", "train.py new", rev=["HEAD", ""]).to_json()["pairs"] == 2
    assert hashes(project) == before


RESUMING = """
import os
done = int(open("last").read()) if os.path.exists("last") else 0
os.mkdir("run1")
{setup}
for epoch in range(done, {steps}):
    {step}
    spend(float(sys.argv[1]))
    open("last", "w").write(str(epoch + 1))
"""


@pytest.mark.parametrize(
    ("unit", "parts", "pause"),
    [
        ("run", {"setup": "", "steps": 5, "step": ""}, 100),
        pytest.param(
            "step",
            {
                "setup": "import torch",
                "steps": 40,
                "step": "torch.ones(1, requires_grad=True).backward()",
            },
            0.01,
            marks=long,
        ),
    ],
)
def test_a_script_that_would_resume_starts_from_the_same_files_in_every_pair(
    tmp_path, two_pairs, unit, parts, pause
):
    write(tmp_path / "train.py", CLOCK + RESUMING.format(**parts))
    sides = f"train.py {pause}", f"train.py {3 * pause}"
    result = as_json("ab", *sides, "--fail-if-slower", 20, cwd=tmp_path, status=3)
    assert (result["verdict"], result["unit"], result["dropped_pairs"]) == ("slower", unit, 0)
    assert result["b_seconds"] == pytest.approx(3 * pause * (5 if unit == "run" else 1), rel=0.01)


def test_a_pair_that_is_not_counted_is_reported(project, monkeypatch, two_pairs):
    real, calls = PairTimer.time_pair, itertools.count()

    def second_is_late(timer):
        deadline, timer.deadline = timer.deadline, timer.deadline * (next(calls) != 1)
        try:
            return real(timer)
        finally:
            timer.deadline = deadline

    monkeypatch.chdir(project), monkeypatch.setattr(PairTimer, "time_pair", second_is_late)
    result = api.ab("train.py", "train.py")
    assert "Not counted: 1 pair, since the time ran out" in str(result)


def test_a_change_is_timed_without_touching_the_file(project, monkeypatch, two_pairs):
    monkeypatch.chdir(project)
    before, change = hashes(project), Change([Edit(str(project / "settings.py"), 1, "500", "250")])
    result = api.ab("train.py", change=change)
    assert result.speedup == pytest.approx(2, rel=0.02)
    assert result.to_json()["b"] == "train.py, with the change"
    assert hashes(project) == before
    with pytest.raises(api.InputError, match="no longer holds"):
        api.ab("train.py", change=Change([change.edits[0]._replace(old="700")]))


@pytest.mark.parametrize(("gains", "status"), [([0.3, 1.2, 0.4], 3), ([0.7, 1.4, 1.0], 0)])
def test_an_unsettled_gate_fails_if_the_estimate_is_past_the_threshold(gains, status):
    gate = gate_answer({"B": ratio_of_pairs(gains)}, 20, [])
    assert (gate.result, gate.exit_status) == ("unsettled", status)


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_a_scripts_step_holds_its_occasional_work_and_different_work_is_named(tmp_path):
    (tmp_path / "train.py").write_text(TRAINING)
    sides = ("train.py 4 0.005 60", "train.py 8 0.02 60")
    command = [*BENCHSUITE, "ab", *sides, "--json"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=tmp_path, **pipes) as process:
        next(line for line in process.stderr if line.startswith("Pair 1"))
        process.send_signal(signal.SIGINT)
        result = json.load(process.stdout)
    assert (result["pairs"], result["low"], result["verdict"]) == (1, None, "inconclusive")
    assert (result["unit"], result["speedup"]) == ("step", pytest.approx(0.25, rel=0.01))
    # Four of five steps take a fifth of the mean, and the timed steps need not end with the fifth.
    assert result["b_seconds"] == pytest.approx(0.02, rel=0.08)
    assert "A's batch size is 4 and B's is 8" in result["warnings"][0]


@long
def test_an_edited_model_is_slower_and_its_extra_arithmetic_is_named(tmp_path):
    for name, layers in (("old", 4), ("new", 8)):
        (tmp_path / f"{name}.py").write_text(MODEL.format(layers=layers))
    result = api.ab(f"{tmp_path / 'old.py'}:make", f"{tmp_path / 'new.py'}:make", threads=1)
    assert result.verdict == "slower" and "2.00× the arithmetic" in " ".join(str(result).split())


@long
def test_keras_scripts_and_workloads_in_two_frameworks():
    script = ROOT / "tests/fixtures/scripts/keras_fit.py"
    result = as_json("ab", f"{script} none 30", f"{script} callback 30", "--seconds", 200)
    assert (result["verdict"], result["unit"]) == ("slower", "step")
    result = as_json("ab", "launch", "--framework", "torch", "--framework", "tensorflow")
    assert result["verdict"] == "slower"


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_a_paused_worker_ends_when_its_manager_is_killed(tmp_path):
    command = [*BENCHSUITE, "ab", "launch", "--framework", "torch"]
    options = {"env": os.environ | numpy_interpreter(tmp_path), "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, start_new_session=True, **options) as manager:
        children = functools.partial(psutil.Process(manager.pid).children, recursive=True)

        def paused():
            with contextlib.suppress(psutil.NoSuchProcess):
                return [child for child in children() if child.status() == psutil.STATUS_STOPPED]

        wait_for(paused)
        workers = children()
        manager.send_signal(signal.SIGKILL)
    wait_for(lambda: all(map(has_ended, workers)), 10)


@pytest.mark.parametrize(
    ("sides", "given", "names"),
    [
        (("a.py", None), {"env": ["X=1"]}, ["a.py", "a.py --env X=1"]),
        (("a.py", None), {"rev": ["main"]}, ["a.py --rev main", "a.py"]),
        (("a.py", "b.py"), {"env": ["X=1"]}, ["a.py", "b.py"]),
        (
            ("a.py", None),
            {"env": ["", "X=1"], "rev": ["v1"]},
            ["a.py", "a.py --env X=1"],
        ),
        (("matmul", None), {"threads": [1]}, ["matmul"] * 2),
    ],
)
def test_an_option_given_once_or_twice_goes_to_the_right_sides(sides, given, names):
    assert [request.name for request in side_requests(*sides, given)] == names


@pytest.mark.parametrize("times", [1, 2])
def test_a_revision_with_one_interpreter_is_that_revision_against_the_work_tree(times):
    a, b = side_requests("a.py", None, {"rev": ["main"], "python": [sys.executable] * times})
    assert [(r.name, r.spec.revision, r.spec.python) for r in (a, b)] == [
        ("a.py --rev main", "main", sys.executable),
        ("a.py", None, sys.executable),
    ]


def test_sides_and_variables_are_read_as_people_type_them():
    given = {"env": ["A=1 B='x y'", "FLAGS=--fast --exact"]}
    a, b = (
        r.spec for r in side_requests("'my train.py' --init last.keras", "-m pkg.train -v", given)
    )
    assert (a.name, a.arguments) == ("my train.py", ["--init", "last.keras"])
    assert (b.module, b.arguments) == ("pkg.train", ["-v"])
    assert (a.variables, b.variables) == ({"A": "1", "B": "x y"}, {"FLAGS": "--fast --exact"})


@pytest.mark.parametrize(
    ("sides", "options", "message"),
    [
        (["resnet18"], {}, "did you mean resnet18-"),
        (["matmul,membw"], {}, "a side is one"),
        (["absent.py"], {}, "cannot read"),
        (["train.py 'unclosed"], {}, "no closing quotation"),
        (["train.py", "matmul"], {}, "only with a script"),
        (["train.py"], {"batch": 8}, "not for scripts"),
        (["train.py"], {"env": "FAST"}, "NAME=VALUE"),
        (["train.py"], {"env": ["A=1", "B=1", "C=1"]}, "twice"),
        (["train.py"], {"rev": "--help"}, "no revision '--help'"),
        (["train.py"], {"rev": ["HEAD", "@"]}, "A and B are the same"),
        (["train.py"], {"python": sys.executable}, "A and B are the same"),
        (["train.py", "./train.py"], {}, "A and B are the same"),
        (["matmul"], {"threads": [1, 1]}, "A and B are the same"),
        (["a.ipynb", "a.ipynb"], {}, "cannot read"),
        (["data.txt"], {"rev": "HEAD~1"}, "no revision"),
        (["new.py"], {"rev": "HEAD"}, "has no file"),
        (["matmul"], {"rev": "HEAD"}, "needs your own model or script"),
        (["matmul"], {"python": "absent"}, "not a program"),
        (["matmul"], {"seconds": float("nan")}, "between 1 and"),
    ],
)
def test_a_bad_request_is_refused(project, monkeypatch, sides, options, message):
    monkeypatch.chdir(project)
    with pytest.raises(api.InputError, match=message):
        api.ab(*sides, **options)
