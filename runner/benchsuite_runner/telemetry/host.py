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


class Host:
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

    def read(self, pids: list[int]) -> HostReading:
        every = psutil.cpu_times(percpu=True)
        # Rows are the online CPUs, which are their own numbers unless some are offline.
        usable = [every[cpu] for cpu in self._cpus if cpu < len(every)] or every
        counters = {}
        if self._quota_stat:
            counters = dict(re.findall(r"(\w+) (\d+)", self._tree.text(self._quota_stat)))
        return HostReading(
            busy_seconds=sum(t.user + t.system + getattr(t, "nice", 0) for t in usable),
            own_seconds=sum(map(self._cpu_seconds, pids)),
            steal_seconds=sum(t.steal for t in usable) if sys.platform == "linux" else None,
            periods=int(counters["nr_periods"]) if "nr_periods" in counters else None,
            throttled_periods=int(counters.get("nr_throttled", 0)) if counters else None,
            joules=self._read_joules(),
            mhz=self._highest(self._clocks),
            celsius=self._highest(self._sensors),
        )

    def _cpu_seconds(self, pid: int) -> float:
        """A worker's, with its loader processes'."""
        total = 0.0
        for member in (pid, *map(int, self._tree.text(f"proc/{pid}/task/{pid}/children").split())):
            with contextlib.suppress(psutil.Error):
                total += sum(psutil.Process(member).cpu_times()[:4])
        return total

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


def power_source() -> Literal["mains", "battery"] | None:
    try:
        battery = psutil.sensors_battery()
    except (AttributeError, OSError):
        return None
    if battery is None or battery.power_plugged is None:
        return None
    return "mains" if battery.power_plugged else "battery"
