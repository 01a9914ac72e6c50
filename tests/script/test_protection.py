"""A script that is repeated or stopped early changes none of the user's files, by any method."""

import gzip
import os
import sqlite3
import subprocess
import sys
import zipfile

import pytest

import benchsuite as api
from tests.support.commands import ROOT
from tests.support.files import hashes, write

SCRIPTS = ROOT / "tests/fixtures/scripts"
METHODS = ["overlay", "guarded-hooks", "hooks"]
long = pytest.mark.long
posix = pytest.mark.skipif(os.name != "posix", reason="needs a shell and links")


@pytest.fixture(params=METHODS)
def method(request, monkeypatch):
    monkeypatch.setenv("BENCHSUITE_FILE_PROTECTION", request.param)
    return request.param


@pytest.fixture
def home(tmp_path, monkeypatch):
    """Its `project` is the current folder."""
    (project := tmp_path / "home/my, project").mkdir(parents=True)
    monkeypatch.chdir(project)
    return project.parent


def stopped_early(script, *arguments, seconds=1):
    result = api.explain(
        script=script, arguments=arguments, seconds=seconds, timeout_seconds=seconds
    )
    assert (result.error, result.to_json()["script"]["ending"]) == (None, "stopped")


def finished(script, *arguments):
    result = api.explain(script=script, arguments=arguments, seconds=300)
    assert (result.error, result.to_json()["script"]["ending"]) == (None, "finished")


@posix
@pytest.mark.parametrize("files", [10, pytest.param(950, marks=long)])
def test_ab_changes_no_file_of_any_size_or_place(home, method, two_pairs, files):
    project = home / "my, project"
    write(project / "model.pt", bytes(24 * 2**20))
    for name in ("runs/exp1/best.pt", ".ckpt/best.pt", "../outputs/best.pt", "../disk/best.pt"):
        write(project / name, "good")
    for folder, count in [*((f"data/{n}", files) for n in range(11)), ("many", files + 53)]:
        (project / folder).mkdir(parents=True)
        for number in range(count):
            (project / folder / str(number)).touch()
    (project / "linked").symlink_to(home / "disk")
    with sqlite3.connect(project / "log.db") as log:
        log.execute("CREATE TABLE log AS SELECT zeroblob(22000000) AS entry")
    log.close()
    write(
        project / "train.py",
        f"""
        import os, shutil, sqlite3
        names = ["model.pt", "runs/exp1/best.pt", ".ckpt/best.pt", "../outputs/best.pt"]
        for name in [*names, "linked/best.pt", {str(project / "data/3/7")!r}]:
            assert open(name, "rb").read() != b"half-trained"
            open(name, "w").write("half-trained")
            assert open(name).read() == "half-trained"
        assert open("../disk/best.pt").read() == "half-trained"
        shutil.rmtree("many")
        os.mkdir("run1")
        assert "many" not in os.listdir() and "run1" in os.listdir()
        with sqlite3.connect("log.db") as log:
            log.execute("INSERT INTO log VALUES (1)")
        assert sqlite3.connect("log.db").execute("SELECT count(*) FROM log").fetchone() == (2,)
        """,
    )
    before = hashes(home)
    assert api.ab("train.py", "train.py").to_json()["pairs"] == 2
    assert hashes(home) == before


@posix
@pytest.mark.parametrize("seed", [0, *(pytest.param(n, marks=long) for n in range(1, 8))])
def test_a_script_sees_just_what_it_would_have_seen_in_place(home, method, tmp_path, seed):
    script = SCRIPTS / "file_operations.py"

    def run(*arguments):
        return subprocess.run([sys.executable, script, *arguments], check=True, capture_output=True)

    home, twin = home / "my, project", tmp_path / "twin"
    twin.mkdir()
    for folder in (home, twin):
        run("prepare", folder)
    write(tmp_path / "expected", run(str(seed), twin).stdout)
    before = hashes(home)
    finished(script, seed, home, tmp_path / "expected")
    assert hashes(home) == before


