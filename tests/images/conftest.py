import functools
import os
import shlex
import subprocess

import pytest

from benchsuite_runner.containers.engine import engine
from benchsuite_runner.errors import InputError
from tests.support.commands import ROOT, as_json


@pytest.fixture(scope="session")
def docker_engine():
    try:
        with engine() as client:
            yield client
    except InputError as error:
        pytest.skip(f"the image tests need a Docker engine: {error}")


@pytest.fixture(scope="session")
def image(docker_engine):
    """Builds a flavour once. BENCHSUITE_TEST_BUILD_CUDA and the like add options to its build."""

    @functools.cache
    def build(flavour):
        options = shlex.split(os.environ.get(f"BENCHSUITE_TEST_BUILD_{flavour.upper()}", ""))
        return as_json("image", "build", flavour, "--network", "host", *options)["tags"][1]

    return build


@pytest.fixture
def docker_run():
    def run(*arguments, status=0):
        command = ["docker", "run", "--rm", "--network", "none", *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        assert done.returncode == status and "Traceback" not in done.stderr, done.stderr
        return done

    return run


@pytest.fixture
def faulty_release(tmp_path):
    """The runner of a release whose TensorFlow worker lists no GPU, to show that a check fails."""
    command = ["git", "archive", "56dfc06:runner", "benchsuite_runner"]
    archive = subprocess.run(command, cwd=ROOT, capture_output=True, check=False)
    if archive.returncode:
        pytest.skip("this clone lacks commit 56dfc06")
    folder = tmp_path / "faulty-release"
    folder.mkdir()
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return folder
