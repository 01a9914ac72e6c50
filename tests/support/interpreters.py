"""Interpreters for the real worker that hurry it up, or break it during one workload."""

import sys
import textwrap

QUICK_PACE = {"block_seconds": 0.01, "timed_seconds": 0.03, "warmup_seconds": 0.03}

_SCRIPT = """#!{python}
import os, resource, runpy, signal, sys, time
from pathlib import Path

if sys.argv[1] == "-c":
    os.execv(sys.executable, [sys.executable, *sys.argv[1:]])
runpy.run_path(sys.argv[1])
from benchsuite_runner.worker import cases, main

def measure(backend, case, *, cold, real=cases.measure):
    case["pace"] = {pace!r}
    workload = case["workload"]["name"]
{during_case}
    return real(backend, case, cold=cold)

cases.measure = measure
{at_start}
main.main(Path(sys.argv[2]))
"""


def interpreter(folder, during_case="", at_start=""):
    """The environment that makes both frameworks' workers use it."""
    path = folder / "python-for-tests"
    body = textwrap.indent(textwrap.dedent(during_case), "    ")
    path.write_text(
        _SCRIPT.format(python=sys.executable, pace=QUICK_PACE, during_case=body, at_start=at_start)
    )
    path.chmod(0o755)
    return {"BENCHSUITE_TORCH_PYTHON": str(path), "BENCHSUITE_TENSORFLOW_PYTHON": str(path)}
