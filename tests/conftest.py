import compileall
import gc
import os
import shutil
import sys

import pytest
from hypothesis import HealthCheck, settings

from benchsuite_registry.store.store import Store
from benchsuite_runner.telemetry import sampler

# The frameworks hold millions of objects, which the usual threshold would scan again and again.
gc.set_threshold(100_000)

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=50,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

_KEPT = ("BENCHSUITE_BASE_IMAGE", "BENCHSUITE_TORCH_INDEX", "BENCHSUITE_TEST_")

# Tests that cannot work on some systems, by the start of their id: those systems, and why.
_SKIPPED = {
    "tests/cli/test_run.py::test_a_worker_that_is_killed": (("darwin",), "needs RLIMIT_AS"),
    "tests/images/test_cpu_image.py": (("win32",), "needs POSIX users and signals"),
    "tests/runner/fingerprint/test_linux.py": (("win32",), "needs Linux's file names and links"),
    "tests/runner/manager/test_discovery.py": (("win32",), "needs a script as an interpreter"),
    "tests/registry/test_durability.py::test_a_full_disk": (("win32",), "needs mount"),
    "tests/test_packaging.py": (("win32",), "needs symbolic links"),
}
# This file names SIGKILL as it is imported.
collect_ignore = ["cli/test_run.py"] if sys.platform == "win32" else []


def pytest_sessionstart(session):
    """Under PYTHONDONTWRITEBYTECODE, each of some hundred processes would compile the source."""
    if not hasattr(session.config, "workerinput"):
        for package in ("benchsuite", "registry", "runner"):
            compileall.compile_dir(session.config.rootpath / package, quiet=2)


def pytest_collection_modifyitems(items):
    for item in items:
        for start, (systems, reason) in _SKIPPED.items():
            if sys.platform in systems and item.nodeid.startswith(start):
                item.add_marker(pytest.mark.skip(reason=reason))


@pytest.fixture(scope="session", autouse=True)
def _no_patched_workers_on_windows():
    def skip(*_):
        pytest.skip("needs a script as an interpreter")

    with pytest.MonkeyPatch.context() as patch:
        if sys.platform == "win32":
            patch.setattr("tests.support.interpreters.patched_workers", skip)
        yield


@pytest.fixture(scope="session", autouse=True)
def _no_settings_of_the_user(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith("BENCHSUITE_") and not name.startswith(_KEPT):
                patch.delenv(name)
        patch.delenv("COLUMNS", raising=False)
        patch.setenv("BENCHSUITE_DATA_DIR", str(tmp_path_factory.mktemp("data")))
        yield


@pytest.fixture(autouse=True)
def data_dir(tmp_path, monkeypatch):
    monkeypatch.setenv("BENCHSUITE_DATA_DIR", str(tmp_path / "data"))
    return tmp_path / "data"


@pytest.fixture(autouse=True)
def _no_first_look_at_the_load(monkeypatch):
    """It waits, and would see the other tests. A command in a process of its own still looks."""
    monkeypatch.setattr("benchsuite.flows.run.other_load", lambda: 0.0)


@pytest.fixture
def idle_machine(monkeypatch):
    """A run in this process does not count the other tests as load."""

    def summarise(*stretches, real=sampler.summarise):
        return real(*stretches).model_copy(update={"other_load": 0.0, "steal": 0.0})

    monkeypatch.setattr(sampler, "summarise", summarise)


@pytest.fixture
def two_pairs(monkeypatch):
    """`ab` in this process ends after them, however slow the machine is."""
    monkeypatch.setattr("benchsuite_runner.manager.ab.MOST_PAIRS", 2)


@pytest.fixture
def store(tmp_path):
    """A registry without the reference data."""
    return Store(tmp_path / "bare", reference=None)


@pytest.fixture(scope="session")
def reference(tmp_path_factory):
    """A fresh registry, which tests must only read."""
    return Store(tmp_path_factory.mktemp("reference"))


@pytest.fixture
def built_registry(reference, data_dir):
    """The default registry begins as a copy of a fresh one, which is quicker than building it."""
    reference.reader()
    shutil.copytree(reference.folder.path, data_dir / "registry")
