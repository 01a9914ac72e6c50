import math
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchsuite_runner.stats.estimate import estimate
from benchsuite_runner.stats.ratio import ratio
from benchsuite_runner.stats.stopping import disturbed, estimate_rounds, needs_round
from benchsuite_runner.stats.t_distribution import t_factor

TRIALS = 4000
figures = st.lists(st.floats(1e-6, 1e3), min_size=2, max_size=12)


def simulated_case(rng, noise, rounds, slow_share=0.0, truth=1.0):
    """The figures that the runner's own rule for repeating rounds would collect."""
    seconds = []
    while needs_round(seconds, rounds, rounds):
        slowdown = 5 if rng.random() < slow_share else 1
        seconds.append(truth * slowdown * math.exp(rng.gauss(0, noise)))
    return seconds


@pytest.mark.parametrize(
    ("degrees", "tabled"),
    [(1, 12.706), (2, 4.303), (4, 2.776), (9, 2.262), (29, 2.045), (30, 2.042), (120, 1.980)],
)
def test_the_t_quantile_agrees_with_the_tables(degrees, tabled):
    assert t_factor(degrees) == pytest.approx(tabled, abs=6e-4)


@pytest.mark.parametrize("rounds", [3, 5])
@pytest.mark.parametrize("slow_share", [0, 1 / 12])
@pytest.mark.parametrize("noise", [0.02, 0.25])
def test_the_interval_covers_the_truth_95_times_in_100(noise, slow_share, rounds):
    rng = random.Random(1)
    intervals = [
        estimate_rounds(simulated_case(rng, noise, rounds, slow_share)).interval
        for _ in range(TRIALS)
    ]
    coverage = sum(low <= 1 <= high for low, high in intervals) / TRIALS
    print(f"coverage {coverage:.3f}")
    assert 0.93 <= coverage <= 0.97


def test_a_slow_round_is_left_out_and_repeated_at_most_twice():
    assert disturbed([1, 1.1, 2.3, 0.9, 1]) == [False, False, True, False, False]
    assert estimate_rounds([1, 1, 9, 1, 1]).value == pytest.approx(1)
    assert needs_round([1, 1, 9, 1, 1], 5, 5)
    assert not needs_round([1, 1, 9, 1, 1, 1], 5, 5)
    assert not needs_round([1, 1, 9, 1, 1, 9, 9], 5, 5)


def test_the_full_profile_goes_on_until_the_interval_is_tight_or_the_cap():
    assert not needs_round([1, 1.01, 0.99, 1, 1], 5, 10)
    assert needs_round([1, 1.3, 0.8, 1, 1], 5, 10)
    assert not needs_round([1, 1.3, 0.8, 1, 1] * 2, 5, 10)


@pytest.mark.parametrize(
    ("factor", "wobble", "verdict"),
    [
        (0.5, 0.01, "faster"),
        (1.2, 0.01, "slower"),
        (1.03, 0.001, "equivalent"),
        (1.03, 0.05, "inconclusive"),
        (1.2, 0.3, "inconclusive"),
    ],
)
def test_a_verdict_needs_both_significance_and_size(factor, wobble, verdict):
    a = [1 + wobble * step for step in (-1, -0.5, 0, 0.5, 1)]
    result = ratio(estimate(a), estimate([factor * seconds for seconds in a]))
    assert (result.verdict, result.speedup) == (verdict, pytest.approx(1 / factor))
    assert (result.needed is not None) == (verdict == "inconclusive")


def test_the_welch_interval_matches_a_worked_example():
    # Logarithms with means 2 and 4 and variance 1: error sqrt(2/3), with 4 degrees of freedom.
    result = ratio(*(estimate([math.exp(n + shift) for n in (1, 2, 3)]) for shift in (0, 2)))
    assert math.log(result.high) == pytest.approx(-2 + 2.7764 * math.sqrt(2 / 3), abs=1e-3)


def test_one_round_gives_no_interval_and_no_verdict():
    result = ratio(estimate([1]), estimate([10, 10.1]))
    assert (result.low, result.verdict) == (None, "inconclusive")


@given(figures, figures)
def test_swapping_the_sides_inverts_the_ratio(a, b):
    there, back = ratio(estimate(a), estimate(b)), ratio(estimate(b), estimate(a))
    assert there.low * back.high == pytest.approx(1)
    opposite = {"faster": "slower", "slower": "faster"}
    assert back.verdict == opposite.get(there.verdict, there.verdict)
