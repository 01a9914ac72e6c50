"""The CPU time that watching a worker takes, as a share of one core. Target: under 1%."""

import tempfile
import time
from pathlib import Path

from benchsuite_runner.manager.local_machine import inspect_machine
from benchsuite_runner.manager.plan import plan_cases
from benchsuite_runner.manager.supervisor import Supervisor
from benchsuite_runner.options import RunOptions


def main() -> None:
    options = RunOptions(workloads=["cnn-mnist-train"], frameworks=["torch"])
    with tempfile.TemporaryDirectory() as scratch:
        planned = plan_cases(options, inspect_machine(options.frameworks, Path(scratch)))
        keys = [case for case in planned if case.key.device == planned[0].key.device]
        supervisor = Supervisor(Path(scratch))
        # All of this process's time: the samples, their summaries and the reading of events.
        cpu, wall = time.process_time(), time.perf_counter()
        statuses = [outcome.status for outcome in supervisor.measure(keys * 2)]
        cpu, wall = time.process_time() - cpu, time.perf_counter() - wall
    assert set(statuses) == {"ok"}, statuses
    print(f"sampler: {cpu * 1e3:.0f} ms of CPU in {wall:.1f} s, {cpu / wall:.2%} of one core")


if __name__ == "__main__":
    main()
