"""The sweep of batch sizes, on scripted timings."""

import contextlib
from types import SimpleNamespace

import pytest

from benchsuite_runner.worker.profiling import model


@pytest.mark.parametrize(
    ("timings", "expected"),
    [
        ({1: [45], 32: [47], 128: [46]}, {1: 45, 32: 47, 128: 46}),
        ({1: [45], 32: [94, 50], 128: [61]}, {1: 45, 32: 50, 128: 61}),
        ({1: [90, 45], 32: [50], 128: [61]}, {1: 45, 32: 50, 128: 61}),
        ({1: [45], 32: [94, 99], 128: [61]}, {1: 45, 32: 94, 128: 61}),
        ({1: [45], 32: [94, MemoryError], 128: [61]}, {1: 45, 32: 94, 128: 61}),
    ],
    ids=["flat", "its own size disturbed", "another disturbed", "really slower", "no second try"],
)
def test_a_batch_that_took_longer_than_a_larger_one_is_timed_again(monkeypatch, timings, expected):
    left = {size: list(each) for size, each in timings.items()}
    subject = SimpleNamespace(
        batch_size=32,
        facts=lambda: {"has_loader": False, "batch_bytes": 1},
        stepping=lambda _: contextlib.nullcontext(lambda: None),
        count=list,
    )
    backend = SimpleNamespace(prepare=lambda _: None, wait=lambda: None, subject=lambda _: subject)

    def trial(_backend, _subject, changes):
        if (took := left[changes.get("batch_size", 32)].pop(0)) is MemoryError:
            raise MemoryError
        return 1.0, took / 1e6

    monkeypatch.setattr(study, "_trial", trial)
    job = {"study": "survey", "case": {"workload": {}}, "device": "cpu", "batch_sizes": [1, 128]}
    events = {}
    model.study(backend, job, lambda event, **fields: events.update({event: fields}))
    assert events["result"]["sweep"] == [(size, took / 1e6) for size, took in expected.items()]
    assert events["result"]["step_seconds"] == expected[32] / 1e6
    assert not any(left.values())
