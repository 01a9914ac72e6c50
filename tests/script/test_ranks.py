"""Scripts that a launcher starts. The ranks are real, and meet on 127.0.0.1."""

import json
import os
import socket
import sys

import psutil
import pytest

import benchsuite as api
from benchsuite.flows.ab_request import side_requests
from benchsuite.flows.script_request import script_spec
from benchsuite_registry.analysis.diagnosis.evidence import StepEvidence
from benchsuite_registry.analysis.diagnosis.explanation import Explanation
from benchsuite_registry.analysis.diagnosis.ranks import slowest_rank
from benchsuite_runner.worker.tracing.stacks import StackTable
from tests.support.clock import QUICK_PROBES
from tests.support.commands import ROOT, benchsuite
from tests.support.traces import BACKWARD, FORWARD, SOUND_STEP, explained, stack, trace

SCRIPT = ROOT / "tests/fixtures/scripts/ranks.py"
ALL_REDUCE = stack(4, "torch.distributed.distributed_c10d:all_reduce")
long = pytest.mark.long
linux = pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback interface")


def line_of(mark):
    lines = enumerate(SCRIPT.read_text().splitlines(), 1)
    return next(number for number, line in lines if line.endswith(f"# {mark}"))


@pytest.fixture
def port(tmp_path, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as free:
        number = str(free.getsockname()[1])
    source = SCRIPT.read_text().replace("import sys", f"import sys; {QUICK_PROBES}")
    (tmp_path / SCRIPT.name).write_text(source), (tmp_path / "checkpoint.txt").write_text("mine")
    variables = {"GLOO_SOCKET_IFNAME": "lo", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": number}
    for name, value in (variables | {"STEPS": "1000000", "OMP_NUM_THREADS": "1"}).items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(tmp_path)
    yield number
    assert (tmp_path / "checkpoint.txt").read_text() == "mine"
    left = [p for p in psutil.process_iter(["cwd"]) if p.info["cwd"] and p.pid != os.getpid()]
    assert not [process for process in left if process.info["cwd"].endswith(str(tmp_path))]


def torchrun(port):
    addresses = ["--master-addr=127.0.0.1", "--local-addr=127.0.0.1"]
    return ["--nproc-per-node=2", *addresses, f"--master-port={port}"]


def watch(*words, **options):
    limits = ["--json", "--seconds=1", "--timeout=900", "--no-remedies"]
    return json.loads(benchsuite("explain", *limits, *words, **options).stdout)


@linux
@pytest.mark.parametrize(
    "how", ["torchrun", *(pytest.param(x, marks=long) for x in ("hooks", "accelerate", "spawn"))]
)
def test_every_rank_is_followed_and_stops_after_the_same_step(port, monkeypatch, how):
    command = ["--", "torchrun", *torchrun(port), "ranks.py", "sync"]
    if how == "hooks":
        monkeypatch.setenv("BENCHSUITE_FILE_PROTECTION", "hooks")
        command[:2] = ["--module", "torch.distributed.run", "--"]
    elif how == "accelerate":
        address = ["--main_process_ip=127.0.0.1", f"--main_process_port={port}"]
        ranks = ["--multi_gpu", "--num_processes=2"]
        command = ["--", "accelerate", "launch", *ranks, *address, "ranks.py", "sync"]
    elif how == "spawn":
        command = ["--script", "ranks.py", "--", "sync", "spawn"]
    result = watch(*command)
    first, second = result["ranks"]
    assert (first["rank"], second["rank"], result["name"]) == (0, 1, "ranks.py")
    assert abs(first["steps"] - second["steps"]) <= 1 and result["script"]["ending"] == "stopped"
    assert first["communication_seconds"] + second["communication_seconds"] > 0
    found = {each["code"]: each["line"] for each in result["findings"] + result["notes"]}
    assert found["needless-gradient-sync"] == line_of("sync")
    assert all(each["file"].endswith("ranks.py") for each in result["findings"] if each["file"])


@linux
@long
def test_the_failure_of_a_rank_is_reported_with_its_own_line(port):
    result = api.explain(arguments=["torchrun", *torchrun(port), "ranks.py", "fail"])
    assert result.error == f"ranks.py failed at ranks.py:{line_of('fail')}: ValueError: a bad batch"
    with pytest.raises(api.InputError, match=r"missing\.py failed: FileNotFoundError"):
        api.explain(arguments=["torchrun", *torchrun(port), "missing.py"])


@pytest.mark.parametrize(
    ("words", "module", "arguments"),
    [
        ("torchrun --standalone a.py -x", "torch.distributed.run", "--standalone a.py -x"),
        ("accelerate launch a.py", "accelerate.commands.launch", "a.py"),
        (f"{sys.executable} -u -m torch.distributed.run a.py", "torch.distributed.run", "a.py"),
    ],
)
def test_a_launchers_command_is_read_as_typed(words, module, arguments):
    words = [sys.executable, *words.split()[-4:]] if " -u " in words else words.split()
    typed = " ".join(f'"{word}"' for word in words)
    for spec in (script_spec(None, None, words, None), side_requests(typed, None, {})[0].spec):
        assert (spec.module, spec.arguments, spec.is_launcher) == (module, arguments.split(), True)
    assert script_spec(None, None, ["t4", "p100"], None) is None


def test_a_librarys_main_module_is_not_the_users_code():
    launcher = "/env/lib/site-packages/torch/distributed/run.py"
    assert not StackTable("torch").is_user(launcher, "__main__")
    assert StackTable("project").is_user("/env/lib/site-packages/project/train.py", "__main__")


def findings_of(*steps, **facts):
    ranks = [trace(lambda _, parts=parts: parts, **facts) for parts in steps]
    for number, each in enumerate(ranks):
        each.rank = number
    evidence = slowest_rank([StepEvidence(each) for each in ranks])
    found = Explanation("train.py", evidence, explained(trace()).machine).findings
    return evidence.rank, [(each.code, each.line) for each in found]


def test_the_rank_that_the_others_wait_for_is_the_one_that_is_explained():
    waiting = SOUND_STEP | {ALL_REDUCE: 0.1}
    slow_model = SOUND_STEP | {FORWARD: 0.06, BACKWARD: 0.13}
    assert findings_of(waiting, waiting, slow_model) == (2, [("straggler", 2)])
    saving = SOUND_STEP | {stack(10, "torch.serialization:save"): 0.1}
    assert findings_of(waiting, saving) == (1, [("frequent-checkpoints", 10)])
    assert findings_of(*[SOUND_STEP | {ALL_REDUCE: 0.01}] * 2) == (0, [])


def test_two_models_that_each_synchronise_once_for_their_update_are_sound():
    assert findings_of(SOUND_STEP, SOUND_STEP, gradient_syncs=120, update_count=120) == (0, [])
    _, found = findings_of(SOUND_STEP, SOUND_STEP, gradient_syncs=120, update_count=60)
    assert found == [("needless-gradient-sync", 2)]
