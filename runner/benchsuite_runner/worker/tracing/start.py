"""Runs a script under any interpreter: `python start.py REQUEST.json`.

A spawned child process runs this file too, with `TRACE_FOLDER` set, to be sampled as well.
"""

import importlib
import importlib.util
import os
import sys


def load_package() -> None:
    """By its location: its parent on `sys.path` would shadow the script's own packages."""
    package = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
    spec = importlib.util.spec_from_file_location(
        "benchsuite_runner", os.path.join(package, "__init__.py")
    )
    assert spec and spec.loader
    sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)


if __name__ == "__main__":
    if sys.version_info[:2] < (3, 10):  # noqa: UP036
        sys.exit("watching a script needs Python 3.10 or later")
    here = os.path.dirname(os.path.realpath(__file__))
    sys.path[:] = [entry for entry in sys.path if os.path.realpath(entry) != here]
if "benchsuite_runner" not in sys.modules:
    load_package()
if __name__ == "__main__":
    importlib.import_module("benchsuite_runner.worker.tracing.script").main(sys.argv[1])
else:
    children = importlib.import_module("benchsuite_runner.worker.tracing.children")
    children.sample_spawned_process(globals()["TRACE_FOLDER"], globals()["USER_PACKAGE"])
