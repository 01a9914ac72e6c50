"""`explain --script` as a command: how a script is started, stopped and reported."""

import gc
import json
import signal
import subprocess
import sys
import textwrap
import threading
import time
import venv

import psutil
import pytest

import benchsuite as api
from benchsuite_runner.manager.interpreters import python_in
from tests.support.commands import BENCHSUITE, ROOT, benchsuite, refusal, wait_for

MODELS = ROOT / "tests/fixtures/models"
long = pytest.mark.long

# Saves a large file in many writes, again and again, and has a child that would outlive it.
SAVING = """
import multiprocessing, pathlib, tempfile, time

def save_checkpoint():
    with open("checkpoint", "w") as file:
        for _ in range(20):
            file.write("x" * 10_000)
            time.sleep(0.02)

if __name__ == "__main__":
    child = multiprocessing.Process(target=time.sleep, args=(600,))
    child.start()
    scratch = tempfile.TemporaryDirectory(dir=".", prefix="scratch")
    pathlib.Path("child").write_text(str(child.pid))
    try:
        while True:
            save_checkpoint()
            time.sleep(0.8)
    finally:
        open("checkpoint", "w").close()
    print("never")
"""


def write(path, source):
    path.parent.mkdir(exist_ok=True)
    path.write_text(textwrap.dedent(source), encoding="utf-8")
    return path


def watch(*arguments, **options):
    done = benchsuite("explain", "--json", *arguments, **options)
    assert "will really happen" in done.stderr.splitlines()[0]
    return json.loads(done.stdout), done.stderr


def is_gone(pid):
    return not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE


def test_a_watched_script_computes_just_what_it_would_have(tmp_path):
    source = (MODELS / "torch_script.py").read_text().replace("range(100)", "range(2)")
    script = write(tmp_path / "train.py", source)
    result, _ = watch("--script", script, "--", "anomaly", tmp_path / "watched")
    assert ("debug-switch", 11) in [(found["code"], found["line"]) for found in result["findings"]]
    assert [remedy["code"] for remedy in result["remedies"]] == ["no-anomaly-detection"]
    subprocess.run([sys.executable, script, "none", tmp_path / "alone"], check=True)
    assert (tmp_path / "watched").read_text() == (tmp_path / "alone").read_text()


@pytest.mark.parametrize("how", ["timeout", pytest.param("interrupt", marks=long)])
def test_an_early_stop_leaves_no_process_and_no_half_written_file(tmp_path, how):
    command = [*BENCHSUITE, "explain", "--json", "--script", write(tmp_path / "train.py", SAVING)]
    options = ["--seconds", "1", "--timeout", "1"] if how == "timeout" else ["--to-end"]
    with subprocess.Popen([*command, *options], cwd=tmp_path, stdout=subprocess.PIPE) as process:
        wait_for((tmp_path / "checkpoint").exists)
        if how == "interrupt":
            process.send_signal(signal.SIGINT)
        result = json.load(process.stdout)
    assert (process.returncode, result["script"]["ending"]) == (0, "stopped")
    assert (tmp_path / "checkpoint").stat().st_size == 200_000
    assert wait_for(lambda: is_gone(int((tmp_path / "child").read_text())), 5)
    assert not list(tmp_path.glob("scratch*"))
    assert "Line 21 of train.py, which never ran." in result["unseen"]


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
    result, _ = watch(*options, "--", "--size", "2", cwd=tmp_path)
    assert (tmp_path / "seen").read_text() == "['--size', '2']"
    assert (result["verdict"], result["findings"]) == ("inconclusive", [])
    write(tmp_path / "project/train.py", "import pydantic")
    said = refusal("explain", *options, cwd=tmp_path)
    assert "No module named 'pydantic'" in said and str(python_in(tmp_path / "bare")) in said


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"script": "absent.py"}, "cannot read absent.py"),
        ({"script": "a.py", "module": "a"}, "one thing"),
        ({"module": "a/b.py"}, "takes a name"),
        ({"script": "a.ipynb"}, "benchsuite.profile"),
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
@pytest.mark.alone
def test_a_recent_setup_check_is_reused_until_a_setting_changes():
    def probes(**environment):
        script = ROOT / "tests/fixtures/release-56dfc06/train.py"
        return len(watch("--script", script, env=environment)[0]["doctor"]["probes"])

    checked = json.loads(benchsuite("doctor", "--framework", "torch", "--json").stdout)
    assert probes() == len(checked["probes"]) > 1
    assert probes(OMP_NUM_THREADS="1") == 1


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
