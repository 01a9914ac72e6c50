"""A model's step on every machine of the registry, with its memory and its cost."""

import math
import re
import statistics
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from benchsuite_registry.analysis.predict.extrapolation import LEAST_ROWS, extrapolate
from benchsuite_registry.analysis.results.records import Timing
from benchsuite_registry.analysis.roofline import Size, size_of, suite_size
from benchsuite_runner.protocol import ModelProfile
from benchsuite_runner.schema.case import Case
from benchsuite_runner.schema.series import SETUP_FIELDS, WORK_FIELDS, Job

# A purchase is spread over three years of eight hours a day.
OWNED_HOURS = 3 * 365 * 8
# A reported figure comes from other code and has no error bars, so its interval is wide.
_REPORTED_FACTOR = 2.0
_FRAMEWORK_BYTES = 2**30
_SURELY_FITS = 0.5


class TargetMachine(NamedTuple):
    """What a prediction needs to know of a machine."""

    title: str
    memory_gib: float | None
    gpu_memory_mib: Mapping[str | None, int | None]
    price_per_hour: float | None = None


@dataclass(frozen=True)
class Prediction:
    machine_id: str
    machine: str
    device: str | None
    threads: int | None
    basis: str
    step_seconds: float
    low: float | None
    high: float | None
    epoch_seconds: float | None
    fits_in_memory: bool | None
    epoch_cost: float | None
    samples_per_second: float | None = None
    tokens_per_second: float | None = None
    first_token_seconds: float | None = None
    memory_gib: float | None = None
    memory_parts_gib: Mapping[str, float] | None = None
    device_memory_gib: float | None = None
    largest_batch: int | None = None
    ways_to_fit: Sequence[str] = ()


def memory_bytes(profile: ModelProfile) -> float:
    """Weights, and for training their gradients and Adam's state, with the activations kept."""
    if profile.training:
        return 16 * profile.weights + 4 * max(size_of(profile).activations - profile.weights, 0)
    return 4 * profile.weights + max((operation[1] for operation in profile.operations), default=0)


def fits(needed: float, host: TargetMachine, timing: Timing) -> bool | None:
    """None where it is close, or where the memory is not known."""
    gib = host.memory_gib
    if timing.device not in ("cpu", "mps", None):
        gib = (host.gpu_memory_mib.get(timing.gpu_model) or 0) / 1024
    if not gib or _SURELY_FITS * (gib * 2**30 - _FRAMEWORK_BYTES) < needed <= gib * 2**30:
        return None
    return needed < gib * 2**30


def read_price(text: str) -> float | None:
    """None for anything but a plain amount. A comma could mark thousands or decimals."""
    return float(text) if re.fullmatch(r"[0-9]{0,12}\.?[0-9]{1,9}", text.strip()) else None


def cost(seconds: float | None, price_per_hour: float | None) -> float | None:
    return seconds * price_per_hour / 3600 if seconds and price_per_hour is not None else None


def _place(timing: Timing) -> tuple[Any, ...]:
    return timing.machine_id, timing.key(*WORK_FIELDS, *SETUP_FIELDS, "variant", "precision")


def predictions(
    here: Timing,
    profile: ModelProfile,
    steps_per_epoch: int | None,
    timings: Sequence[Timing],
    hosts: Mapping[str, TargetMachine],
) -> list[Prediction]:
    """`timings` are every machine's unflagged stock results in the model's framework."""
    places: dict[tuple[Any, ...], dict[Job, Timing]] = defaultdict(dict)
    for timing in timings:
        places[_place(timing)][timing.job] = timing
    own = places.pop(_place(here), {})
    found = [(here, "measured here", *_direct(here))]
    for jobs in places.values():
        found += _estimate(here, size_of(profile), own, jobs)
    needed, result = memory_bytes(profile), []
    for timing, basis, seconds, low, high in sorted(found, key=lambda row: row[2]):
        host, epoch = hosts[timing.machine_id], steps_per_epoch and seconds * steps_per_epoch
        where = (timing.machine_id, host.title, timing.device, timing.threads, basis)
        rest = (epoch, fits(needed, host, timing), cost(epoch, host.price_per_hour))
        rate = profile.batch_size / seconds
        result.append(
            Prediction(*where, seconds, low, high, *rest, rate, memory_gib=needed / 2**30)
        )
    return result


def with_tokens(found: Sequence[Prediction], case: Case) -> list[Prediction]:
    """`case` was timed here. Elsewhere the first token is taken to be the same share of a step."""
    one = case.rounds[0]
    if not one.tokens_per_step:
        return list(found)
    shares = [r.first_token_seconds / r.step_seconds for r in case.rounds if r.first_token_seconds]
    return [
        replace(
            each,
            tokens_per_second=one.tokens_per_step / each.step_seconds,
            first_token_seconds=statistics.median(shares) * each.step_seconds if shares else None,
        )
        for each in found
    ]


def _direct(timing: Timing) -> tuple[float, float | None, float | None]:
    value = timing.estimate.value
    if not timing.is_measured:
        return value, value / _REPORTED_FACTOR, value * _REPORTED_FACTOR
    low, high = timing.estimate.interval or (None, None)
    return value, low, high


def _estimate(
    here: Timing, size: Size, own: Mapping[Job, Timing], jobs: Mapping[Job, Timing]
) -> Iterator[tuple[Timing, str, float, float | None, float | None]]:
    same = jobs.get(here.job)
    if same and (same.is_current or same.workload_digest == here.workload_digest):
        yield same, "measured there" if same.is_measured else "reported", *_direct(same)
        return
    measured = [job for job, timing in jobs.items() if timing.is_measured and job in own]
    shared = {job: known for job in measured if (known := suite_size(job))}
    if len(shared) < LEAST_ROWS:
        return
    rows = [(own[job].estimate.value, *vars(known).values()) for job, known in shared.items()]
    there = [jobs[job].estimate.value for job in shared]
    guess = extrapolate(rows, there, [(here.estimate.value, *vars(size).values())])
    seconds = float(guess.seconds[0])
    # The fit's errors do not include the error of the model's own timing.
    interval = here.estimate.interval
    own_error = math.log(interval[1] / here.estimate.value) if interval else 0
    margin = math.exp(math.hypot(math.log(guess.high[0] / seconds), own_error))
    yield jobs[next(iter(shared))], "predicted", seconds, seconds / margin, seconds * margin
