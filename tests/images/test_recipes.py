"""What can be checked of the images without an engine."""

import re
import shutil
import socket
import subprocess

import pytest

from benchsuite.flows.images import context_files
from benchsuite_runner import __version__
from benchsuite_runner.containers.engine import engine
from benchsuite_runner.schema.errors import InputError
from tests.support.commands import ROOT, refusal

DOCKERFILE = (ROOT / "images/Dockerfile").read_text()


def test_the_dockerfile_has_the_sources_version_and_copies_only_what_a_build_is_given():
    assert f"ARG VERSION={__version__}\n" in DOCKERFILE
    names = context_files()
    for line in re.findall(r"^COPY (.*) \S+$", DOCKERFILE, re.MULTILINE):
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
