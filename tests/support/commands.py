"""Runs the real command line."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

ROOT = Path(__file__).parents[2]
SHARED = ROOT.parent / "shared"
BENCHSUITE = [sys.executable, "-m", "benchsuite"]

needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="../shared is absent")


def benchsuite(*arguments, status=0, env=None, prefix=(), traceback=False, **options):
    done = subprocess.run(
        [*prefix, *BENCHSUITE, *map(str, arguments)],
        capture_output=True,
        text=True,
        env={**os.environ, **(env or {})},
        check=False,
        **options,
    )
    assert traceback or "Traceback" not in done.stderr, done.stderr
    assert done.returncode == status, done.stderr
    return done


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
        time.sleep(0.1)
    return answer


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
