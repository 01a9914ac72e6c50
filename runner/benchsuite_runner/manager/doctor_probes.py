"""The probes of `doctor`: in the user's environment as it is, and again without their settings."""

from collections.abc import Collection, Iterable
from pathlib import Path

import psutil

from benchsuite_runner.manager.advice import advice_by_framework
from benchsuite_runner.manager.environment import user_settings
from benchsuite_runner.manager.local_machine import LocalMachine
from benchsuite_runner.manager.plan import plan_cases
from benchsuite_runner.manager.recorder import start_run
from benchsuite_runner.manager.supervisor import Supervisor
from benchsuite_runner.manager.tasks import EnvironmentMode, worker_groups
from benchsuite_runner.options import RunOptions
from benchsuite_runner.protocol import TimingConfig
from benchsuite_runner.schema.case import CaseKey
from benchsuite_runner.schema.evidence import ProbeResults

_TIMING = TimingConfig(block_seconds=0.1, min_blocks=3, timed_seconds=0.65, warmup_seconds=0.3)
_TIMEOUT_SECONDS = 120


class ProbeRunner:
    """The probes do the same work as in a run, so they compare with other machines' results."""

    def __init__(self, machine: LocalMachine, options: RunOptions, scratch: Path) -> None:
        self._machine, self._scratch, self._every_device = machine, scratch, not options.devices
        machine = LocalMachine(machine.fingerprint, machine.frameworks)
        options = RunOptions(frameworks=options.frameworks, devices=options.devices)
        self._cases = [
            case
            for case in plan_cases(options, machine)
            if case.workload.doctor and case.key.batch_size in (None, *case.workload.batch_sizes)
        ]
        self._recorders = {
            mode: start_run(options, machine, self._cases) for mode in ("user", "clean")
        }

    def usual_cases(self) -> list[CaseKey]:
        return [case.key for case in self._cases if case.workload.doctor == "always"]

    def excess_thread_cases(self, frameworks: Collection[str | None]) -> list[CaseKey]:
        keys = (case.key for case in self._cases if case.workload.doctor == "excess_threads")
        return [key for key in keys if key.device == "cpu" and key.framework in frameworks]

    def measure(self, keys: Iterable[CaseKey], mode: EnvironmentMode = "user") -> None:
        """One more round of those cases."""
        recorder, wanted = self._recorders[mode], {key.identity() for key in keys}
        supervisor = Supervisor(self._scratch, _TIMEOUT_SECONDS, timing=_TIMING, mode=mode)
        for group in worker_groups(c for c in recorder.pending() if c.key.identity() in wanted):
            for outcome in supervisor.measure(group):
                recorder.add(outcome)

    def results(self) -> ProbeResults:
        clean = self._recorders["clean"].bundle
        return ProbeResults(
            self._recorders["user"].bundle,
            clean if any(case.rounds for case in clean.cases) else None,
            user_settings(),
            _working_folder_filesystem(),
            self._every_device,
            advice_by_framework(self._machine.fingerprint, self._machine.frameworks),
        )


def _working_folder_filesystem() -> str | None:
    partitions = psutil.disk_partitions(all=True)
    mounts = [mount for mount in partitions if Path.cwd().is_relative_to(mount.mountpoint)]
    return max(mounts, key=lambda mount: len(mount.mountpoint)).fstype if mounts else None
