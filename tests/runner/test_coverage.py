"""Seeded simulations of a machine that drifts, and whose processes can be lucky."""

import math
import random
import statistics

import pytest

from benchsuite_runner.stats.estimate import estimate, pooled_runs
from benchsuite_runner.stats.gate import gate
from benchsuite_runner.stats.ratio import Ratio, ratio
from benchsuite_runner.stats.sequential import is_settled, ratio_of_pairs

TRIALS = 2000


def luck(rng, scale):
    """One process in ten is faster for its whole life."""
    return rng.gauss(0, scale) - (3 * scale if rng.random() < 0.1 else 0)


def simulated_ab(rng, change, noise, gate_percent=None, most_pairs=17):
    gains, drift = [], 0.0
    while len(gains) < most_pairs and not (gains and is_settled(gains, gate_percent)):
        sides, differences = [luck(rng, noise), luck(rng, noise) + math.log1p(change)], []
        for _ in range(5):
            took = {}
            for side in rng.sample((0, 1), 2):
                drift = 0.98 * drift + rng.gauss(0, 0.03)
                took[side] = sides[side] + drift
            differences.append(took[0] - took[1])
        gains.append(math.exp(statistics.median(differences)))
    return ratio_of_pairs(gains, gate_percent)


@pytest.mark.parametrize(
    ("change", "noise", "gate_percent"),
    [
        (0, 0.01, None),
        (0, 0.04, None),
        (0.04, 0.02, None),
        (0.1, 0.02, None),
        (1, 0.02, None),
        (0.05, 0.02, 5),
    ],
)
def test_the_interval_of_ab_covers_the_truth_with_its_stopping_rule(change, noise, gate_percent):
    rng, truth = random.Random(1), 1 / (1 + change)
    results = [simulated_ab(rng, change, noise, gate_percent) for _ in range(TRIALS)]
    coverage = sum(result.low <= truth <= result.high for result in results) / TRIALS
    print(f"coverage {coverage:.3f}")
    assert 0.93 <= coverage <= 0.97


def simulated_run(rng, drift, rounds=5, truth=1.0):
    level = math.log(truth) + rng.gauss(0, drift)
    # Luck's mean is taken out, since the truth is the mean over processes.
    return estimate([math.exp(level + luck(rng, 0.05) + 0.015) for _ in range(rounds)])


@pytest.mark.parametrize("runs", [2, 3, 6])
def test_the_interval_of_pooled_runs_covers_the_truth(runs):
    """They drift by one run's standard error."""
    assert 0.93 <= pooled_coverage(runs, 0.03) <= 0.97


@pytest.mark.parametrize(("runs", "coverage"), [(2, 0.925), (3, 0.927), (6, 0.925)])
def test_twice_that_drift_misses_the_target_by_no_more_than_is_documented(runs, coverage):
    """A few runs cannot measure a drift that is much larger than their own error."""
    assert pooled_coverage(runs, 0.06) == pytest.approx(coverage, abs=0.001)


def pooled_coverage(runs, drift):
    rng = random.Random(1)
    pooled = (pooled_runs([simulated_run(rng, drift) for _ in range(runs)]) for _ in range(TRIALS))
    coverage = sum(low <= 1 <= high for low, high in (each.interval for each in pooled)) / TRIALS
    print(f"coverage {coverage:.3f}")
    return coverage


def test_a_second_run_that_agrees_keeps_a_clear_verdict():
    def run(level):
        return estimate([level * factor for factor in (0.94, 0.98, 1, 1.03, 1.06)])

    assert ratio(run(1), run(1.2)).verdict == "slower"
    assert ratio(run(1), pooled_runs([run(1.2), run(1.24)])).verdict == "slower"
    steady = [estimate([level, 1.001 * level, 0.999 * level]) for level in (1, 1.2, 1.24)]
    assert ratio(steady[0], pooled_runs(steady[1:])).verdict == "slower"
    assert ratio(run(1), pooled_runs([run(1.2), run(0.9)])).verdict == "inconclusive"


@pytest.mark.parametrize(
    ("slowdowns", "result"),
    [
        ((1.2, 1.15, 1.25), "slower"),
        ((1.08, 1.07, 1.09), "passed"),
        ((0.5, 0.4, 0.6), "passed"),
        ((1.08, 1.02, 1.14), "unsettled"),
        ((1.2, 0.9, 1.6), "unsettled"),
    ],
)
def test_a_gate_fails_only_for_a_slowdown_that_is_certain_and_past_it(slowdowns, result):
    middle, least, most = slowdowns
    assert gate(Ratio(1 / middle, 1 / most, 1 / least, "inconclusive"), 10) == result
