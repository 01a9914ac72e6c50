"""Sets up a clone's `.venv`. tools/install.py calls this once it has checked Python's version."""

import argparse
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from benchsuite_runner.install import builds
from benchsuite_runner.install.builds import Build
from benchsuite_runner.install.environment import Environment, InstallError, summary
from benchsuite_runner.install.host import Host, this_host


@dataclass(frozen=True)
class InstallPlan:
    """The CPU builds go into `.venv` where a GPU build does not exist or fails to install."""

    torch_gpu: Build | None
    torch_cpu: Build | None
    tensorflow_separate: Build | None
    tensorflow_cpu: Build


def plan_for(host: Host) -> InstallPlan:
    return InstallPlan(
        builds.torch_for_gpu(host),
        builds.torch_for_cpu(host),
        builds.tensorflow_separate(host),
        builds.tensorflow_for_cpu(host),
    )


def describe(plan: InstallPlan) -> str:
    def line(title: str, build: Build, folder: str) -> str:
        choices = ", or else ".join(map(summary, build.choices))
        return f"{title} for {build.name}, in {folder}: {choices}"

    torch, separate = plan.torch_gpu or plan.torch_cpu, plan.tensorflow_separate
    folder = ".venv/envs/tensorflow" if separate else ".venv"
    first = line("PyTorch", torch, ".venv") if torch else "PyTorch has no build for an Intel Mac"
    return first + "\n" + line("TensorFlow", separate or plan.tensorflow_cpu, folder)


def main(root: Path, has_environment: bool) -> int:
    options = _parser().parse_args()
    host = this_host()
    if reason := builds.refusal(host):
        raise SystemExit(f"{reason} Nothing was installed.")
    plan, environment = plan_for(host), Environment(root / ".venv")
    print(f"This machine: {host}", flush=True)
    if options.dry_run:
        print(describe(plan))
        return 0
    for_tests = options.dev or options.test
    try:
        if options.recreate and Path(sys.prefix).resolve() == environment.folder.resolve():
            raise InstallError("Run --recreate with a Python from outside .venv.")
        if options.recreate or not has_environment:
            environment.create()
        has_torch = install_torch(plan, environment)
        if not install_tensorflow(plan, environment, for_tests) and not has_torch:
            raise InstallError("Neither framework could be installed; see pip's errors above.")
        _install_benchsuite(root, environment, for_tests)
    except InstallError as error:
        raise SystemExit(str(error)) from None
    if options.test:
        return _test(root, environment)
    if options.run:
        program = str(environment.python.with_name("benchsuite"))
        return subprocess.call([program, "run", "--profile", "quick"])
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description="Set up .venv with the builds of PyTorch and TensorFlow that fit this machine.",
        allow_abbrev=False,
    )
    parser.add_argument("--dev", action="store_true", help="add what the tests and linters need")
    parser.add_argument("--recreate", action="store_true", help="recreate .venv with this Python")
    action = parser.add_mutually_exclusive_group()
    action.add_argument("--dry-run", action="store_true", help="only print the plan")
    action.add_argument("--run", action="store_true", help="then measure this machine")
    action.add_argument("--test", action="store_true", help="then run the tests")
    return parser


def install_torch(plan: InstallPlan, environment: Environment) -> bool:
    """Replaces a build that does not fit the GPU. Without a GPU, any build stays."""
    present = environment.torch_build()
    if plan.torch_gpu and present != plan.torch_gpu.name:
        instead = f", in place of the build for {present}" if present else ""
        print(f"Installing PyTorch for {plan.torch_gpu.name}{instead}", flush=True)
        if not environment.install(plan.torch_gpu, replaces_torch=present is not None):
            print(f"PyTorch for {plan.torch_gpu.name} could not be installed; going on without it.")
        present = environment.torch_build()
    if present:
        return True
    if plan.torch_cpu:
        print(f"Installing PyTorch for {plan.torch_cpu.name}", flush=True)
        if environment.install(plan.torch_cpu):
            return True
    print("No build of PyTorch could be installed here; runs will use TensorFlow alone.")
    return False


def install_tensorflow(plan: InstallPlan, environment: Environment, for_tests: bool) -> bool:
    """The tests import TensorFlow in `.venv` itself, so they get a CPU build there as well."""
    own, is_separate = Environment(environment.folder / "envs/tensorflow"), False
    if build := plan.tensorflow_separate:
        if not (is_separate := own.holds(build)):
            print(f"Installing TensorFlow for {build.name}, in its own environment", flush=True)
            is_separate = own.create_with(build)
        if not is_separate:
            print(f"TensorFlow for {build.name} could not be installed; going on without it.")
    if is_separate and not for_tests:
        return True
    if {"tensorflow", "tensorflow-cpu", "tensorflow-rocm"}.intersection(environment.packages()):
        return True
    print("Installing TensorFlow for CPU", flush=True)
    if environment.install(plan.tensorflow_cpu) or is_separate:
        return True
    print("TensorFlow could not be installed; runs will use PyTorch alone.")
    return False


def _install_benchsuite(root: Path, environment: Environment, for_tests: bool) -> None:
    """Stamp files let a second call, or `make`, skip this step and its downloads."""
    names = ["installed", "installed-dev"] if for_tests else ["installed"]
    stamps = [environment.folder / name for name in names]
    changed = (root / "pyproject.toml").stat().st_mtime
    if all(stamp.exists() and stamp.stat().st_mtime >= changed for stamp in stamps):
        return
    print("Installing benchsuite", flush=True)
    if not environment.pip("install", "--editable", f"{root}[dev]" if for_tests else str(root)):
        raise InstallError("pip could not install benchsuite; see its error above.")
    for stamp in stamps:
        stamp.touch()


def _test(root: Path, environment: Environment) -> int:
    pytest = [str(environment.python.with_name("pytest")), "--durations=10"]
    # Many tests wait for a process, so three keep two cores busy. Each gets one thread, since
    # threads that share a core wait for each other.
    together = ["--numprocesses=3", "--dist=worksteal"]
    variables = {**os.environ, "OMP_NUM_THREADS": "1"}
    return subprocess.call([*pytest, *together], cwd=root, env=variables)
