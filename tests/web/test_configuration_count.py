"""The time limit on counting a visitor's `config.json`."""

import os

import pytest

from benchsuite.web import configuration_count
from benchsuite_runner.errors import InputError
from benchsuite_runner.manager import counting
from benchsuite_runner.options import RunOptions
from tests.support.files import write


def count(alternatives=0):
    options = RunOptions(model="config.json")
    others = [(options, ["cuda"])] * alternatives
    return configuration_count.count_configuration(
        b'{"model_type": "a"}', options, ["cuda"], others
    )


@pytest.mark.parametrize("alternatives", [0, 1, 4])
def test_a_count_that_hangs_is_stopped_at_the_limit(tmp_path, monkeypatch, alternatives):
    def result_of(worker, kind, name, timeout_after, real=counting.result_of):
        allowed.append(timeout_after(None))
        return real(worker, kind, name, lambda _: 0.5)

    allowed = []
    write(tmp_path / "torch.py", "import time; time.sleep(600)")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setattr(counting, "result_of", result_of)
    with pytest.raises(InputError, match=r"^counting it took over 120 s; `benchsuite predict`"):
        count(alternatives)
    assert allowed == [120]
    assert not configuration_count._ONE_WORKER.locked()


def test_a_visitor_waits_for_another_no_longer_than_the_limit(monkeypatch):
    monkeypatch.setattr(configuration_count, "COUNT_SECONDS", 0.01)
    with configuration_count._ONE_WORKER, pytest.raises(InputError, match="busy counting"):
        count()
