import numpy as np
import pytest

from benchmarks import predict_timm
from benchsuite_registry.analysis.predict.extrapolation import extrapolate, least_squares
from benchsuite_registry.analysis.predict.prediction import TargetMachine, fits
from benchsuite_registry.analysis.results.records import timings_of
from tests.support.bundles import bundle, case, parsed
from tests.support.commands import SHARED, needs_shared


def test_least_squares_recovers_costs_and_never_makes_one_negative():
    rows = np.random.default_rng(0).uniform(1, 9, (12, 3))
    assert least_squares(rows, rows @ [2, 0, 5] + 1, np.array([[1, 7, 1]])) == pytest.approx(
        [8], 1e-4
    )
    falling = least_squares(rows, 20 - rows[:, 0], np.array([[0, 1, 1], [99, 1, 1]]))
    assert falling[1] >= falling[0]


@pytest.mark.parametrize("known", [8, 11])
def test_the_interval_covers_90_percent_of_true_values(known):
    rng, held = np.random.default_rng(known), []
    for _ in range(150):
        sizes = np.exp(rng.normal(0, 1.5, (known + 20, 3)))
        here, there = (
            (sizes @ rng.uniform(0.1, 1, 3) + 0.1) * np.exp(rng.normal(0, 0.15, len(sizes)))
            for _ in "ab"
        )
        rows = np.column_stack([here, sizes])
        guess = extrapolate(rows[:known], there[:known], rows[known:])
        held.append(np.mean((guess.low <= there[known:]) & (there[known:] <= guess.high)))
    assert 0.85 <= np.mean(held) <= 0.95


@needs_shared
def test_it_beats_least_squares_on_published_timings():
    old, new = (
        predict_timm.read(next((SHARED / "timm-results").glob(f"*{n}.csv"))) for n in (3090, 5090)
    )
    error, on_sizes, _, coverage = predict_timm.judge(new, old, 40)
    assert error < on_sizes / 2 and 0.85 <= coverage <= 0.95


def test_a_model_fits_or_does_not_or_it_is_too_close_to_say():
    on_gpu, on_cpu = timings_of(parsed(bundle(case(device="cuda", gpu_model="Card"), case())))
    host = TargetMachine("x", None, {"Card": 8192})
    assert [fits(gib * 2**30, host, on_gpu) for gib in (1, 6, 9)] == [True, None, False]
    assert fits(1, host, on_cpu) is None
