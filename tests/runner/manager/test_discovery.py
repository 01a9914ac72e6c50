"""Discovery outlives a check that aborts or hangs its worker."""

import pytest

from benchmarks.stand_in import patched_workers
from benchsuite_runner.manager import discovery
from benchsuite_runner.manager.discovery import Frameworks, Installed, discover
from benchsuite_runner.manager.local_machine import LocalMachine
from benchsuite_runner.protocol import Accelerator
from benchsuite_runner.schema.case import CaseKey
from benchsuite_runner.schema.fingerprint import Fingerprint, FrameworkSoftware

LLVM_ERROR = "LLVM ERROR: PTX version 8.5 does not support target 'sm_120'"
ABORT = f"""
import resource
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

def abort(*_, **__):
    print({LLVM_ERROR!r}, file=sys.stderr, flush=True)
    os.abort()
"""
THREE_CHECKS = """
import time, types
from benchsuite_runner.protocol import Discovered

def discover(checks):
    steps = {"aborts": abort, "hangs": lambda: time.sleep(600), "works": lambda: None}
    problems = [f"{name}: {checks.failure(name, step)}" for name, step in steps.items()]
    return Discovered("1", "3", {}, [], problems)

sys.modules["torch"] = types.ModuleType("torch")
sys.modules["benchsuite_runner.worker.backends.pytorch.discovery"] = sys.modules["__main__"]
"""
# The real TensorFlow and its real checks, with the CPU listed as a GPU.
CPU_AS_GPU = """
import tensorflow as tf
from benchsuite_runner.worker.backends.tensorflow import discovery
cpus, device = tf.config.list_physical_devices("CPU"), tf.device
tf.config.list_physical_devices = lambda kind=None: cpus
tf.config.experimental.set_memory_growth = lambda *_: None
tf.device = lambda name: device("CPU:0")
discovery.sys = type("sys", (), {"platform": "linux"})
"""


def discovered(framework, patch, folder, monkeypatch):
    for name, value in patched_workers(folder, ABORT + patch).items():
        monkeypatch.setenv(name, value)
    found = discover([framework], folder)
    assert not found.missing
    return found.installed[framework]


def test_the_checks_after_one_that_aborts_or_hangs_still_run(tmp_path, monkeypatch):
    monkeypatch.setattr(discovery, "CHECK_SECONDS", 1)
    assert discovered("torch", THREE_CHECKS, tmp_path, monkeypatch).problems == [
        f"aborts: the worker was killed by signal 6: {LLVM_ERROR}",
        "hangs: no result in 1 s",
        "works: None",
    ]


@pytest.mark.long
def test_tensorflow_keeps_a_gpu_on_which_xla_aborts(tmp_path, monkeypatch):
    working = discovered("tensorflow", CPU_AS_GPU, tmp_path, monkeypatch)
    assert [device.xla for device in working.accelerators] == [True] and not working.problems
    broken = discovered("tensorflow", CPU_AS_GPU + "tf.function = abort", tmp_path, monkeypatch)
    assert [device.xla for device in broken.accelerators] == [False]
    (problem,) = broken.problems
    assert LLVM_ERROR in problem and "runs without XLA" in problem


@pytest.mark.parametrize("xla", [True, False])
def test_without_xla_only_the_compiled_variant_cannot_run(xla):
    card = Accelerator("cuda", 0, ["fp32"], "RTX 5090", xla=xla)
    installed = Installed(FrameworkSoftware(version="2.21.0"), [card])
    machine = LocalMachine(Fingerprint(), Frameworks({"tensorflow": installed}))
    where = {"framework": "tensorflow", "device": "cuda", "precision": "fp32"}
    stock, tuned, compiled = (
        CaseKey(workload="mlp-mnist-train", variant=variant, batch_size=32, **where)
        for variant in ("stock", "tuned", "compiled")
    )
    assert machine.resolve(stock).obstacle is machine.resolve(tuned).obstacle is None
    assert ("XLA" in (machine.resolve(compiled).obstacle or "")) is not xla
    assert machine.resolve(stock).spec()["xla"] is xla
