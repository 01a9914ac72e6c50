"""`explain --script` as a command: how a script is started, stopped and reported."""

import gc
import gzip
import json
import os
import runpy
import signal
import subprocess
import sys
import threading
import time
import venv
import zipfile

import psutil
import pytest

import benchsuite as api
from benchsuite_runner.manager.interpreters import python_in
from benchsuite_runner.manager.process import Process
from tests.support.clock import QUICK_PROBES
from tests.support.commands import BENCHSUITE, ROOT, benchsuite, refusal, wait_for
from tests.support.files import write

MODELS = ROOT / "tests/fixtures/models"
long = pytest.mark.long
linux = pytest.mark.skipif(sys.platform != "linux", reason="needs signals, and adopts orphans")

# It leaves a process in a session of its own, which has no parent and none of its variables.
DETACHING = """
import os, subprocess, sys, time
sleeper = [sys.executable, "-c", "import time; time.sleep(600)", os.getcwd()]
starter = f"import subprocess; subprocess.Popen({sleeper}, start_new_session=True, env={{}})"
subprocess.run([sys.executable, "-c", starter], check=True)
time.sleep(float(sys.argv[1]))
print("never")
"""
# Each epoch replaces its checkpoint slowly, and adds to two archives.
SAVING = f"""{QUICK_PROBES}
import gzip, os, subprocess, time, torch, zipfile
weight = torch.ones(1, requires_grad=True)
with zipfile.ZipFile("samples.zip", "a") as archive, gzip.open("log.gz", "at") as log:
    subprocess.Popen("printf a > backup.pt; sleep 3; printf b >> backup.pt", shell=True)
    for epoch in range(10**6):
        archive.writestr(str(epoch), "sample"), log.write("line")
        weight.sum().backward()
        if epoch:
            os.remove("last.pt")
        open("model.bin", "w").write(str(epoch))
        time.sleep(0.3)
        for name in ("last.pt", "optimizer.pt"):
            open(name, "w").write(str(epoch))
"""


def left_running(folder):
    processes = psutil.process_iter(["cmdline"])
    return [each for each in processes if str(folder) in (each.info["cmdline"] or ())[3:]]


def watch(*arguments, **options):
    done = benchsuite("explain", "--json", *arguments, **options)
    assert "What it writes is" in done.stderr.splitlines()[0].replace("what", "What")
    return json.loads(done.stdout), done.stderr


def test_a_watched_script_computes_just_what_it_would_have(tmp_path, monkeypatch):
    source = (MODELS / "torch_script.py").read_text().replace("range(100)", "range(2)")
    source = source.replace("return 320", "return 80")
    script = write(tmp_path / "train.py", source + QUICK_PROBES)
    result, _ = watch("--script", script, "--to-end", "--", "anomaly", tmp_path / "watched")
    assert ("debug-switch", 11) in [(found["code"], found["line"]) for found in result["findings"]]
    assert [remedy["code"] for remedy in result["remedies"]] == ["no-anomaly-detection"]
    monkeypatch.setattr(sys, "argv", ["train.py", "none", str(tmp_path / "alone")])
    runpy.run_path(str(write(tmp_path / "alone.py", source)))
    assert (tmp_path / "watched").read_text() == (tmp_path / "alone").read_text()


@linux
@pytest.mark.parametrize("how", ["end", "stop", "ab", "SIGINT", "SIGKILL"])
def test_no_process_and_no_temporary_folder_outlives_the_command(tmp_path, how):
    write(tmp_path / "train.py", DETACHING), (temporary := tmp_path / "temporary").mkdir()
    command = ["explain", "--json", "--script", "train.py", "--", "0" if how == "end" else "600"]
    command[1:1] = ["--seconds=1", "--timeout=1"] if how == "stop" else []
    if how in ("ab", "SIGINT"):
        command = [
            "ab",
            *[f"train.py {0 if how == 'ab' else 600}"] * 2,
            "--json",
            "--fail-if-slower=9999",
        ]
    options = {"cwd": tmp_path, "env": os.environ | {"TMPDIR": str(temporary)}}
    with subprocess.Popen([*BENCHSUITE, *command], stdout=subprocess.PIPE, **options) as process:
        if how.startswith("SIG"):
            wait_for(lambda: left_running(tmp_path))
            process.send_signal(getattr(signal, how))
        else:
            result = json.load(process.stdout)
    if how == "stop":
        assert "Line 7 of train.py, which never ran." in result["unseen"]
    if how == "SIGKILL":
        wait_for(lambda: not (left_running(tmp_path) or list(temporary.iterdir())), 10)
    assert left_running(tmp_path) == list(temporary.iterdir()) == []


@linux
def test_ctrl_c_in_place_waits_for_the_step_and_lets_the_script_close_its_files(tmp_path):
    command = [
        *BENCHSUITE,
        "explain",
        "--json",
        "--to-end",
        "--script",
        write(tmp_path / "a.py", SAVING),
    ]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE) as process:
        wait_for((tmp_path / "optimizer.pt").exists)
        process.send_signal(signal.SIGINT)
        assert json.load(process.stdout)["script"]["ending"] == "stopped"
    (epoch,) = {(tmp_path / name).read_text() for name in ("last.pt", "model.bin", "optimizer.pt")}
    assert len(zipfile.ZipFile(tmp_path / "samples.zip").namelist()) == int(epoch) + 2
    assert gzip.decompress((tmp_path / "log.gz").read_bytes()) == b"line" * (int(epoch) + 2)
    assert (tmp_path / "backup.pt").read_text() == "ab"


