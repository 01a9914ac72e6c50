import platform
import sys

import pytest

from tests.platforms import installing, qemu, wine

# With a space, a letter that code page 1252 has, and letters that it lacks.
HOME = "Büro 研究室"


@pytest.fixture(scope="session")
def wheel(tmp_path_factory):
    if (sys.platform, platform.machine()) != ("linux", "x86_64"):
        pytest.fail("these tests need an x86-64 Linux host", pytrace=False)
    return installing.build_wheel(tmp_path_factory.mktemp("wheel"))


@pytest.fixture(scope="session")
def windows(wheel, tmp_path_factory):
    with wine.windows(wheel, tmp_path_factory.mktemp(HOME)) as system:
        yield system


@pytest.fixture(scope="session")
def aarch64(wheel, tmp_path_factory):
    return qemu.aarch64(wheel, tmp_path_factory.mktemp(HOME))


@pytest.fixture(scope="session", params=["windows", "aarch64"])
def system(request):
    """Its registry is shared between the tests, as building one takes long under emulation."""
    return request.getfixturevalue(request.param)
