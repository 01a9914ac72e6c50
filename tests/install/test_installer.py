import os
import shutil
import subprocess
import sys
import zipfile

import pytest

from benchsuite_runner.install import builds, clone
from benchsuite_runner.install.builds import Build
from benchsuite_runner.install.environment import Environment
from benchsuite_runner.install.host import Host
from tests.install.machines import MACHINES, PYTHONS, host
from tests.support.commands import ROOT
from tools import install


@pytest.mark.parametrize("name", MACHINES)
def test_each_machine_gets_its_builds(name):
    plan = clone.plan_for(host(name))
    chosen = [build and build.name for build in (plan.torch_gpu, plan.tensorflow_separate)]
    assert chosen == list(MACHINES[name][3:])
    assert (plan.torch_cpu is None) == (name == "Intel Mac")


def test_windows_never_takes_a_gpu_build_from_pypi():
    for name in ("windows GTX 1060", "windows RTX 3050", "windows Arc"):
        assert all("--index-url" in choice for choice in builds.torch_for_gpu(host(name)).choices)


@pytest.mark.parametrize(
    ("machine", "reason"),
    [
        (Host("macos", "x86_64", (3, 12), rosetta=True), "Rosetta"),
        (Host("macos", "x86_64", (3, 13)), "3.10 to 3.12"),
        (Host("windows", "aarch64", (3, 12)), "64-bit x86"),
        (Host("linux", "32-bit", (3, 12)), "32-bit"),
    ],
)
def test_a_python_without_frameworks_is_refused(machine, reason):
    assert reason in builds.refusal(machine)


@pytest.fixture
def script(tmp_path):
    """The installer, in a clone that has no .venv."""
    for name in ("tools", "runner", "images"):
        shutil.copytree(ROOT / name, tmp_path / name, ignore=shutil.ignore_patterns("__pycache__"))
    return tmp_path / "tools/install.py"


def check_refused(command, version, script):
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1 and f"Python 3.10 to 3.14, and this is {version}." in done.stderr
    assert not (script.parents[1] / ".venv").exists()


def test_a_python_that_is_too_new_is_refused_before_anything_is_made(script):
    assert (PYTHONS[0], PYTHONS[-1]) == (install.OLDEST_PYTHON, install.NEWEST_PYTHON)
    start = (
        "import pathlib, pkgutil, runpy, subprocess, sys; sys.version_info = (3, 15, 0); "
        "runpy.run_path(sys.argv.pop(), run_name='__main__')"
    )
    check_refused([sys.executable, "-c", start, script], "3.15", script)


def test_python_3_9_is_refused_before_anything_is_made(script):
    old = os.environ.get("BENCHSUITE_TEST_PYTHON39") or shutil.which("python3.9")
    if not old or subprocess.run([old, "-V"], capture_output=True).returncode:
        pytest.skip("there is no python3.9 on PATH or in BENCHSUITE_TEST_PYTHON39")
    check_refused([old, script], "3.9", script)


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
def test_a_dry_run_prints_the_plan_with_only_the_standard_library(script, tmp_path):
    program = tmp_path / "nvidia-smi"
    program.write_text("#!/bin/sh\necho 'NVIDIA GH200, 580.95.05, 9.0'\n")
    program.chmod(0o755)
    variables = {**os.environ, "PATH": f"{tmp_path}:{os.environ['PATH']}"}
    command = [sys.executable, "-S", script, "--dry-run"]
    printed = subprocess.check_output(command, env=variables, text=True)
    assert "GH200 with driver 580" in printed and "PyTorch for CUDA 13.0, in .venv" in printed
    assert not (tmp_path / ".venv").exists()


def wheel(folder, name, version, files=(), requires=None):
    """A package with nothing in it but what the installer reads."""
    stem = f"{name.replace('-', '_')}-{version}"
    metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
    files = dict(files) | {
        f"{stem}.dist-info/METADATA": metadata
        + (f"Requires-Dist: {requires}\n" if requires else ""),
        f"{stem}.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{stem}.dist-info/RECORD": "",
    }
    files[f"{stem}.dist-info/RECORD"] = "".join(f"{file},,\n" for file in files)
    with zipfile.ZipFile(folder / f"{stem}-py3-none-any.whl", "w") as archive:
        for file, text in files.items():
            archive.writestr(file, text)


@pytest.fixture
def environment(tmp_path, monkeypatch):
    """A real environment, whose pip sees only small stand-ins for the frameworks."""
    for version, cuda in (("2.13.0+cpu", None), ("2.7.1", "12.6"), ("2.13.0", "13.0")):
        built = f"__version__ = {version!r}\ncuda = {cuda!r}\nhip = None\n"
        files = {"torch/__init__.py": "", "torch/version.py": built}
        wheel(tmp_path, "torch", version, files, cuda and f"nvidia-cudnn-cu{cuda[:2]}")
    for name in ("nvidia-cudnn-cu12", "nvidia-cudnn-cu13", "nvidia-ml-py", "numpy", "pillow"):
        wheel(tmp_path, name, "1")
    wheel(tmp_path, "tensorflow", "2.21.0", requires="nvidia-cudnn-cu12")
    wheel(tmp_path, "tensorflow-cpu", "2.22.1")
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    made = Environment(tmp_path / ".venv")
    made.create()
    return made


@pytest.mark.long
def test_a_wrong_torch_is_replaced_with_its_libraries_once_the_right_one_is_found(environment):
    assert environment.pip("install", "nvidia-ml-py")
    steps = [
        ("linux", "CPU", []),
        ("Radeon", "CPU", []),
        ("RTX 5090", "CUDA 13.0", ["nvidia-cudnn-cu13"]),
        ("P100", "CUDA 12.6", ["nvidia-cudnn-cu12"]),
        ("linux", "CUDA 12.6", ["nvidia-cudnn-cu12"]),
    ]
    for name, build, libraries in steps:
        assert clone.install_torch(clone.plan_for(host(name)), environment)
        assert environment.torch_build() == build
        found = sorted(name for name in environment.packages() if name.startswith("nvidia"))
        assert found == [*libraries, "nvidia-ml-py"]


@pytest.mark.long
def test_tensorflow_with_cuda_stays_apart_and_a_failure_leaves_no_environment(environment, capsys):
    def plan(requirement):
        for_cpu = builds.tensorflow_for_cpu(host("linux"))
        return clone.InstallPlan(None, None, Build("CUDA", [[requirement]]), for_cpu)

    own = Environment(environment.folder / "envs/tensorflow")
    assert clone.install_tensorflow(plan("tensorflow"), environment, for_tests=False)
    assert {"tensorflow", "nvidia-cudnn-cu12", "pillow"} <= set(own.packages())
    assert set(environment.packages()) <= {"pip", "setuptools"}
    capsys.readouterr()
    assert clone.install_tensorflow(plan("tensorflow"), environment, for_tests=True)
    assert "CUDA" not in capsys.readouterr().out and "tensorflow-cpu" in environment.packages()
    assert clone.install_tensorflow(plan("tensorflow==0"), environment, for_tests=False)
    assert "could not be installed" in capsys.readouterr().out and not own.folder.exists()
