"""Fits every job's cost, every device's speed and the specifications' worth, all together."""

import math
import statistics
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from benchsuite_registry.analysis.scale.figures import DeviceResults, ScaleFigure, ScaleJob
from benchsuite_registry.analysis.scale.step_model import (
    NO_FIXED_COST,
    SPEC_PRIORS,
    Vector,
    robust_weight,
    spec_features,
    step_time,
    usual_fixed_cost,
)
from benchsuite_registry.catalogue.spec import GpuSpec

# How far an architecture, and then one card of it, lies from what the specifications suggest.
ARCHITECTURE_SD, CARD_SD = 0.15, 0.15
# Where nothing is known of a device: a CPU's speed, a GPU's, and how little that says.
USUAL_SPEED, UNKNOWN_SD = {True: -4.0, False: -1.0}, 2.0
# Turning TF32 off costs this share of a card's `tensor_gain`.
TF32_COST, _TF32_COST_PRIOR = ("tf32 cost",), (0.45, 0.15)
_FIXED_COST_SD = 1.0
# A public table has the suite's ResNet-18, in batches of 12 images of 224×224 and not 256×256.
# That ties CPUs to GPUs far better than the few reports that have both.
_SAME_NETWORK = (
    ScaleJob("custom/pytorch-gpu-benchmark/resnet18-train", "torch", (12, None, "step")),
    ScaleJob("resnet18-train", "torch"),
)
_SAME_NETWORK_LOG_RATIO = math.log((256 / 224) ** 2 / 12)
_MAX_ITERATIONS, _TOLERANCE, _LONGEST_MOVE = 40, 0.005, 1.0

# A sum of parameters, each with its factor.
Terms = Mapping[Hashable, float]


@dataclass(frozen=True)
class Fit:
    """The parameters' most likely values, and their covariance there.

    They are ("speed" or "host", a `DeviceResults.key`), ("work" or "fixed", a job), ("card", its
    name), ("architecture", its name), ("spec", a feature) and `TF32_COST`.
    """

    index: Mapping[Hashable, int]
    values: Vector
    covariance: Vector

    def value(self, terms: Terms) -> float:
        return sum(self.values[self.index[name]].item() * factor for name, factor in terms.items())

    def variance(self, terms: Terms) -> float:
        places, factors = [self.index[name] for name in terms], np.array(list(terms.values()))
        return float(factors @ self.covariance[np.ix_(places, places)] @ factors)


def spec_terms(spec: GpuSpec) -> dict[Hashable, float]:
    terms: dict[Hashable, float] = {("spec", k): value for k, value in spec_features(spec).items()}
    return terms | {("architecture", spec.architecture): 1.0}


def combined(*weighted: tuple[float, Terms]) -> dict[Hashable, float]:
    total: dict[Hashable, float] = defaultdict(float)
    for weight, terms in weighted:
        for name, factor in terms.items():
            total[name] += weight * factor
    return total


class _Priors:
    """Each prior says that a sum of parameters is near a value. The first term is a new one."""

    def __init__(self) -> None:
        self.start: dict[Hashable, float] = {}
        self.rows: list[tuple[Terms, float, float, bool]] = []

    def add(self, name: Hashable, mean: float, sd: float, near: Terms | None = None) -> None:
        if name not in self.start:
            self.start[name] = mean + sum(self.start[k] * v for k, v in (near or {}).items())
            self.rows.append((combined((1, {name: 1}), (-1, near or {})), mean, sd, bool(near)))


def _priors(
    devices: Sequence[DeviceResults], figures: Sequence[tuple[Hashable, ScaleFigure]]
) -> _Priors:
    priors = _Priors()
    priors.add(TF32_COST, *_TF32_COST_PRIOR)
    for feature, (mean, sd) in SPEC_PRIORS.items():
        priors.add(("spec", feature), mean, sd)
    for each in devices:
        priors.add(("host", each.key), 0, each.host_sd)
        if spec := each.spec:
            priors.add(("architecture", spec.architecture), 0, ARCHITECTURE_SD)
            priors.add(("card", spec.name), 0, CARD_SD, spec_terms(spec))
            priors.add(("speed", each.key), 0, each.setup_sd, {("card", spec.name): 1})
        else:
            priors.add(("speed", each.key), USUAL_SPEED[each.device == "cpu"], UNKNOWN_SD)
    by_job: dict[ScaleJob, list[tuple[Hashable, ScaleFigure]]] = defaultdict(list)
    for key, figure in figures:
        by_job[figure.job].append((key, figure))
    for job, same in by_job.items():
        works = (f.log_seconds - f.log_batch + priors.start["speed", key] for key, f in same)
        priors.add(("work", job), statistics.median_low(works), 2 * UNKNOWN_SD)
        fixed = usual_fixed_cost(job) or min(f.log_seconds for _, f in same) - math.log(3)
        priors.add(
            ("fixed", job), fixed if same[0][1].has_fixed_cost else NO_FIXED_COST, _FIXED_COST_SD
        )
    published, suite = (("work", job) for job in _SAME_NETWORK)
    if published in priors.start and suite in priors.start:
        priors.rows.append(({suite: 1, published: -1}, _SAME_NETWORK_LOG_RATIO, CARD_SD, False))
    return priors


def fit(devices: Sequence[DeviceResults]) -> Fit:
    """By Gauss-Newton steps, reweighted each time."""
    figures = [(each.key, figure) for each in devices for figure in each.figures]
    priors = _priors(devices, figures)
    index = {name: number for number, name in enumerate(priors.start)}
    values = np.array(list(priors.start.values()))

    count = len(figures)
    slopes = np.zeros((count + len(priors.rows), len(index)))
    for number, (terms, *_) in enumerate(priors.rows, count):
        slopes[number, [index[name] for name in terms]] = list(terms.values())
    wanted = np.array([f.log_seconds for _, f in figures] + [row[1] for row in priors.rows])
    sds = np.array([f.sd for _, f in figures] + [row[2] for row in priors.rows])
    is_robust = np.array([True] * count + [row[3] for row in priors.rows])
    speed, host = ([index[kind, key] for key, _ in figures] for kind in ("speed", "host"))
    work, fixed = ([index[kind, f.job] for _, f in figures] for kind in ("work", "fixed"))
    batches, gains = (
        np.array([getattr(f, n) for _, f in figures]) for n in ("log_batch", "tensor_gain")
    )
    rows, tf32 = np.arange(count), index[TF32_COST]

    for _ in range(_MAX_ITERATIONS):
        working = values[work] + batches - values[speed] + values[tf32] * gains
        times, share = step_time(values[fixed] + values[host], working)
        slopes[rows, work], slopes[rows, speed], slopes[rows, tf32] = share, -share, share * gains
        slopes[rows, fixed] = slopes[rows, host] = 1 - share
        errors = (wanted - np.concatenate([times, slopes[count:] @ values])) / sds
        root_weights = np.sqrt(np.where(is_robust, robust_weight(errors), 1))
        weighted = slopes * (root_weights / sds)[:, None]
        precision = weighted.T @ weighted
        move = np.linalg.solve(precision, weighted.T @ (root_weights * errors))
        values = values + np.clip(move, -_LONGEST_MOVE, _LONGEST_MOVE)
        if np.abs(move[speed]).max(initial=0) < _TOLERANCE:
            break
    return Fit(index, values, np.asarray(np.linalg.inv(precision), np.float64))
