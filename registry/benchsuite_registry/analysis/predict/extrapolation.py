"""A model's time on another device, from a few jobs that were timed on both.

The estimate is the geometric mean of two fits. One adds up costs: non-negative least squares on
the job's sizes, its time here and a constant, in relative error. The other fits the ratio of the
two times: ridge regression on logarithms, with its penalty chosen by leaving rows out. Nothing in
it is tuned on data. The interval is from the errors of rows that were left out in turn.
"""

import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[Any]

LEAST_ROWS = 6
COVERAGE = 0.9
_PENALTIES = np.logspace(-3, 3, 13)


class Extrapolation(NamedTuple):
    """Arrays with one value for each query. `low` to `high` is a 90% interval."""

    seconds: Floats
    low: Floats
    high: Floats


def extrapolate(
    known: Sequence[Sequence[float]], there: Sequence[float], queries: Sequence[Sequence[float]]
) -> Extrapolation:
    """A row of `known` or `queries` is a job's time here, then its sizes."""
    rows, wanted = (np.maximum(np.array(values, float), 1e-12) for values in (known, queries))
    times = np.array(there, float)
    errors = []
    for out in range(len(times)):
        kept = np.arange(len(times)) != out
        predicted = _log_seconds(rows[kept], times[kept], rows[[out]])[0]
        errors.append(abs(predicted - math.log(times[out])))
    rank = COVERAGE * (len(times) + 1)
    # With under nine rows no error is large enough for 90%, so the largest is stretched.
    stretch = max(1, rank / len(times)) ** 2
    margin = np.interp(rank, np.arange(1, len(times) + 1), np.sort(errors)) * stretch
    centre = _log_seconds(rows, times, wanted)
    return Extrapolation(np.exp(centre), np.exp(centre - margin), np.exp(centre + margin))


def _log_seconds(rows: Floats, times: Floats, wanted: Floats) -> Floats:
    added = np.log(least_squares(rows, times, wanted))
    return np.asarray((added + _ridge_ratio(rows, times, wanted)) / 2)


def least_squares(rows: Floats, times: Floats, wanted: Floats) -> Floats:
    """Non-negative, with a constant. There are so few columns that every subset is tried."""
    design = np.column_stack([rows, np.ones(len(rows))]) / times[:, None]
    scale = np.linalg.norm(design, axis=0)
    design /= scale
    columns = design.shape[1]
    masks = np.array(list(itertools.product((0.0, 1.0), repeat=columns))[1:])
    gram = design.T @ design * masks[:, :, None] * masks[:, None, :] + 1e-10 * np.eye(columns)
    weights = np.linalg.solve(gram, (design.sum(axis=0) * masks)[..., None])[..., 0]
    misfit = ((weights @ design.T - 1) ** 2).sum(axis=1)
    best = weights[np.where((weights >= 0).all(axis=1), misfit, np.inf).argmin()]
    return np.asarray(np.column_stack([wanted, np.ones(len(wanted))]) @ (best / scale))


def _ridge_ratio(rows: Floats, times: Floats, wanted: Floats) -> Floats:
    logs, asked = np.log(rows), np.log(wanted)
    ratios, centre = np.log(times) - logs[:, 0], logs.mean(axis=0)
    left, singular, right = np.linalg.svd(logs - centre, full_matrices=False)
    projected = left.T @ (ratios - ratios.mean())
    kept = singular**2 / (singular**2 + _PENALTIES[:, None])
    residuals = ratios - ratios.mean() - (kept * projected) @ left.T
    leverage = 1 / len(rows) + kept @ (left**2).T
    penalty = _PENALTIES[((residuals / (1 - leverage)) ** 2).sum(axis=1).argmin()]
    slopes = right.T @ (singular / (singular**2 + penalty) * projected)
    # A trend is not followed beyond the ratios that were seen.
    ratio = np.clip(ratios.mean() + (asked - centre) @ slopes, ratios.min(), ratios.max())
    return np.asarray(asked[:, 0] + ratio)
