"""Every statistic of a case, derived from its raw rounds or observations."""

from __future__ import annotations

import math
import statistics
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from benchsuite_registry.analysis.results.busy import is_busy, median_other_load
from benchsuite_registry.analysis.results.plausibility import (
    IMPLAUSIBLE,
    IMPLAUSIBLE_RUN,
    flags_of,
    is_current,
)
from benchsuite_runner.stats.estimate import estimate
from benchsuite_runner.stats.stopping import disturbed
from benchsuite_runner.suite.workloads import WORKLOADS

if TYPE_CHECKING:
    from benchsuite_runner.schema.bundle import Bundle
    from benchsuite_runner.schema.case import Case, Round


@dataclass
class Figures:
    """`seconds` is the figure to compare by, and `measure` says what it is the time of.

    For a score it is one over the score, which is no time and is never shown.
    """

    measure: str | None = None
    basis: str | None = None
    seconds: float | None = None
    log_sd: float | None = None
    step_seconds: float | None = None
    step_seconds_low: float | None = None
    step_seconds_high: float | None = None
    first_step_seconds: float | None = None
    first_step_cold: bool | None = None
    steps_per_epoch: int | None = None
    epoch_seconds: float | None = None
    total_seconds: float | None = None
    score: float | None = None
    rounds: int = 0
    disturbed_rounds: int = 0
    peak_memory_mib: float | None = None
    watts: float | None = None
    tokens_per_second: float | None = None
    first_token_seconds: float | None = None
    busy: bool | None = None
    # For each round that counts, if all took turns: its group, and its distance from the mean.
    turn_groups: list[int] | None = None
    log_residuals: list[float] | None = None
    flags: list[str] = field(default_factory=list)


def derive_all(bundle: Bundle) -> list[Figures]:
    """Each case's figures, with the flags that depend on the run's other cases."""
    found = [(case.device, derive(bundle, case)) for case in bundle.cases]
    wrong = {device for device, figures in found if IMPLAUSIBLE in figures.flags}
    for device, figures in found:
        if device in wrong and figures.seconds and not figures.flags:
            figures.flags = [IMPLAUSIBLE_RUN]
    return [figures for _, figures in found]


def derive(bundle: Bundle, case: Case) -> Figures:
    figures = Figures(steps_per_epoch=case.steps_per_epoch)
    if case.usable_rounds:
        _from_rounds(case, figures)
        load = median_other_load(one.conditions for one in case.usable_rounds)
        figures.busy = is_busy(load, bundle.fingerprint)
    elif case.status == "ok":
        _from_observations(case, figures)
    figures.flags = flags_of(case, bundle.fingerprint, figures.step_seconds)
    return figures


def _from_rounds(case: Case, figures: Figures) -> None:
    usable = case.usable_rounds
    seconds = [one.step_seconds for one in usable]
    kept = [number for number, bad in enumerate(disturbed(seconds)) if not bad]
    rounds = [usable[number] for number in kept]
    result = estimate([seconds[number] for number in kept])
    figures.measure, figures.basis = "step", "rounds"
    figures.seconds = figures.step_seconds = result.value
    figures.log_sd = result.log_sd
    figures.step_seconds_low, figures.step_seconds_high = result.interval or (None, None)
    figures.rounds, figures.disturbed_rounds = len(kept), len(seconds) - len(kept)
    groups = [one.turn_group for one in rounds if one.turn_group is not None]
    if len(set(groups)) == len(rounds):
        figures.turn_groups = groups
        figures.log_residuals = [round(math.log(seconds[n] / result.value), 5) for n in kept]
    if is_current(case):
        figures.steps_per_epoch = WORKLOADS[case.workload].steps_per_epoch(case.batch_size)
    if figures.steps_per_epoch:
        figures.epoch_seconds = result.value * figures.steps_per_epoch
    if rounds[0].size is None:
        figures.first_step_seconds, figures.first_step_cold = _first_step(case, rounds)
    figures.peak_memory_mib = max((one.peak_memory_mib or 0 for one in rounds), default=0) or None
    if tokens := rounds[0].tokens_per_step:
        figures.tokens_per_second = tokens / result.value
    if first_tokens := [one.first_token_seconds for one in rounds if one.first_token_seconds]:
        figures.first_token_seconds = statistics.median(first_tokens)
    watts = [each for one in rounds if (each := _watts(case, one))]
    figures.watts = statistics.fmean(watts) if watts else None


def _first_step(case: Case, rounds: list[Round]) -> tuple[float, bool]:
    if case.variant == "compiled":
        # Later rounds of a run find the first one's compiled code.
        slowest = max(case.rounds, key=lambda one: one.first_step_seconds)
        return slowest.first_step_seconds, slowest.cold
    # The kind that most rounds had, since cold and warm first steps are different things.
    cold = 2 * sum(one.cold for one in rounds) > len(rounds)
    return statistics.median(one.first_step_seconds for one in rounds if one.cold == cold), cold


def _watts(case: Case, one: Round) -> float | None:
    """The power of the devices that the case names: its GPUs, or else the CPU packages."""
    if one.conditions is None:
        return None
    if case.device == "cpu":
        return one.conditions.cpu_watts
    each = [gpu.watts for gpu in one.conditions.gpus if gpu.watts]
    return sum(each) if len(each) == case.device_count else None


def _from_observations(case: Case, figures: Figures) -> None:
    def mean(kind: str, *, steady: bool = False) -> float | None:
        chosen = [
            seen.seconds
            for seen in case.observations
            if seen.kind == kind and not (steady and seen.includes_warmup)
        ]
        return math.fsum(chosen) / len(chosen) if chosen else None

    figures.first_step_seconds, figures.total_seconds = mean("first_call"), mean("total")
    figures.first_step_cold = True if figures.first_step_seconds else None
    figures.score, figures.step_seconds = case.score, mean("step")
    choices = (
        ("step", "steps", figures.step_seconds),
        ("score", "score", case.score and 1 / case.score),
        ("epoch", "steady_epochs", mean("epoch", steady=True)),
        ("epoch", "mean_epoch", mean("mean_epoch")),
        ("epoch", "first_epoch", mean("epoch")),
        ("total", "total", figures.total_seconds),
        ("first_call", "first_call", figures.first_step_seconds),
    )
    figures.measure, figures.basis, figures.seconds = next(
        (choice for choice in choices if choice[2]), (None, None, None)
    )
    if figures.measure == "epoch" and figures.seconds:
        figures.epoch_seconds = figures.seconds
        if case.steps_per_epoch:
            figures.measure = "step"
            figures.seconds = figures.step_seconds = figures.seconds / case.steps_per_epoch
