"""What can be checked of the images without an engine."""

import os
import re
import shutil
import socket
import subprocess
import sys

import pytest

from benchsuite.flows.images import context_files
from benchsuite_runner import __version__
from benchsuite_runner.containers.engine import engine
from benchsuite_runner.errors import InputError
from images.stub_driver import build_driver
from tests.support.commands import ROOT, as_json, refusal

DOCKERFILE = (ROOT / "images/Dockerfile").read_text()


def test_the_dockerfile_has_the_sources_version_and_copies_only_what_a_build_is_given():
    assert f"ARG VERSION={__version__}\n" in DOCKERFILE
    names = context_files()
    for line in re.findall(r"^COPY (?!--from)(.*) \S+$", DOCKERFILE, re.MULTILINE):
        for source in line.split():
            assert any(name.startswith(source.split("*")[0]) for name in names), source


def test_every_pin_is_exact_and_names_no_address():
    lines = [
        line for file in (ROOT / "images/pins").iterdir() for line in file.read_text().splitlines()
    ]
    assert len(lines) > 100
    assert [
        x for x in lines if not re.fullmatch(r"#.*|[\w-]+==[\w.]+(; .*)?", x) or "//" in x
    ] == []


def test_the_pins_have_every_dependency():
    project = (ROOT / "pyproject.toml").read_text()
    needed = re.findall(
        r'"([\w-]+)', re.search(r"^dependencies = \[(.*?)^\]", project, re.M | re.S)[1]
    )
    pinned = re.findall(r"^[\w-]+", (ROOT / "images/pins/benchsuite.txt").read_text(), re.M)
    assert "duckdb" in needed and set(needed) <= set(pinned)


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="this is not a clone")
def test_a_windows_checkout_keeps_lf_line_endings(tmp_path):
    checkout = ["git", "-c", "core.autocrlf=true", "checkout-index", "--all"]
    subprocess.run([*checkout, f"--prefix={tmp_path}/"], cwd=ROOT, check=True)
    files = [file for file in tmp_path.rglob("*") if file.is_file()]
    assert tmp_path / "images/install-torch.sh" in files
    texts = [file for file in files if b"\0" not in file.read_bytes()]
    assert [file for file in texts if b"\r\n" in file.read_bytes()] == []


def test_a_mounted_folder_is_written_so_that_powershell_reads_it_too():
    files = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("benchsuite/**/*.py")]
    assert [file for file in files if "$PWD:" in file.read_text(encoding="utf-8")] == []


@pytest.mark.skipif(
    sys.platform != "linux" or not shutil.which("cc"), reason="needs Linux and a C compiler"
)
def test_the_stub_driver_is_one_t4_to_nvml_and_to_cuda(tmp_path):
    environment = build_driver(tmp_path)
    (gpu,) = as_json("fingerprint", process=True, env=environment)["gpus"]
    assert (gpu["model"], gpu["compute_capability"]) == ("Tesla T4", "7.5")
    script = (
        "from benchsuite_runner.fingerprint.nvml import Nvml\n"
        "from benchsuite_runner.worker.cuda_driver import device_uuids\n"
        "with Nvml() as nvml: print([nvml.find(uuid) is not None for uuid in device_uuids()])"
    )
    found = subprocess.check_output([sys.executable, "-c", script], env=os.environ | environment)
    assert found.strip() == b"[True]"


def test_no_engine_gets_its_remedy(tmp_path):
    absent = {"DOCKER_HOST": f"unix://{tmp_path}/none.sock"}
    assert "start Docker" in refusal("run", "--image", "cpu", env=absent)
    assert "start Docker" in refusal("image", "build", "cpu", env=absent)
    assert "choose from cpu, cuda" in refusal("image", "build", "gpu", env=absent)


def test_no_permission_gets_its_remedy(tmp_path, monkeypatch):
    def denied(*_):
        raise PermissionError(13, "Permission denied")

    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/none.sock")
    monkeypatch.setattr(socket.socket, "connect", denied)
    with pytest.raises(InputError, match="usermod -aG docker"), engine():
        pass


@pytest.mark.skipif(not shutil.which("actionlint"), reason="there is no actionlint on PATH")
def test_the_workflow_passes_actionlint():
    done = subprocess.run(["actionlint"], cwd=ROOT, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout
