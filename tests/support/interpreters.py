"""Interpreters for the real worker that hurry it up, or break it during one workload."""

import textwrap
from pathlib import Path

from benchmarks.stand_in import patched_workers

QUICK_TIMING = {
    "min_blocks": 3,
    "block_seconds": 0.01,
    "timed_seconds": 0.03,
    "warmup_seconds": 0.03,
}

_PATCH = """
import resource, signal, time
from benchsuite_runner.worker import measure

def patched(backend, case, real=measure.measure, **options):
    case["timing"] = {timing!r}
    workload = case["workload"]["name"]
{during_case}
    return real(backend, case, **options)

measure.measure = patched
{at_start}
"""


def interpreter(folder, during_case="", at_start=""):
    """The environment that makes both frameworks' workers use it."""
    body = textwrap.indent(textwrap.dedent(during_case), "    ")
    return patched_workers(
        folder, _PATCH.format(timing=QUICK_TIMING, during_case=body, at_start=at_start)
    )


def numpy_interpreter(folder, during_case="", at_start=""):
    """For what the manager does with a worker, whichever framework that runs."""
    here = str(Path(__file__).parent)
    install = f"sys.path.append({here!r}); import numpy_framework; numpy_framework.install()"
    return interpreter(folder, during_case, f"{install}\n{at_start}")
