"""Takes samples while a worker runs, and summarises those of a round's timed blocks."""

import statistics
import time
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from benchsuite_runner.fingerprint.nvml import GpuReading, Nvml
from benchsuite_runner.schema.case import Conditions, GpuConditions
from benchsuite_runner.telemetry.host import HostMonitor, HostReading, power_source

_KEPT_SAMPLES = 20_000


@dataclass(frozen=True)
class Sample:
    time: float
    host: HostReading
    gpus: tuple[GpuReading, ...] = ()


class Sampler:
    def __init__(self, host: HostMonitor, nvml: Nvml, gpu_uuids: Sequence[str | None]) -> None:
        self._host, self._nvml = host, nvml
        handles: list[Any] = [nvml.find(uuid) for uuid in gpu_uuids]
        # If a GPU cannot be found, read none: a partial sum would understate the power.
        self._handles = handles if all(handle is not None for handle in handles) else []
        self._samples: deque[Sample] = deque(maxlen=_KEPT_SAMPLES)

    def sample(self, pids: list[int]) -> None:
        gpus = tuple(map(self._nvml.read, self._handles))
        self._samples.append(Sample(time.time(), self._host.read(pids), gpus))

    def conditions(self, start: float, end: float) -> Conditions:
        conditions = summarise([s for s in self._samples if start <= s.time <= end])
        conditions.power_source = power_source()
        return conditions


def summarise(samples: Sequence[Sample]) -> Conditions:
    if len(samples) < 2 or (seconds := samples[-1].time - samples[0].time) <= 0:
        return Conditions()
    first, last = samples[0].host, samples[-1].host
    busy = _rate(first.busy_seconds, last.busy_seconds, seconds)
    own = _rate(first.own_seconds, last.own_seconds, seconds)
    periods = (last.periods or 0) - (first.periods or 0)
    return Conditions(
        cpu_load=own,
        other_load=None if busy is None or own is None else round(max(busy - own, 0), 3),
        steal=_rate(first.steal_seconds, last.steal_seconds, seconds),
        throttled_share=_rate(first.throttled_periods, last.throttled_periods, periods),
        cpu_mhz=_mean(sample.host.mhz for sample in samples),
        cpu_celsius=_highest(sample.host.celsius for sample in samples),
        cpu_watts=_rate(first.joules, last.joules, seconds) or None,
        gpus=[_gpu(each, seconds) for each in zip(*(s.gpus for s in samples), strict=True)],
    )


def _gpu(readings: Sequence[GpuReading], seconds: float) -> GpuConditions:
    reasons = [r.throttle_reasons for r in readings if r.throttle_reasons is not None]
    # The energy counter, where there is one, misses nothing between samples.
    counted_watts = _rate(readings[0].joules, readings[-1].joules, seconds)
    return GpuConditions(
        load=_mean(r.load for r in readings),
        memory_mib=_highest(r.memory_mib for r in readings),
        watts=counted_watts or _mean(r.watts for r in readings),
        mhz=_mean(r.mhz for r in readings),
        celsius=_highest(r.celsius for r in readings),
        pcie_generation=_highest(r.pcie_generation for r in readings),
        pcie_width=_highest(r.pcie_width for r in readings),
        throttle_reasons=sorted(frozenset().union(*reasons)) if reasons else None,
    )


def _rate(before: float | None, after: float | None, span: float) -> float | None:
    if before is None or after is None or after < before or span <= 0:
        return None
    return round((after - before) / span, 3)


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return round(statistics.fmean(known), 3) if known else None


def _highest(values: Iterable[Any]) -> Any:
    return max((value for value in values if value is not None), default=None)
