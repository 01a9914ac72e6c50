"""The sweep of batch sizes, on scripted timings."""

import pytest

from benchsuite_runner.protocol import ModelProfile
from benchsuite_runner.worker.profiling.model import sweep_batch_sizes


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
def test_a_batch_that_took_longer_than_a_larger_one_is_timed_again(timings, expected):
    left = {size: list(each) for size, each in timings.items()}

    def timed(size):
        if size not in left:
            raise ValueError("the model cannot take this batch size")
        if (took := left[size].pop(0)) is MemoryError:
            raise MemoryError
        return took / 1e6

    found = sweep_batch_sizes(ModelProfile(batch_size=32, batch_bytes=1), timed(32), timed)
    assert found == {size: took / 1e6 for size, took in expected.items()}
    assert not any(left.values())
