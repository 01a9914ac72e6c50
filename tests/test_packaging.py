"""The package as a user gets it: outside the checkout, and with no framework."""

import importlib.metadata
import json
import re
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from tests.support import serving
from tests.support.commands import ROOT

LAUNCH = ["run", "--workload", "mlp-mnist-train", "--framework", "torch", "--rounds", "1", "--json"]


def environment(folder):
    venv.create(folder)
    return folder / "bin" / "python"


def pip_install(python, *arguments):
    command = [sys.executable, "-m", "pip", "--python", python, "install", "--quiet", *arguments]
    subprocess.run(command, check=True, capture_output=True)


def link_distributions(python, names):
    """Make these installed distributions, what they require, and nothing else importable."""
    (site,) = python.parents[1].glob("lib/python*/site-packages")
    waiting, seen = list(names), set()
    while waiting:
        found = next(iter(importlib.metadata.distributions(name=waiting.pop())), None)
        if found is None or found.name in seen:
            continue
        seen.add(found.name)
        waiting += [re.match(r"[\w.-]+", r)[0] for r in found.requires or [] if "extra" not in r]
        for top in {file.parts[0] for file in found.files} - {"..", "__pycache__"}:
            if not (site / top).exists():
                (site / top).symlink_to(found.locate_file(top))


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """A repository with the working tree's files."""
    folder = tmp_path_factory.mktemp("clone")
    listed = ["git", "ls-files", "--cached", "--others", "--exclude-standard"]
    for name in subprocess.check_output(listed, cwd=ROOT, text=True).splitlines():
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for command in (["init", "-q"], ["add", "."], [*author, "commit", "-qm", "Test"]):
        subprocess.run(["git", *command], cwd=folder, check=True)
    return folder


@pytest.fixture(scope="module")
def torch_only(tmp_path_factory):
    python = environment(tmp_path_factory.mktemp("torch-only"))
    link_distributions(python, ["torch", "numpy", "pillow"])
    for absent in ("pydantic", "benchsuite_runner", "psutil"):
        tried = subprocess.run([python, "-I", "-c", f"import {absent}"], capture_output=True)
        assert f"No module named '{absent}'" in tried.stderr.decode()
    return python


def check_installation(python, torch_only, tmp_path, monkeypatch):
    program = python.with_name("benchsuite")
    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        return subprocess.run([program, *arguments], capture_output=True, text=True, check=False)

    without = call("run")
    assert without.returncode == 2 and "pip install torch" in without.stderr
    assert "4.65×" in call("compare", "n100", "14650hx").stdout

    monkeypatch.setenv("BENCHSUITE_TORCH_PYTHON", str(torch_only))
    ran = call(*LAUNCH, "--no-ingest", "--out", "run.json")
    assert json.loads(ran.stdout)["results"][0]["status"] == "ok", ran.stderr
    monkeypatch.delenv("BENCHSUITE_TORCH_PYTHON")
    assert "stored" in call("ingest", "run.json").stdout
    counted = call("sql", "SELECT count(*) FROM results WHERE label IS NULL AND rounds = 1")
    assert counted.stdout.split()[-1] == "1"

    with (
        serving.app(tmp_path / "served", program=[program]) as (url, _),
        serving.chromium() as browser,
    ):
        page = browser.new_page()
        page.goto(url)
        page.get_by_text("Intel N100").first.wait_for(timeout=60_000)


def built_wheel(clone, tmp_path):
    build = [sys.executable, "-m", "build", "--outdir", tmp_path / "dist", clone]
    subprocess.run(build, check=True, capture_output=True)
    return next((tmp_path / "dist").glob("*.whl"))


@pytest.mark.long
def test_the_wheel_works_with_only_its_declared_dependencies(
    clone, torch_only, tmp_path, monkeypatch
):
    python = environment(tmp_path / "venv")
    declared = importlib.metadata.requires("benchsuite")
    link_distributions(python, [re.match(r"[\w.-]+", r)[0] for r in declared if "extra" not in r])
    pip_install(python, "--no-deps", built_wheel(clone, tmp_path))
    check_installation(python, torch_only, tmp_path, monkeypatch)


@pytest.mark.long
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_a_clean_installation_works(source, clone, torch_only, tmp_path, monkeypatch):
    python = environment(tmp_path / "venv")
    pip_install(
        python, built_wheel(clone, tmp_path) if source == "wheel" else f"git+{Path(clone).as_uri()}"
    )
    check_installation(python, torch_only, tmp_path, monkeypatch)
