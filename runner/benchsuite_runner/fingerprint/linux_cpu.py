"""The processor's topology, core kinds and caches, from sysfs."""

import re
from collections import defaultdict
from typing import get_args

from benchsuite_runner.fingerprint.tree import Tree
from benchsuite_runner.hardware.arm import SMALLEST_SOCKET
from benchsuite_runner.hardware.cpuinfo import cpu_list, parse_cpuinfo
from benchsuite_runner.schema.fingerprint import Cache, CacheKind, Cpu

CPUS = "sys/devices/system/cpu"
_EFFICIENT_BELOW = 0.8
_KINDS = {kind.capitalize(): kind for kind in get_args(CacheKind)}

Core = frozenset[int]


def online_cpus(tree: Tree) -> set[int]:
    if listed := cpu_list(tree.text(f"{CPUS}/online")):
        return listed
    present = (int(name[3:]) for name in tree.children(CPUS) if re.fullmatch(r"cpu\d+", name))
    return {cpu for cpu in present if tree.text(f"{CPUS}/cpu{cpu}/online") != "0"}


def cores_of(tree: Tree, cpus: set[int]) -> set[Core]:
    """Cores as their sets of logical CPUs: `core_id` repeats between clusters and dies."""
    cores = {_sharing(tree, f"{CPUS}/cpu{cpu}/topology/thread_siblings") for cpu in cpus}
    return cores if all(cores) else set()


def read_cpu(tree: Tree) -> Cpu:
    cpu = parse_cpuinfo(tree.text("proc/cpuinfo"))
    cpus = online_cpus(tree)
    cpu.logical_cpus = len(cpus) or cpu.logical_cpus
    if cores := cores_of(tree, cpus):
        cpu.physical_cores = len(cores)
        cpu.sockets = _sockets(tree, cpus, is_arm="CPU implementer" in tree.text("proc/cpuinfo"))
        if 0 < (efficient := len(efficiency_cores(tree, cores, cpu))) < len(cores):
            cpu.performance_cores, cpu.efficiency_cores = len(cores) - efficient, efficient
    clocks = [tree.number(f"{CPUS}/cpu{n}/cpufreq/cpuinfo_max_freq") or 0 for n in cpus]
    cpu.max_mhz = max([0, *clocks]) / 1000 or None
    cpu.caches = _caches(tree, cpus)
    return cpu


def _sharing(tree: Tree, name: str, mask_suffix: str = "") -> Core:
    """A set of CPUs from its list, or from the mask that is all an old kernel has."""
    if listed := tree.text(f"{name}_list"):
        return frozenset(cpu_list(listed))
    digits = tree.text(name + mask_suffix).replace(",", "")
    mask = int(digits, 16) if re.fullmatch(r"[0-9a-f]{1,4096}", digits) else 0
    return frozenset(bit for bit in range(mask.bit_length()) if mask >> bit & 1)


def _sockets(tree: Tree, cpus: set[int], *, is_arm: bool) -> int | None:
    ids = {tree.number(f"{CPUS}/cpu{cpu}/topology/physical_package_id") for cpu in cpus}
    if None in ids or -1 in ids:
        return None
    return 1 if is_arm and len(cpus) / len(ids) < SMALLEST_SOCKET else len(ids)


def efficiency_cores(tree: Tree, cores: set[Core], cpu: Cpu) -> set[Core]:
    """The efficiency cores among `cores`, which must be all of the machine's."""
    if atoms := cpu_list(tree.text("sys/devices/cpu_atom/cpus")):
        return {core for core in cores if core <= atoms}
    if cpu.vendor == "GenuineIntel":
        # The kernel does not say, but only the performance cores have two threads.
        every_thread_online = tree.text(f"{CPUS}/present") in ("", tree.text(f"{CPUS}/online"))
        return {core for core in cores if len(core) == 1 and every_thread_online}
    capacity = {core: tree.number(f"{CPUS}/cpu{min(core)}/cpu_capacity") or 0 for core in cores}
    limit = _EFFICIENT_BELOW * max(capacity.values(), default=0)
    return {core for core in cores if 0 < capacity[core] < limit}


def _caches(tree: Tree, cpus: set[int]) -> list[Cache]:
    sizes: dict[tuple[int, str], dict[Core, int]] = defaultdict(dict)
    for cpu in cpus:
        for index in tree.children(f"{CPUS}/cpu{cpu}/cache"):
            folder = f"{CPUS}/cpu{cpu}/cache/{index}"
            level, kind = tree.number(f"{folder}/level"), tree.text(f"{folder}/type")
            size = re.fullmatch(r"([1-9]\d{0,6})([KM])", tree.text(f"{folder}/size"))
            if level and 0 < level < 10 and size and kind in _KINDS:
                users = _sharing(tree, f"{folder}/shared_cpu", "_map") or frozenset([cpu])
                sizes[level, kind][users] = int(size[1]) * (1024 if size[2] == "M" else 1)
    return [
        Cache(level=level, kind=_KINDS[kind], total_kib=sum(each.values()), instances=len(each))
        for (level, kind), each in sorted(sizes.items())
    ]
