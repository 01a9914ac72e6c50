"""Finds hosts that are slower than their siblings: other hosts with identical hardware."""

import math
import statistics
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from benchsuite_registry.analysis.results.pooling import grouped, latest_series
from benchsuite_registry.analysis.results.records import Timing
from benchsuite_runner.schema.series import Job
from benchsuite_runner.stats.estimate import estimate
from benchsuite_runner.stats.ratio import ratio

SLOWER_BY = 1.15
# Among this many siblings their own scatter is known, and a host must stand out from it.
_MANY_SIBLINGS, _DEVIATIONS = 4, 3
_MAD_TO_DEVIATION = 1.4826
_SAMPLED_SIBLINGS = 25


@dataclass(frozen=True)
class Outlier:
    """`slowdown` is the geometric mean over the cases in which the host is slower."""

    machine_id: str
    host_id: str
    device: str | None
    slowdown: float
    slower_cases: int
    shared_cases: int
    siblings: int
    worst: Job
    worst_slowdown: float

    def to_json(self) -> dict[str, Any]:
        return {**vars(self), "worst": self.worst._asdict()}


def outliers(timings: Sequence[Timing]) -> list[Outlier]:
    """From one machine's timings, run by run.

    A host is reported, for a device, if it is clearly slower in at least a third of the cases that
    it shares. By chance alone, one case in forty looks slower.
    """
    cases: dict[tuple[Any, ...], dict[str, Timing]] = defaultdict(dict)
    for runs in grouped(timings, lambda timing: timing.host_id):
        for timing in latest_series(runs):
            cases[timing.case][timing.host_id or ""] = timing
    shared: dict[tuple[str, str | None], list[tuple[Timing, float | None, int]]] = defaultdict(list)
    for hosts in cases.values():
        ordered = sorted(hosts.values(), key=lambda timing: timing.estimate.log_mean)
        # Evenly spread in rank, so the median and the scatter are those of all.
        sample = ordered[:: max(1, len(ordered) // _SAMPLED_SIBLINGS)]
        for host, timing in hosts.items():
            if siblings := [other for other in sample if other is not timing]:
                slowdown = _slowdown(timing, siblings)
                shared[host, timing.device].append((timing, slowdown, len(hosts)))
    found = []
    for (host, device), judged in shared.items():
        slower = [(factor, timing) for timing, factor, _ in judged if factor]
        if slower and 3 * len(slower) >= len(judged):
            factor, worst = max(slower, key=lambda pair: pair[0])
            mean = estimate([factor for factor, _ in slower]).value
            counts = len(slower), len(judged), max(count for *_, count in judged) - 1
            found.append(Outlier(worst.machine_id, host, device, mean, *counts, worst.job, factor))
    return sorted(found, key=lambda outlier: -outlier.slowdown)


def _slowdown(host: Timing, siblings: Sequence[Timing]) -> float | None:
    """Its time over the median sibling's, if it is clearly slower. `siblings` is sorted."""
    middle = siblings[len(siblings) // 2]
    logs = [sibling.estimate.log_mean for sibling in siblings]
    centre = statistics.median(logs)
    threshold = math.log(SLOWER_BY)
    if len(siblings) >= _MANY_SIBLINGS:
        scatter = _MAD_TO_DEVIATION * statistics.median(abs(log - centre) for log in logs)
        threshold = max(threshold, _DEVIATIONS * scatter)
    excess = host.estimate.log_mean - centre
    if excess <= threshold or ratio(middle.estimate, host.estimate).verdict != "slower":
        return None
    return math.exp(excess)
