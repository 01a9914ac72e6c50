"""The fingerprint on Linux and WSL."""

import os
import platform
import re
import shutil
import sys

from benchsuite_runner.fingerprint import cgroups
from benchsuite_runner.fingerprint.linux_cpu import (
    cores_of,
    efficiency_cores,
    online_cpus,
    read_cpu,
)
from benchsuite_runner.fingerprint.tree import Tree
from benchsuite_runner.hardware.cpuinfo import cpu_list
from benchsuite_runner.hardware.names import architecture_name
from benchsuite_runner.schema.fingerprint import Cpu, Fingerprint, Limits, Platform

_CONTAINER_GROUPS = re.compile(r"/(docker|kubepods|lxc|libpod|containerd)\b")
_HYPERVISORS = re.compile(r"QEMU|KVM|VMware|VirtualBox|Virtual Machine|Parallels|Virtualization")


def read(tree: Tree) -> Fingerprint:
    cpu = read_cpu(tree)
    system = _platform(tree, cpu)
    if tree.is_live:
        running = architecture_name(platform.machine())
        # An emulator shows the host's processor to a program of another architecture.
        system.emulated = system.emulated or {cpu.architecture, running} == {"aarch64", "x86_64"}
        cpu.architecture = running or None
    total = re.search(r"^MemTotal:\s+([1-9]\d{3,14}) kB", tree.text("proc/meminfo"), re.MULTILINE)
    memory_gib = round(int(total[1]) / 2**20, 3) if total else None
    return Fingerprint(
        cpu=cpu, memory_gib=memory_gib, limits=_limits(tree, cpu, memory_gib), platform=system
    )


def allowed_cpus(tree: Tree) -> set[int]:
    if sys.platform == "linux" and tree.is_live:
        return os.sched_getaffinity(0)
    listed = re.search(r"^Cpus_allowed_list:(.*)", tree.text("proc/self/status"), re.MULTILINE)
    return cpu_list(listed[1]) & online_cpus(tree) if listed else set()


def _limits(tree: Tree, cpu: Cpu, memory_gib: float | None) -> Limits:
    allowed, quota = allowed_cpus(tree), cgroups.cpu_quota(tree)
    limit_gib = round((cgroups.memory_limit_bytes(tree) or 0) / 2**30, 3)
    has_shm = tree.is_live and tree.exists("dev/shm")
    allowed_cores, efficient = cores_of(tree, allowed), None
    if cpu.efficiency_cores and allowed:
        efficient = efficiency_cores(tree, cores_of(tree, online_cpus(tree)), cpu)
    return Limits(
        affinity_efficiency_cores=len(efficient & allowed_cores) if efficient else None,
        affinity_cpus=len(allowed) or None,
        affinity_cores=len(allowed_cores) or None,
        cpu_quota=quota[0] if quota else None,
        memory_gib=limit_gib if 0 < limit_gib < (memory_gib or float("inf")) else None,
        shm_mib=shutil.disk_usage("/dev/shm").total >> 20 if has_shm else None,
    )


def _platform(tree: Tree, cpu: Cpu) -> Platform:
    release = tree.text("proc/sys/kernel/osrelease") or tree.text("proc/version").partition("(")[0]
    wsl = "microsoft" in release.lower()
    # Only the numbers: a custom kernel's name can contain its owner's name.
    kernel = re.search(r"\d{1,3}\.\d{1,3}(\.\d{1,4})?", release)
    name = re.search(r'^PRETTY_NAME="?([^"\r\n]{1,100})', tree.text("etc/os-release"), re.MULTILINE)
    board = " ".join(tree.text(f"sys/class/dmi/id/{n}") for n in ("sys_vendor", "product_name"))
    flagged = re.search(r"\bhypervisor\b|emulated by qemu", tree.text("proc/cpuinfo"))
    virtual = bool(wsl or flagged or _HYPERVISORS.search(board) or tree.text("sys/hypervisor/type"))
    container = (
        any(map(tree.exists, (".dockerenv", "run/.containerenv", ".singularity.d")))
        or bool(_CONTAINER_GROUPS.search(tree.text("proc/self/cgroup")))
        or (tree.is_live and "KUBERNETES_SERVICE_HOST" in os.environ)
    )
    return Platform(
        os="wsl" if wsl else "linux",
        os_version=name[1] if name else None,
        kernel=kernel[0] if kernel else None,
        container=container or (False if tree.is_live else None),
        # Only x86 says for certain that there is no hypervisor.
        virtual_machine=virtual or (False if cpu.architecture == "x86_64" else None),
        emulated=bool(re.search(r"VirtualApple|QEMU TCG", f"{cpu.vendor} {cpu.model}")),
    )
