"""One reading of the processor: cumulative counters, and its clock and temperature now."""

import contextlib
import re
import sys
from dataclasses import dataclass
from typing import Literal

import psutil

from benchsuite_runner.fingerprint import cgroups
from benchsuite_runner.fingerprint.linux import allowed_cpus
from benchsuite_runner.fingerprint.linux_cpu import CPUS
from benchsuite_runner.fingerprint.tree import Tree

_CPU_SENSORS = ("coretemp", "k10temp", "zenpower", "cpu_thermal")
_WATCHED_CLOCKS = 8
_RAPL = "sys/class/powercap"
# Listing a worker's descendants reads every process of the machine. So it is done only when this
# much CPU time since the last reading belongs to no process that is known to be the worker's.
_UNEXPLAINED_SECONDS = 0.05


@dataclass(frozen=True)
class HostReading:
    busy_seconds: float
    own_seconds: float
    steal_seconds: float | None = None
    periods: int | None = None
    throttled_periods: int | None = None
    joules: float | None = None
    mhz: float | None = None
    celsius: float | None = None


class HostMonitor:
    """Finds the few files worth reading once, so that a reading is cheap."""

    def __init__(self, tree: Tree | None = None) -> None:
        self._tree = tree = tree or Tree()
        self._cpus = sorted(allowed_cpus(tree))
        spread = self._cpus[:: max(1, len(self._cpus) // _WATCHED_CLOCKS)]
        clocks = (f"{CPUS}/cpu{cpu}/cpufreq/scaling_cur_freq" for cpu in spread)
        self._clocks = [name for name in clocks if tree.exists(name)]
        sensors = (f"sys/class/hwmon/{name}" for name in tree.children("sys/class/hwmon"))
        self._sensors = [
            f"{s}/temp1_input" for s in sensors if tree.text(f"{s}/name") in _CPU_SENSORS
        ]
        quota = cgroups.cpu_quota(tree)
        self._quota_stat = f"{quota[1]}/cpu.stat" if quota else None
        zones = (f"{_RAPL}/{z}" for z in tree.children(_RAPL) if re.fullmatch(r"intel-rapl:\d+", z))
        self._energy = {
            zone: microjoules
            for zone in zones
            if tree.text(f"{zone}/name").startswith("package")
            and (microjoules := tree.number(f"{zone}/energy_uj")) is not None
        }
        self._joules = 0.0
        self._pids: list[int] = []
        self._processes: list[psutil.Process] = []
        self._other_seconds = 0.0

    def read(self, pids: list[int]) -> HostReading:
        every = psutil.cpu_times(percpu=True)
        # Rows are the online CPUs, which are their own numbers unless some are offline.
        usable = [every[cpu] for cpu in self._cpus if cpu < len(every)] or every
        counters = {}
        if self._quota_stat:
            counters = dict(re.findall(r"(\w+) (\d+)", self._tree.text(self._quota_stat)))
        busy_seconds = sum(t.user + t.system + getattr(t, "nice", 0) for t in usable)
        steal_seconds = None
        if sys.platform == "linux":
            steal_seconds = sum(t.steal for t in usable)
        return HostReading(
            busy_seconds=busy_seconds,
            own_seconds=self._own_seconds(pids, busy_seconds),
            steal_seconds=steal_seconds,
            periods=int(counters["nr_periods"]) if "nr_periods" in counters else None,
            throttled_periods=int(counters.get("nr_throttled", 0)) if counters else None,
            joules=self._read_joules(),
            mhz=self._highest(self._clocks),
            celsius=self._highest(self._sensors),
        )

    def _own_seconds(self, pids: list[int], busy_seconds: float) -> float:
        """The CPU time of the workers and their descendants.

        On Windows a virtual environment's python.exe is a launcher, and its child does the work.
        """
        own = _cpu_seconds(self._processes)
        if pids != self._pids or busy_seconds - own - self._other_seconds > _UNEXPLAINED_SECONDS:
            self._pids, self._processes = pids, _with_descendants(pids)
            own = _cpu_seconds(self._processes)
        self._other_seconds = busy_seconds - own
        return own

    def _highest(self, names: list[str]) -> float | None:
        return max([0, *(self._tree.number(name) or 0 for name in names)]) / 1000 or None

    def _read_joules(self) -> float | None:
        for zone, before in self._energy.items():
            now = self._tree.number(f"{zone}/energy_uj")
            if now is None:
                return None
            wrapped = self._tree.number(f"{zone}/max_energy_range_uj") if now < before else 0
            self._joules += (now - before + (wrapped or 0)) / 1e6
            self._energy[zone] = now
        return self._joules if self._energy else None


def _with_descendants(pids: list[int]) -> list[psutil.Process]:
    found = []
    for pid in pids:
        with contextlib.suppress(psutil.Error):
            process = psutil.Process(pid)
            found += [process, *process.children(recursive=True)]
    return found


def _cpu_seconds(processes: list[psutil.Process]) -> float:
    total = 0.0
    for process in processes:
        with contextlib.suppress(psutil.Error):
            total += sum(process.cpu_times()[:4])
    return total


def power_source() -> Literal["mains", "battery"] | None:
    try:
        battery = psutil.sensors_battery()
    except (AttributeError, OSError):
        return None
    if battery is None or battery.power_plugged is None:
        return None
    return "mains" if battery.power_plugged else "battery"