def test_a_stop_in_the_middle_of_any_write_loses_nothing(home, method):
    project = home / "my, project"
    for name in ("last.pt", "model.bin", "optimizer.pt", "backup.pt", "large.pt"):
        write(project / name, "good")
    with zipfile.ZipFile("samples.zip", "w") as archive:
        archive.writestr("first", "good")
    write(project / "log.gz", gzip.compress(b"good"))
    write(
        project / "train.py",
        """
        import gzip, multiprocessing, os, subprocess, sys, threading, time, zipfile

        def save(name):
            with open(name, "wb", buffering=0) as file:
                while True:
                    file.write(bytes(1000)), time.sleep(0.01)

        if __name__ == "__main__":
            os.remove("last.pt")
            archive, log = zipfile.ZipFile("samples.zip", "a"), gzip.open("log.gz", "at")
            archive.writestr("second", os.urandom(100_000)), log.write("more"), log.flush()
            open("model.bin", "w").write("a later epoch")
            threading.Thread(target=save, args=["large.pt"]).start()
            multiprocessing.get_context("spawn").Process(target=save, args=["backup.pt"]).start()
            subprocess.run([sys.executable, "-c", "open('optimizer.pt', 'w')"], env={}, check=True)
            while b"good" in (open(name, "rb").read() for name in ("backup.pt", "optimizer.pt")):
                time.sleep(0.01)
            os._exit(0) if sys.argv[1] == "ends" else time.sleep(600)
        """,
    )
    before = hashes(home)
    finished("train.py", "ends")
    if method == METHODS[0]:
        stopped_early("train.py", "waits")
    assert hashes(home) == before


@posix
def test_a_shell_childs_write_is_redirected_or_blocked_or_never_starts(home, method):
    write(home / "my, project/backup.pt", "good")
    source = "import subprocess; subprocess.run('uname', check=True)\n"
    source += "subprocess.run('echo half > backup.pt', shell=True)"
    write(home / "my, project/train.py", source)
    before = hashes(home)
    try:
        finished("train.py")
        assert method != "hooks"
    except api.InputError as error:
        assert "stopped before it ran `echo half > backup.pt`" in str(error)
    assert hashes(home) == before


@posix
@pytest.mark.parametrize("method", METHODS[:2], indirect=True)
def test_the_kernel_stops_a_native_write_that_no_hook_knows(home, method):
    from benchsuite_runner.worker.protection import write_guard

    can_guard = [
        sys.executable,
        "-c",
        f"import {write_guard.__name__} as g; exit(not g.allow_writes_only_in([]))",
    ]
    if subprocess.call(can_guard):
        pytest.skip("this kernel has no Landlock")
    write(home / "my, project/model.pt", "good")
    write(home / "my, project/train.py", "import ctypes; ctypes.CDLL(None).unlink(b'model.pt')")
    before = hashes(home)
    finished("train.py")
    assert hashes(home) == before


@pytest.mark.parametrize(
    ("library", "method"),
    [
        ("torch", "hooks"),
        *(pytest.param("keras", each, marks=long) for each in METHODS),
        # They save through PyTorch and safetensors, which are tried above with every method.
        *(pytest.param(name, "hooks", marks=long) for name in ("trainer", "lightning")),
        *(pytest.param("torch", each, marks=long) for each in METHODS[:2]),
    ],
    indirect=["method"],
)
def test_a_librarys_checkpoints_are_kept_and_the_script_reads_its_own(home, method, library):
    script = SCRIPTS / "checkpoints.py"
    subprocess.run([sys.executable, script, library, "1"], check=True, capture_output=True)
    before = hashes(home)
    finished(script, library, "2")
    assert hashes(home) == before


def test_a_models_file_that_is_also_a_script_is_protected(home):
    write(home / "my, project/model.pt", "good")
    write(
        home / "my, project/net.py", "import os\nimport torch\nopen('model.pt', 'w')\nmake = None"
    )
    before = hashes(home)
    with pytest.raises(api.InputError, match="make"):
        api.predict(model="net.py:make", on="t4")
    assert hashes(home) == before


def test_only_a_run_to_the_end_is_in_place(home):
    api.explain(script=write(home / "train.py", "open('result', 'w').write('kept')"), seconds=None)
    assert (home / "my, project/result").read_text() == "kept"
