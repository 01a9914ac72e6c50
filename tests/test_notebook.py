import json
import os
import shutil
import subprocess
import sys
from unittest import mock

import pytest

from benchsuite_runner.manager.discovery import Frameworks, Installed
from benchsuite_runner.manager.local_machine import LocalMachine
from benchsuite_runner.manager.plan import plan_cases
from benchsuite_runner.options import RunOptions
from benchsuite_runner.protocol import Accelerator
from benchsuite_runner.schema.fingerprint import Fingerprint, FrameworkSoftware
from benchsuite_runner.schema.reading import read_bundle_file
from tests.support.commands import ROOT

OLDEST = ("torch==2.4.0", "tensorflow==2.16.1", "ipython")


def cells(source, folder):
    notebook = json.loads((ROOT / "docs/kaggle-and-colab.ipynb").read_text())
    code = ["".join(cell["source"]) for cell in notebook["cells"] if cell["cell_type"] == "code"]
    light = '"--workload", "mlp-mnist-train,dqn-cartpole,input-pipeline", "--rounds", "1"'
    return [
        cell.replace('SOURCE = ""', f"SOURCE = {str(source)!r}")
        .replace("/tmp/benchsuite", str(folder))
        .replace('"--profile", "standard"', light)
        for cell in code
    ]


def run_cells(python, code, tmp_path):
    command = [python, "-c", "\n".join(code)]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert "Warm step" in done.stdout and "benchsuite-bundle.json" in done.stdout, done
    assert "[1/6]" in done.stdout and "\x1b" not in done.stdout
    bundle = read_bundle_file(tmp_path / "benchsuite-bundle.json").bundle
    assert [case.reason or case.status for case in bundle.cases] == ["ok"] * 6
    return bundle.fingerprint.software.frameworks


@pytest.mark.long
def test_the_notebook_runs_on_the_oldest_python_and_frameworks(tmp_path):
    oldest = os.environ.get("BENCHSUITE_TEST_PYTHON310") or shutil.which("python3.10")
    if not oldest or subprocess.run([oldest, "-V"], capture_output=True, check=False).returncode:
        pytest.skip("there is no python3.10 on PATH or in BENCHSUITE_TEST_PYTHON310")
    subprocess.run([oldest, "-m", "venv", tmp_path / "venv"], check=True)
    python = tmp_path / "venv/bin/python"
    install = [
        sys.executable,
        "-m",
        "pip",
        "--python",
        python,
        "install",
        "--quiet",
        "--no-compile",
    ]
    subprocess.run([*install, *OLDEST, "pillow"], check=True)
    try:
        found = run_cells(python, cells(ROOT, tmp_path / "own"), tmp_path)
    finally:
        shutil.rmtree(tmp_path / "venv")
    versions = {
        name: (software.version.split("+")[0], software.python[:4])
        for name, software in found.items()
    }
    assert versions == {"torch": ("2.4.0", "3.10"), "tensorflow": ("2.16.1", "3.10")}


def test_the_notebook_has_two_cells_of_valid_python(tmp_path):
    code = cells(ROOT, tmp_path)
    assert len([compile(cell, "cell", "exec") for cell in code]) == 2
    assert str(ROOT) in code[0] and "dqn-cartpole" in code[1]


def commands_shown(monkeypatch, tmp_path, gpus, has_kernels):
    """What the cells would start on a machine with these cards."""

    def run(command, **_):
        listing = "GPU 0: Tesla (UUID: GPU-0)\n" * gpus
        return subprocess.CompletedProcess(command, 0 if has_kernels else 1, listing)

    started = mock.MagicMock()
    with monkeypatch.context() as patch:
        patch.setattr(subprocess, "run", run)
        patch.setattr(subprocess, "Popen", started)
        patch.setattr(shutil, "which", lambda name: name)
        patch.setitem(sys.modules, "IPython.display", mock.Mock())
        exec("\n".join(cells(ROOT, tmp_path)), {})
    return [call.args[0] for call in started.call_args_list]


def test_a_card_without_kernels_gets_another_torch_first(monkeypatch, tmp_path):
    install, run = commands_shown(monkeypatch, tmp_path, gpus=1, has_kernels=False)
    assert install[1:] == ["-m", "benchsuite_runner.install", "torch"] and "run" in run


def test_two_cards_get_a_run_whose_cases_use_both(monkeypatch, tmp_path):
    _, second = commands_shown(monkeypatch, tmp_path, gpus=2, has_kernels=True)
    options = ("workload", "variant", "device")
    request = RunOptions(**{f"{o}s": [second[second.index(f"--{o}") + 1]] for o in options})
    cards = [Accelerator("cuda", index, ["fp32"], "Tesla T4", 15360) for index in (0, 1)]
    found = Installed(FrameworkSoftware(), cards)
    machine = LocalMachine(Fingerprint(), Frameworks({"torch": found, "tensorflow": found}))
    cases = plan_cases(request, machine)
    assert not any(case.obstacle for case in cases)
    assert {(case.framework, case.key.variant) for case in cases if case.key.device_count == 2} == {
        ("torch", "data-parallel"),
        ("torch", "distributed"),
        ("tensorflow", "distributed"),
    }
