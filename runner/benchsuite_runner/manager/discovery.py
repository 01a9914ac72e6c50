"""Finds the frameworks and the devices that each can use, without importing any."""

import contextlib
import os
import subprocess
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from benchsuite_runner.manager.environment import worker_environment
from benchsuite_runner.manager.interpreters import interpreter, interpreter_variable
from benchsuite_runner.manager.privacy import scrub
from benchsuite_runner.manager.worker_process import Event, Worker
from benchsuite_runner.schema.base import MAX_NAME_LENGTH, Device, Framework
from benchsuite_runner.schema.fingerprint import Fingerprint, FrameworkSoftware, Gpu

_TIMEOUT_SECONDS = 600
# On a GPU that is newer than the build, the driver first compiles the kernels.
_CHECK_SECONDS = 600
_PACKAGES: dict[Framework, tuple[str, ...]] = {
    "torch": ("torch",),
    "tensorflow": ("tensorflow", "tensorflow-cpu", "tensorflow-intel", "tensorflow-rocm"),
}
_PRINT_VERSION = """
import sys
sys.path[:] = filter(None, sys.path)
import importlib.metadata as metadata
found = (d for name in sys.argv[1:] for d in metadata.distributions(name=name))
print(next(found).version)
"""
TITLES = {"torch": "PyTorch", "tensorflow": "TensorFlow"}


@dataclass(frozen=True)
class Accelerator:
    kind: Device
    index: int
    precisions: Sequence[str]
    name: str | None = None
    memory_mib: int | None = None
    uuid: str | None = None
    # False where TensorFlow can use the device but cannot compile for it.
    xla: bool = True


@dataclass(frozen=True)
class Installed:
    software: FrameworkSoftware
    accelerators: Sequence[Accelerator] = ()
    problems: Sequence[str] = ()


@dataclass
class Frameworks:
    """`missing` says, for each framework that cannot be used, why and what to do."""

    installed: dict[Framework, Installed] = field(default_factory=dict)
    missing: dict[Framework, str] = field(default_factory=dict)


def discover(wanted: Sequence[Framework], scratch: Path) -> Frameworks:
    found = Frameworks()
    with contextlib.ExitStack() as stack:
        stacks = {name: stack.enter_context(contextlib.ExitStack()) for name in wanted}
        workers = {name: stacks[name].enter_context(_start(name, {}, scratch)) for name in wanted}
        for name, worker in workers.items():
            fatal: dict[str, str] = {}
            # A worker that dies or hangs in a check is replaced by one that skips that check.
            while (event := _last_event(worker)).get("event") == "checking":
                fatal[event["name"]] = event.get("reason") or worker.cause_of_death()[1]
                stacks[name].close()
                worker = stacks[name].enter_context(_start(name, fatal, scratch))
            answer = _answer(name, worker, event)
            if isinstance(answer, str):
                found.missing[name] = answer
            else:
                found.installed[name] = answer
    return found


def _start(name: Framework, fatal: dict[str, str], scratch: Path) -> Worker:
    job = {"task": "discover", "framework": name, "fatal": fatal}
    return Worker(job, worker_environment(scratch), scratch)


def _last_event(worker: Worker) -> Event:
    """Waits until the worker ends or has been silent for too long."""
    event: Event = {}
    since = time.monotonic()
    while True:
        ended = worker.ended.wait(0.5)
        if events := worker.new_events():
            event, since = events[-1], time.monotonic()
        if ended:
            return event
        limit = _CHECK_SECONDS if event.get("event") == "checking" else _TIMEOUT_SECONDS
        if time.monotonic() - since > limit:
            reason = f"it gave no answer in {limit} s"
            worker.give_up(reason)
            return {"reason": reason, **event}


def _answer(name: Framework, worker: Worker, event: Event) -> Installed | str:
    if event.get("event") == "found":
        libraries = {key: text[:MAX_NAME_LENGTH] for key, text in event["libraries"].items()}
        return Installed(
            FrameworkSoftware(
                version=event["version"], python=event["python"], libraries=libraries
            ),
            [Accelerator(**device) for device in event["devices"]],
            [scrub(problem) for problem in event["problems"]],
        )
    variable = interpreter_variable(name)
    where = f" for {interpreter(name)} ({variable})" if os.environ.get(variable) else ""
    if event.get("missing") == name:
        return f"{TITLES[name]} is not installed{where}; `pip install {name}` adds it"
    if event.get("missing") in ("numpy", "PIL"):
        return f"NumPy or Pillow is not installed{where}; `pip install numpy pillow` adds them"
    if not worker.ended.is_set():
        return f"{TITLES[name]} did not load in {_TIMEOUT_SECONDS} s{where}"
    reason = event.get("reason") or worker.cause_of_death()[1]
    return f"{TITLES[name]} does not load{where} ({reason[:300]}); install it again"


def add_software(fingerprint: Fingerprint, frameworks: Frameworks) -> None:
    """Add the versions, and the AMD and Intel GPUs that only a framework can see."""
    for name, installed in frameworks.installed.items():
        fingerprint.software.frameworks[name] = installed.software
        named = [device for device in installed.accelerators if device.name]
        if named and not fingerprint.gpus:
            fingerprint.gpus = [Gpu(model=d.name, memory_mib=d.memory_mib) for d in named]
            fingerprint.gpu_count = len(named)


def add_installed_versions(fingerprint: Fingerprint) -> None:
    """The frameworks' versions from their packages' metadata, which takes no import."""
    for name, packages in _PACKAGES.items():
        with contextlib.suppress(OSError, subprocess.SubprocessError, IndexError):
            command = [interpreter(name), "-c", _PRINT_VERSION, *packages]
            done = subprocess.run(command, capture_output=True, text=True, timeout=30, check=True)
            version = done.stdout.split()[-1][:MAX_NAME_LENGTH]
            fingerprint.software.frameworks[name] = FrameworkSoftware(version=version)
