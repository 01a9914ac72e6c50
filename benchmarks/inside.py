"""Makes a benchmark's own process a worker, so that both sides share one process."""

import importlib
import os
from collections.abc import Callable

from benchmarks.beside import key_of, supervisor_of
from benchsuite_runner.manager.tasks import case_spec, jobs_for
from benchsuite_runner.protocol import CaseSpec
from benchsuite_runner.worker import main
from benchsuite_runner.worker.backends.base import Backend


def become_worker(framework: str) -> tuple[Backend, Callable[..., CaseSpec]]:
    """The back end, and a way to get a workload's case at a batch size."""
    with supervisor_of(framework) as supervisor:
        machine = supervisor.machine
        key = key_of(machine, framework, "launch")
        (job,), environment = jobs_for([key], machine, supervisor.scratch)
    os.environ.update(environment | {"TF_CPP_MIN_LOG_LEVEL": "3"})
    del os.environ["KERAS_HOME"], os.environ["TORCHINDUCTOR_CACHE_DIR"]
    module = importlib.import_module(f"benchsuite_runner.worker.{framework}_backend.backend")
    main.settle_allocator()
    return module.start(job), lambda *which: case_spec(key_of(machine, framework, *which), machine)
