"""A run on this machine, from its options to the stored bundle."""

import contextlib
import dataclasses
import os
from collections.abc import Iterator
from pathlib import Path

from benchsuite.flows import bundle_file
from benchsuite_registry.analysis.results.busy import is_busy
from benchsuite_registry.store.sources import items_at
from benchsuite_registry.store.store import Store
from benchsuite_runner.errors import BenchsuiteError, InputError
from benchsuite_runner.files import data_folder
from benchsuite_runner.host_id import host_id
from benchsuite_runner.manager.advice import devices_in_use, gpu_notices
from benchsuite_runner.manager.logs import WorkerFolder
from benchsuite_runner.manager.plan import plan_cases
from benchsuite_runner.manager.profiler import inspect_with_model
from benchsuite_runner.manager.recorder import resume_run, start_run
from benchsuite_runner.manager.rounds import Listener, run_rounds
from benchsuite_runner.options import RunOptions
from benchsuite_runner.schema.bundle import Bundle
from benchsuite_runner.schema.fingerprint import Fingerprint
from benchsuite_runner.telemetry.sampler import other_load


@dataclasses.dataclass(frozen=True)
class FinishedRun:
    bundle: Bundle
    path: Path
    log: Path | None = None


def keeps_files() -> bool:
    """False in a container with nothing mounted on /results."""
    return not os.environ.get("BENCHSUITE_EPHEMERAL")


def this_host_id() -> str | None:
    return host_id(data_folder() if keeps_files() else None)


@contextlib.contextmanager
def worker_folder(options: RunOptions, listener: Listener) -> Iterator[Path]:
    """For the commands that write no bundle. A failed worker's log goes where bundles do."""
    log = bundle_file.log_beside(bundle_file.results_folder() / bundle_file.new_name())
    with WorkerFolder(log, listener.info if options.verbose else None) as folder:
        yield folder.path
    if folder.saved_log:
        listener.notice(f"A worker failed. Its log is {folder.saved_log}")


def warn_if_busy(hardware: Fingerprint, listener: Listener) -> bool:
    if busy := is_busy(load := other_load(), hardware):
        listener.notice(
            f"This machine is busy: other work is using {load:.1f} CPUs. Stop that work, or the "
            "result will be noisy, and marked as busy."
        )
    return busy


def measure(options: RunOptions, out: Path | None, resume: bool, listener: Listener) -> FinishedRun:
    """After Ctrl-C it returns what was measured, in a bundle that is not `complete`."""
    earlier, path = bundle_file.to_resume(out) if resume else (None, bundle_file.new_path(out))
    if earlier:
        _check_same_options(options, earlier)
        if not earlier.can_resume:
            listener.notice(f"The run in {path} is already complete.")
            return FinishedRun(earlier, path)
        frameworks = list(earlier.fingerprint.software.frameworks)
        options = dataclasses.replace(options, frameworks=frameworks)
    echo = listener.info if options.verbose else None
    with WorkerFolder(bundle_file.log_beside(path), echo) as folder:
        machine, _ = inspect_with_model(options, folder.path)
        if earlier:
            recorder = resume_run(earlier, machine)
        else:
            recorder = start_run(options, machine, plan_cases(options, machine), this_host_id())
            bundle_file.backup_existing(path, listener.notice)
        for line in devices_in_use(recorder.bundle, machine.frameworks):
            listener.info(line)
        for reason in machine.frameworks.missing.values():
            listener.notice(f"{reason}. Its cases are left out.")
        if not options.cpu_only:
            for advice in gpu_notices(machine.fingerprint, machine.frameworks):
                listener.notice(advice)

        warn_if_busy(machine.fingerprint, listener)

        def save() -> None:
            bundle_file.save(recorder.bundle.to_json().encode(), path)

        try:
            save()
            bundle_file.remember(path)
            listener.planned(recorder.bundle)
            run_rounds(recorder, folder.path, listener, options.timeout_seconds, save)
        except KeyboardInterrupt:
            save()
    return FinishedRun(recorder.bundle, path, folder.saved_log)


def _check_same_options(options: RunOptions, bundle: Bundle) -> None:
    """A resumed run keeps its plan, so options that ask for another are refused."""
    assert bundle.plan
    cases = bundle.plan.cases
    planned = {
        name: {getattr(case, name.removesuffix("s")) for case in cases}
        for name in ("workloads", "frameworks", "batch_sizes", "variants", "precisions")
    }
    planned["devices"] = {c.device for c in cases} | {f"{c.device}:{c.device_index}" for c in cases}
    planned["threads"] = {case.threads for case in cases}
    planned |= {"rounds": {bundle.plan.rounds}, "label": {bundle.label}}
    for name, value in options.given().items():
        values = value if isinstance(value, list) else [value]
        if name in planned and planned[name].isdisjoint(values):
            raise InputError(
                f"that run was not planned with {name} {value}; resume it without that option"
            )


def store_run(finished: FinishedRun, store: Store) -> None:
    if not finished.bundle.cases:
        return
    try:
        (receipt,) = store.ingest(items_at([finished.path]))
        problem = receipt.error
    except BenchsuiteError as error:
        problem = str(error)
    if problem:
        raise BenchsuiteError(
            f"{problem}. The run is safe in {finished.path}; `benchsuite ingest` stores it later"
        )