def test_a_scripts_output_is_kept_up_to_a_limit_and_may_be_any_text(tmp_path):
    source = (
        "import sys\nfor _ in range(40): print('x' * 2**20)\nprint('✓ last words')\nsys.exit(4)"
    )
    command = [sys.executable, str(write(tmp_path / "train.py", source))]
    process = Process(command, {"LC_ALL": "C", "PYTHONUTF8": "0"}, tmp_path / "a.log")
    assert process.ended.wait(60) and process.exit_status == 4
    assert process.tail.split()[-3:] == ["✓", "last", "words"] and len(process.tail) <= 2**18
    assert (tmp_path / "a.log").stat().st_size == 2**23
    process.kill()


@pytest.mark.parametrize(
    ("ending", "message"),
    [
        ("1 / 0", "at train.py:3: ZeroDivisionError"),
        pytest.param("os.kill(os.getpid(), 9)", "killed by signal 9", marks=long),
    ],
)
def test_a_script_that_fails_still_gets_its_report(tmp_path, ending, message):
    script = write(tmp_path / "train.py", f"import os, time\ntime.sleep(2.2)\n{ending}")
    result, said = watch("--script", script, "--save", tmp_path / "report.md", status=1)
    assert message in said and result["script"]["ending"] == "failed"
    assert (result["findings"][0]["line"], result["findings"][0]["title"]) == (2, "A sleep")
    assert "time.sleep(2.2)" in (tmp_path / "report.md").read_text(encoding="utf-8")


def test_a_module_runs_in_its_own_environment_and_an_import_error_names_it(tmp_path):
    venv.create(tmp_path / "bare")
    write(tmp_path / "project/__init__.py", "")
    write(tmp_path / "project/train.py", "import sys\nopen('seen', 'w').write(str(sys.argv[1:]))")
    options = ("--module", "project.train", "--python", tmp_path / "bare")
    result, _ = watch(*options, "--to-end", "--", "--size", "2", cwd=tmp_path)
    assert (tmp_path / "seen").read_text() == "['--size', '2']"
    assert (result["verdict"], result["findings"]) == ("inconclusive", [])
    write(tmp_path / "project/train.py", "import pydantic")
    said = refusal("explain", *options, cwd=tmp_path)
    assert "No module named 'pydantic'" in said and str(python_in(tmp_path / "bare")) in said


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"script": "absent.py"}, "cannot read .*absent.py"),
        ({"script": "a.py", "module": "a"}, "one thing"),
        ({"module": "a/b.py"}, "takes a name"),
        ({"script": "a.ipynb"}, "cannot read .*a.ipynb"),
        ({"script": __file__, "python": "absent"}, "is not a program"),
        ({"script": __file__, "batch_size": 2}, "its own batch size"),
        ({"workload": "matmul", "python": "python"}, "goes with --script"),
    ],
)
def test_a_bad_request_is_refused(options, message):
    with pytest.raises(api.InputError, match=message):
        api.explain(**options)


def test_a_report_that_could_not_be_saved_is_refused_before_the_script_runs(tmp_path):
    script = write(tmp_path / "train.py", "open('ran', 'w')")
    assert ".html" in refusal("explain", "--script", script, "--save", "a.pdf", cwd=tmp_path)
    assert not (tmp_path / "ran").exists()


def test_a_profiled_block_that_raises_is_reported_and_leaves_the_process_as_it_was(capsys):
    def state():
        sampling = [thread for thread in threading.enumerate() if "benchsuite" in thread.name]
        return sys.getswitchinterval(), sampling, [*gc.callbacks], [*sys.meta_path], gc.isenabled()

    before = state()
    with pytest.raises(KeyError), api.profile() as profiler:
        time.sleep(0.2)
        raise KeyError("label")
    assert state() == before
    assert "KeyError" in profiler.result.error and "until it failed" in capsys.readouterr().out


@long
def test_a_recent_setup_check_is_reused_until_a_setting_changes():
    def probes(**environment):
        script = ROOT / "tests/fixtures/release-56dfc06/train.py"
        return watch("--script", script, process=True, env=environment)[0]["doctor"]["probes"]

    checked = json.loads(
        benchsuite("doctor", "--framework", "torch", "--json", process=True).stdout
    )
    assert probes() == checked["probes"] and len(checked["probes"]) > 1
    assert probes(OMP_NUM_THREADS="1")[0]["seconds"] != checked["probes"][0]["seconds"]


@long
@pytest.mark.parametrize(
    ("file", "faults", "fixed"),
    [
        (
            "torch",
            {
                "anomaly": "debug-switch",
                "loader": "slow-loader",
                "shapes": "new-shapes",
                "boundary": "slow-epoch-boundary",
            },
            "none",
        ),
        ("keras", {"predict": "predict-per-sample"}, "predict_on_batch"),
        ("keras", {"python-numbers": "retracing"}, "tensors"),
    ],
)
def test_a_released_code_names_its_cause_until_it_is_fixed(file, faults, fixed):
    def codes(argument):
        script = MODELS / f"{file}_script.py"
        result, _ = watch("--device", "cpu", "--seconds", 15, "--script", script, "--", argument)
        return {finding["code"] for finding in result["findings"]}

    assert [code for fault, code in faults.items() if code not in codes(fault)] == []
    assert not set(faults.values()) & codes(fixed)
