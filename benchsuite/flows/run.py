"""A run on this machine, from the request to the stored bundle."""

import dataclasses
import os
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

from benchsuite.flows import bundle_file
from benchsuite_registry.store.sources import items_at
from benchsuite_registry.store.store import Store
from benchsuite_runner.errors import BenchsuiteError
from benchsuite_runner.files import data_folder
from benchsuite_runner.fingerprint.collect import read_fingerprint
from benchsuite_runner.manager.advice import devices_in_use, gpu_notices
from benchsuite_runner.manager.discovery import add_software, discover
from benchsuite_runner.manager.host_id import host_id
from benchsuite_runner.manager.logs import WorkerFolder, describe_machine
from benchsuite_runner.manager.plan import Machine, check_frameworks
from benchsuite_runner.manager.profiler import with_user_model
from benchsuite_runner.manager.recorder import Record, check_resumable, new_bundle
from benchsuite_runner.manager.rounds import Listener, run_rounds
from benchsuite_runner.manager.user_model import user_workload
from benchsuite_runner.options import Request
from benchsuite_runner.schema.base import Framework
from benchsuite_runner.schema.bundle import Bundle
from benchsuite_runner.schema.evidence import ModelProfile


@dataclass(frozen=True)
class Finished:
    bundle: Bundle
    path: Path
    log: Path | None = None


def keeps_files() -> bool:
    """False in a container with nothing mounted on /results."""
    return not os.environ.get("BENCHSUITE_EPHEMERAL")


def this_host_id() -> str | None:
    return host_id(data_folder() if keeps_files() else None)


def inspect_machine(frameworks: tuple[Framework, ...], scratch: Path) -> Machine:
    fingerprint = read_fingerprint()
    in_ipex_image = ":ipex" in (fingerprint.software.image or "")
    usual: tuple[Framework, ...] = ("torch",) if in_ipex_image else get_args(Framework)
    found = discover(frameworks or usual, scratch)
    add_software(fingerprint, found)
    describe_machine(scratch, fingerprint)
    return Machine(fingerprint, found)


def inspect_with_model(request: Request, scratch: Path) -> tuple[Machine, ModelProfile | None]:
    """With `--model`, only its framework is looked for, unless workloads are named too."""
    if request.model is None:
        return inspect_machine(request.frameworks, scratch), None
    own = user_workload(request.model, request.frameworks)
    needed = Request(frameworks=(own.options["framework"],))
    machine = inspect_machine(
        request.frameworks if request.workloads else needed.frameworks, scratch
    )
    check_frameworks(needed, machine.frameworks)
    return with_user_model(machine, own, scratch, request.timeout_seconds)


def measure(request: Request, out: Path | None, resume: bool, listener: Listener) -> Finished:
    """After Ctrl-C it returns what was measured, in a bundle that is not `complete`."""
    bundle, path = bundle_file.unfinished(out) if resume else (None, bundle_file.new_path(out))
    if bundle and bundle.complete:
        listener.notice(f"The run in {path} is already complete.")
        return Finished(bundle, path)
    if bundle:
        used = tuple(bundle.fingerprint.software.frameworks)
        request = dataclasses.replace(request, frameworks=used)
    echo = listener.notice if request.verbose else None
    with WorkerFolder(bundle_file.log_beside(path), echo) as folder:
        machine, _ = inspect_with_model(request, folder.path)
        if bundle:
            check_resumable(bundle, machine)
        else:
            bundle = new_bundle(request, machine, this_host_id())
            if backup := bundle_file.backup_existing(path):
                listener.notice(f"{path} was already there, and is now {backup.name}.")
        for reason in machine.frameworks.missing.values():
            listener.notice(f"{reason}. Its cases are left out.")
        listener.devices(devices_in_use(bundle, machine.frameworks))
        if {device for device, _ in request.devices} != {"cpu"}:
            for advice in gpu_notices(machine.fingerprint, machine.frameworks):
                listener.notice(advice)
        record = Record(bundle, machine)

        def save() -> None:
            bundle_file.save(record.bundle, path)

        try:
            save()
            bundle_file.remember(path)
            listener.planned(bundle)
            run_rounds(record, machine, folder.path, listener, save, request.timeout_seconds)
        except KeyboardInterrupt:
            save()
    return Finished(bundle, path, folder.saved_log)


def keep(finished: Finished, store: Store) -> None:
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
