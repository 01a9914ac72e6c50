import pytest

from benchsuite_runner.manager.discovery import Frameworks, Installed
from benchsuite_runner.manager.local_machine import LocalMachine
from benchsuite_runner.schema.case import CaseKey
from benchsuite_runner.schema.fingerprint import Cache, Cpu, Fingerprint, FrameworkSoftware
from benchsuite_runner.suite.workloads import WORKLOADS
from tests.support.interpreters import QUICK_TIMING
from tests.support.workers import placement


@pytest.fixture(scope="session")
def backends():
    from benchsuite_runner.worker.backends.pytorch.backend import TorchBackend
    from benchsuite_runner.worker.backends.tensorflow.backend import TensorFlowBackend

    return {"torch": TorchBackend(placement()), "tensorflow": TensorFlowBackend(placement())}


@pytest.fixture
def spec():
    """A case as the manager would hand it to the worker, but quick."""

    def make(workload, framework, variant="stock", precision="fp32", batch_size=None):
        key = CaseKey(
            workload=workload,
            framework=framework,
            device="cpu",
            variant=variant,
            precision=precision,
            batch_size=batch_size or min(WORKLOADS[workload].batch_sizes, default=None),
        )
        hardware = Fingerprint(cpu=Cpu(caches=[Cache(level=3, total_kib=8192)]), memory_gib=1.0)
        machine = LocalMachine(hardware, Frameworks({framework: Installed(FrameworkSoftware())}))
        return machine.resolve(key).spec(QUICK_TIMING)

    return make
