"""Takes samples while a worker runs, and summarises those of a round's timed blocks."""

import os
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
_INTERVAL_SECONDS = 0.2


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

    def sample_if_due(self, pids: list[int]) -> None:
        if not self._samples or time.time() - self._samples[-1].time > _INTERVAL_SECONDS:
            self.sample(pids)

    def conditions(self, *windows: Sequence[float]) -> Conditions:
        """Each window is a start and an end."""
        conditions = summarise(
            *([s for s in self._samples if start <= s.time <= end] for start, end in windows)
        )
        conditions.power_source = power_source()
        return conditions


def summarise(*stretches: Sequence[Sample]) -> Conditions:
    """A GPU is described by the first stretch, since its counters lag behind a short turn."""
    spans = [each for each in stretches if len(each) >= 2 and each[-1].time > each[0].time]
    if not spans:
        return Conditions()

    def total(counter: str) -> float | None:
        ends = [(getattr(s[0].host, counter), getattr(s[-1].host, counter)) for s in spans]
        counted = all(None not in pair and pair[0] <= pair[1] for pair in ends)
        return sum(after - before for before, after in ends) if counted else None

    seconds, hosts = sum(s[-1].time - s[0].time for s in spans), [x.host for s in spans for x in s]
    busy, own = (_rate(0, total(name), seconds) for name in ("busy_seconds", "own_seconds"))
    first = spans[0]
    gpus = zip(*(sample.gpus for sample in first), strict=True)
    return Conditions(
        cpu_load=own,
        other_load=None if busy is None or own is None else round(max(busy - own, 0), 3),
        steal=_rate(0, total("steal_seconds"), seconds),
        throttled_share=_rate(0, total("throttled_periods"), total("periods") or 0),
        cpu_mhz=_mean(host.mhz for host in hosts),
        cpu_celsius=_highest(host.celsius for host in hosts),
        cpu_watts=_rate(0, total("joules"), seconds) or None,
        gpus=[_gpu(readings, first[-1].time - first[0].time) for readings in gpus],
    )


def other_load(seconds: float = 0.4) -> float:
    """The CPUs that other programs, or other guests of the host, keep busy now."""
    host, pids = HostMonitor(), [os.getpid()]
    first = Sample(time.time(), host.read(pids))
    time.sleep(seconds)
    return summarise([first, Sample(time.time(), host.read(pids))]).competing_load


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
