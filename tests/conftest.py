import os

import pytest
from hypothesis import HealthCheck, settings

from benchsuite_registry.store.registry import Store

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=100,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

_KEPT = ("BENCHSUITE_BASE_IMAGE", "BENCHSUITE_TORCH_INDEX", "BENCHSUITE_TEST_")


@pytest.fixture(scope="session", autouse=True)
def _no_settings_of_the_user(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith("BENCHSUITE_") and not name.startswith(_KEPT):
                patch.delenv(name)
        patch.setenv("BENCHSUITE_DATA_DIR", str(tmp_path_factory.mktemp("data")))
        yield


@pytest.fixture(autouse=True)
def data_dir(tmp_path, monkeypatch):
    monkeypatch.setenv("BENCHSUITE_DATA_DIR", str(tmp_path / "data"))
    return tmp_path / "data"


@pytest.fixture
def store(tmp_path):
    """A registry without the reference data."""
    return Store(tmp_path / "bare", reference=None)


@pytest.fixture(scope="session")
def reference(tmp_path_factory):
    """A fresh registry, which tests must only read."""
    return Store(tmp_path_factory.mktemp("reference"))
