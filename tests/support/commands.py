"""Runs the real command line, in this process unless a test needs a process of its own."""

import io
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from benchsuite.cli import main

ROOT = Path(__file__).parents[2]
SHARED = ROOT.parent / "shared"
BENCHSUITE = [sys.executable, "-m", "benchsuite"]

needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="../shared is absent")


def benchsuite(*arguments, status=0, traceback=False, process=False, env=None, **options):
    """`options` are `cwd` and `input`. With `process`, a `prefix` may launch the command."""
    run = _in_a_process if process else _in_this_process
    done = run(list(map(str, arguments)), env or {}, **options)
    assert traceback or "Traceback" not in done.stderr, done.stderr
    assert done.returncode == status, done.stderr
    return done


def _in_a_process(words, env, prefix=(), **options):
    command, variables = [*prefix, *BENCHSUITE, *words], os.environ | {"PYTHONUTF8": "1"} | env
    return subprocess.run(command, capture_output=True, encoding="utf-8", env=variables, **options)


def _in_this_process(words, env, cwd=".", input="", encoding="utf-8"):
    """The streams have `encoding`, as a redirected one has the system's. It is read as UTF-8."""
    streams = {
        name: io.TextIOWrapper(io.BytesIO(text.encode()), encoding, write_through=True)
        for name, text in (("stdin", input), ("stdout", ""), ("stderr", ""))
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(cwd)
        for name, value in env.items():
            patch.setenv(name, value)
        for name, value in (streams | {"argv": ["benchsuite", *words]}).items():
            patch.setattr(sys, name, value)
        with pytest.raises(SystemExit) as ended:
            main()
    printed = (streams[name].buffer.getvalue().decode() for name in ("stdout", "stderr"))
    return subprocess.CompletedProcess(
        words, ended.value.code or 0, *(text.replace("\r\n", "\n") for text in printed)
    )


def as_json(*arguments, **options):
    return json.loads(benchsuite(*arguments, "--json", **options).stdout)


def refusal(*arguments, **options):
    """The message of a command that must exit with 2 and print no result."""
    done = benchsuite(*arguments, status=2, **options)
    assert not done.stdout
    return done.stderr


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (answer := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return answer


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
