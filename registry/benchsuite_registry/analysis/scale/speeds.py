"""A card's or a machine's speed, given the fitted scale. Nothing here changes the fit."""

from typing import NamedTuple

import numpy as np

from benchsuite_registry.analysis.scale.figures import MEASURED_SETUP_SD, DeviceResults
from benchsuite_registry.analysis.scale.fit import (
    ARCHITECTURE_SD,
    CARD_SD,
    TF32_COST,
    UNKNOWN_SD,
    USUAL_SPEED,
    Fit,
    Terms,
    combined,
    spec_terms,
)
from benchsuite_registry.analysis.scale.step_model import log_likelihood, step_time
from benchsuite_registry.catalogue.spec import GpuSpec

_SPEEDS = np.arange(-11, 5, 0.05)
_HOSTS = np.linspace(-3, 3, 9)
# Figures of one machine share its software and its moment, so many are worth only so many.
_MAX_INDEPENDENT_FIGURES = 6


class LogSpeed(NamedTuple):
    """`terms` say how it moves with the fit's parameters, and `own_variance` is the rest."""

    mean: float
    terms: Terms
    own_variance: float


def card_speed(fit: Fit, spec: GpuSpec) -> LogSpeed:
    """From all the figures of that model, or else from its specifications."""
    terms: Terms = {("card", spec.name): 1.0}
    if ("card", spec.name) in fit.index:
        return LogSpeed(fit.value(terms), terms, 0)
    terms = {name: factor for name, factor in spec_terms(spec).items() if name in fit.index}
    is_new = ("architecture", spec.architecture) not in fit.index
    variance = CARD_SD**2 + MEASURED_SETUP_SD**2 + is_new * ARCHITECTURE_SD**2
    return LogSpeed(fit.value(terms), terms, variance)


def own_speed(fit: Fit, results: DeviceResults, *, with_card: bool = True) -> LogSpeed | None:
    """From a machine's figures, and what is known of its card. None if they share no job with the
    fit. The posterior is summed over a grid, since small models give only a lower limit.
    """
    figures = [figure for figure in results.figures if ("work", figure.job) in fit.index]
    if not figures:
        return None
    prior = LogSpeed(USUAL_SPEED[results.device == "cpu"], {}, UNKNOWN_SD**2)
    if with_card and results.spec:
        card = card_speed(fit, results.spec)
        prior = card._replace(own_variance=card.own_variance + results.setup_sd**2)
    works: list[Terms] = [{("work", f.job): 1.0, TF32_COST: f.tensor_gain} for f in figures]
    work = np.array(
        [fit.value(terms) + f.log_batch for terms, f in zip(works, figures, strict=True)]
    )
    fixed = np.array([fit.value({("fixed", figure.job): 1}) for figure in figures])
    seconds, sds = np.array([(figure.log_seconds, figure.sd) for figure in figures]).T
    worth = min(1, _MAX_INDEPENDENT_FIGURES / len(figures))

    hosts = results.host_sd * _HOSTS
    times, shares = step_time(fixed + hosts[:, None, None], work - _SPEEDS[:, None])
    density = worth * log_likelihood((seconds - times) / sds).sum(axis=2) - _HOSTS[:, None] ** 2 / 2
    density += log_likelihood((_SPEEDS - prior.mean) / prior.own_variance**0.5)
    density = np.exp(density - density.max())
    density /= density.sum()
    mean = float(density.sum(axis=0) @ _SPEEDS)
    variance = float(density.sum(axis=0) @ (_SPEEDS - mean) ** 2)

    weights = worth * (np.tensordot(density, shares, 2) / sds) ** 2
    total = weights.sum() + 1 / prior.own_variance
    parts = zip(weights / total, works, strict=True)
    return LogSpeed(mean, combined((1 / prior.own_variance / total, prior.terms), *parts), variance)
