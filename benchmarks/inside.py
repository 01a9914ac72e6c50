"""Makes a benchmark's own process a worker, so that both sides share one process."""

import importlib
import os
from collections.abc import Callable

from benchmarks.beside import case_of, supervisor_of
from benchsuite_runner.manager.tasks import worker_setup
from benchsuite_runner.protocol import CaseSpec
from benchsuite_runner.worker import main
from benchsuite_runner.worker.backends.base import Backend


def become_worker(framework: str) -> tuple[Backend, Callable[..., CaseSpec]]:
    """The back end, and a way to get a workload's case at a batch size."""
    with supervisor_of(framework) as (supervisor, machine):
        (placement,), environment = worker_setup(
            case_of(machine, framework, "launch"), supervisor.scratch
        )
    os.environ.update(environment | {"TF_CPP_MIN_LOG_LEVEL": "3"})
    del os.environ["KERAS_HOME"], os.environ["TORCHINDUCTOR_CACHE_DIR"]
    package = "pytorch" if framework == "torch" else framework
    module = importlib.import_module(f"benchsuite_runner.worker.backends.{package}.backend")
    main.settle_allocator()
    return module.start(placement), lambda *which: case_of(machine, framework, *which).spec()
