import json
import os
import shutil
import subprocess
import sys

import pytest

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
