"""What is particular to Windows: the venv's launcher, and files that others hold open."""

from concurrent.futures import ThreadPoolExecutor

import pytest

pytestmark = pytest.mark.platforms

# Holds a file open, as a virus scanner does, until half a second after its replacement is written.
_SCANNER = """
import os, pathlib, subprocess, sys, time
target = pathlib.Path(sys.argv[1])
with target.open():
    try:
        os.replace(target, target.with_suffix(".moved"))
        sys.exit("this system renames a file that is open")
    except PermissionError:
        command = subprocess.Popen([sys.executable, "-m", "benchsuite", *sys.argv[2:]])
    while command.poll() is None and not any(f.stat().st_size for f in target.parent.glob("*.tmp")):
        time.sleep(0.05)
    time.sleep(0.5)
sys.exit(command.wait())
"""


def test_the_venvs_python_is_a_launcher(windows):
    code = (
        "import subprocess, sys\n"
        "child = subprocess.Popen([sys.executable, '-c', 'import os; print(os.getppid())'])\n"
        "child.wait()\n"
        "print(child.pid)"
    )
    parent_of_the_interpreter, started = windows.run_python("-c", code).stdout.split()
    assert parent_of_the_interpreter == started


def test_the_memory_limit_of_sql_holds_behind_the_launcher(windows):
    # DuckDB's own limit does not count this value.
    done = windows.sql("SELECT repeat('x', 2000000000)", status=2)
    assert "more than 1 GiB of memory" in done.stderr


def test_a_rename_that_is_refused_for_a_moment_is_retried(windows):
    target = windows.home / "scanned" / "runs.csv"
    target.parent.mkdir()
    target.write_text("old")
    windows.run_python("-c", _SCANNER, target, "export", target, "--view", "runs", "--force")
    assert "Intel N100" in target.read_text(encoding="utf-8-sig")


def test_writers_at_once_lose_nothing(windows):
    def import_log(seconds):
        log = windows.home / f"{seconds}.txt"
        log.write_text(f"Epoch 1/1\n782/782 [======] - {seconds}s 130ms/step - loss: 4.7\n")
        windows.run("import", log, "--label", f"writer {seconds}")

    with ThreadPoolExecutor() as pool:
        list(pool.map(import_log, (101, 102, 103)))
    query = "SELECT epoch_seconds FROM results WHERE label LIKE 'writer %' ORDER BY label"
    assert [row["epoch_seconds"] for row in windows.rows(query)] == pytest.approx([101, 102, 103])
