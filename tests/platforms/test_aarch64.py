"""What is particular to aarch64 under qemu."""

import pytest

pytestmark = pytest.mark.platforms


def test_the_fingerprint_says_that_it_is_emulated(aarch64):
    found = aarch64.as_json("fingerprint")
    if found["cpu"]["vendor"] not in ("GenuineIntel", "AuthenticAMD"):
        pytest.skip("this qemu hides the host's processor")
    assert found["platform"]["emulated"] is True
