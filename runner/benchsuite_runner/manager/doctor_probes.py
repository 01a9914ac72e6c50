"""The probes of `doctor`: in the user's environment as it is, and again without their settings."""

import os
import re
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

import psutil

from benchsuite_runner.fingerprint.nvml import Nvml
from benchsuite_runner.manager.environment import THREAD_VARIABLES
from benchsuite_runner.manager.plan import Machine
from benchsuite_runner.manager.recorder import Record, new_bundle
from benchsuite_runner.manager.supervisor import Supervisor
from benchsuite_runner.manager.tasks import sets_of
from benchsuite_runner.manager.worker_process import UNSET
from benchsuite_runner.options import Request
from benchsuite_runner.schema.case import CaseKey
from benchsuite_runner.schema.evidence import ProbeResults

# The limit probes, and convolutions, which can lose vector instructions while matmul does not.
_PROBES = ("matmul", "membw", "launch", "transfer", "resnet18-infer")
# Surplus threads cost a wake-up for each operation, which the probes' large ones hide.
_SMALL_STEPS = "mlp-mnist-train"
_PACE = {"block_seconds": 0.1, "timed_seconds": 0.65, "warmup_seconds": 0.3}
_SHORT_LADDER = 2048
_TIMEOUT_SECONDS = 120
_SETTING = re.compile(
    r"(OMP|GOMP|KMP|MKL|ONEDNN|DNNL|MKLDNN|ATEN|MALLOC|XLA|PYTORCH|TORCH)_\w+"
    # Not every TF_: Terraform's variables start so too.
    r"|TF_(ENABLE|DISABLE|NUM|XLA|DETERMINISTIC|CUDNN|GPU|FORCE|USE|ONEDNN|MKL)_\w+"
    r"|CUDA_LAUNCH_BLOCKING|LD_PRELOAD|GLIBC_TUNABLES|PYTHON(MALLOC|TRACEMALLOC|DEVMODE)"
)


def own_settings() -> dict[str, str]:
    return {name: value for name, value in sorted(os.environ.items()) if _SETTING.fullmatch(name)}


class ProbeRunner:
    def __init__(self, machine: Machine, request: Request, scratch: Path) -> None:
        self._machine, self._scratch, self._every_device = machine, scratch, not request.devices
        bundle = new_bundle(
            Request(frameworks=request.frameworks, devices=request.devices), machine, None
        )
        assert bundle.plan
        self._small_steps = [
            key for key in bundle.plan.cases if (key.workload, key.device) == (_SMALL_STEPS, "cpu")
        ]
        bundle.plan.cases = [
            key
            for key in bundle.plan.cases
            if key.workload in _PROBES and key.batch_size in (None, 1)
        ]
        self._as_is = Record(bundle, machine)
        self._clean = Record(bundle.model_copy(deep=True), machine)

    def add_small_steps(self, frameworks: Collection[str | None]) -> list[CaseKey]:
        """Plan a probe of small operations in those frameworks, and return its cases."""
        keys = [key for key in self._small_steps if key.framework in frameworks]
        for record in (self._as_is, self._clean):
            record.plan.cases = [*record.plan.cases, *keys]
        return keys

    def measure(self, only: Iterable[CaseKey] | None = None, *, clean: bool = False) -> None:
        """One more round, of those cases or of all."""

        def adjust(jobs: list[dict[str, Any]], environment: dict[str, str]) -> None:
            for case in jobs[0]["cases"]:
                case["pace"] = _PACE
                if case["workload"]["name"] == "matmul" and jobs[0]["device"] == "cpu":
                    ladder = case["workload"]["ladder"]
                    case["workload"]["ladder"] = [size for size in ladder if size <= _SHORT_LADDER]
            if clean:
                environment.update(dict.fromkeys(own_settings().keys() - environment.keys(), UNSET))
            else:
                as_the_user_has_it(jobs[0], environment)

        record = self._clean if clean else self._as_is
        keys = record.pending()
        if only is not None:
            wanted = {key.identity() for key in only}
            keys = [key for key in keys if key.identity() in wanted]
        with Nvml() as nvml:
            supervisor = Supervisor(
                self._machine, self._scratch, nvml, _TIMEOUT_SECONDS, adjust=adjust
            )
            for one_set in sets_of(keys):
                for outcome in supervisor.measure(one_set):
                    record.add(outcome)

    def probe_results(self) -> ProbeResults:
        clean = self._clean.bundle if any(c.rounds for c in self._clean.bundle.cases) else None
        return ProbeResults(
            self._as_is.bundle, clean, own_settings(), _filesystem_here(), self._every_device
        )


def as_the_user_has_it(job: dict[str, Any], environment: dict[str, str]) -> None:
    """Leave the thread count to the framework and to the user's variables."""
    job["threads"] = None
    for name in THREAD_VARIABLES:
        environment.pop(name, None)


def _filesystem_here() -> str | None:
    mounts = [
        m for m in psutil.disk_partitions(all=True) if Path.cwd().is_relative_to(m.mountpoint)
    ]
    return max(mounts, key=lambda mount: len(mount.mountpoint)).fstype if mounts else None
