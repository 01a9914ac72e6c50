import getpass
import json
import os
import platform
import shutil
import socket
import subprocess
import sys

import pytest

from benchsuite_runner.fingerprint import linux
from benchsuite_runner.fingerprint.collect import read_fingerprint
from benchsuite_runner.fingerprint.tree import Tree
from benchsuite_runner.hardware.identity import configuration_id, machine_name
from tests.support.commands import BENCHSUITE, SHARED, as_json, needs_shared, refusal

CPUS = "sys/devices/system/cpu"
INTEL = "vendor_id : GenuineIntel\nmodel name : Intel(R)  Core(TM) i5-1235U\nflags : lm avx2 fma"
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")


def tree(root, cores=("0-1", "2-3"), entry=INTEL, packages=None, **files):
    """A copy of /proc and /sys. Each core is given as its list of logical CPUs."""
    lists = [core for core in cores for _ in range(1 + ("-" in core))]
    entries = [entry] * len(lists) if isinstance(entry, str) else entry
    content = {
        "proc/cpuinfo": "".join(f"processor : {n}\n{e}\n\n" for n, e in enumerate(entries)),
        "proc/meminfo": "MemTotal:       16252928 kB\n",
        f"{CPUS}/online": f"0-{len(lists) - 1}",
    }
    for number, siblings in enumerate(lists):
        cpu = f"{CPUS}/cpu{number}"
        content[f"{cpu}/topology/thread_siblings_list"] = siblings
        content[f"{cpu}/topology/physical_package_id"] = packages[number] if packages else 0
        cache = {"level": 2, "type": "Unified", "size": "512K", "shared_cpu_list": siblings}
        content |= {f"{cpu}/cache/index2/{name}": value for name, value in cache.items()}
    for name, text in (content | files).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{text}\n")
    return read_fingerprint(root)


def test_performance_and_efficiency_cores_are_told_apart(tmp_path):
    found = tree(tmp_path, ("0-1", "2-3", "4", "5", "6", "7"))
    cpu = found.cpu
    assert (cpu.model, cpu.architecture) == ("Intel(R) Core(TM) i5-1235U", "x86_64")
    assert (cpu.logical_cpus, cpu.performance_cores, cpu.efficiency_cores) == (8, 2, 4)
    assert [(cache.total_kib, cache.instances) for cache in cpu.caches] == [(3072, 6)]
    assert (found.default_threads, found.memory_gib) == (6, 15.5)
    assert found.gpu_count is None


def test_the_kernels_list_of_efficiency_cores_is_used_without_hyper_threading(tmp_path):
    cpu = tree(tmp_path, "0123", **{"sys/devices/cpu_atom/cpus": "1-3"}).cpu
    assert (cpu.performance_cores, cpu.efficiency_cores) == (1, 3)


def test_an_arm_chip_is_named_from_its_parts_and_its_clusters_are_one_socket(tmp_path):
    parts = [
        f"Features : asimd\nCPU implementer : 0x41\nCPU part : {p}" for p in ("0xd05", "0xd0b")
    ]
    capacities = {f"{CPUS}/cpu{n}/cpu_capacity": c for n, c in enumerate((400, 1024))}
    cpu = tree(tmp_path, "01", parts, packages=[0, 1], **capacities).cpu
    assert (cpu.model, cpu.sockets, cpu.efficiency_cores) == ("Cortex-A55 + Cortex-A76", 1, 1)


def test_power_names_its_model_under_another_key_and_may_hide_its_sockets(tmp_path):
    cpu = tree(tmp_path, ["0-1"], "cpu : POWER9, altivec supported", packages=[-1, -1]).cpu
    assert (cpu.model, cpu.sockets, cpu.physical_cores) == ("POWER9, altivec supported", None, 1)


@pytest.mark.parametrize(
    "files",
    [
        {"proc/self/cgroup": "0::/", "cpu.max": "150000 100000", "memory.max": 2**32},
        {
            "proc/self/cgroup": "0::/pod/job",
            "pod/cpu.max": "150000 100000",
            "pod/job/cpu.max": "max 100000",
            "pod/memory.max": 2**33,
            "pod/job/memory.max": 2**32,
        },
        {
            "proc/self/cgroup": "4:memory:/docker/abc\n2:cpu,cpuacct:/docker/abc\n0::/",
            "cpu,cpuacct/cpu.cfs_quota_us": 150000,
            "cpu,cpuacct/cpu.cfs_period_us": 100000,
            "memory/memory.limit_in_bytes": 2**32,
        },
    ],
    ids=["v2 container", "v2 nested", "v1 container"],
)
def test_cgroup_limits_bound_what_is_usable(tmp_path, files):
    named = {n if n.startswith("proc") else f"sys/fs/cgroup/{n}": text for n, text in files.items()}
    found = tree(tmp_path, **named)
    assert (found.limits.cpu_quota, found.usable_cpus, found.default_threads) == (1.5, 1, 1)
    assert (found.usable_memory_gib, found.cpu.logical_cpus) == (4, 4)


def test_no_limit_is_not_a_limit(tmp_path):
    files = {"cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 100000}
    files["memory/memory.limit_in_bytes"] = 2**63 - 4096
    limits = tree(tmp_path, **{f"sys/fs/cgroup/{n}": text for n, text in files.items()}).limits
    assert (limits.cpu_quota, limits.memory_gib) == (None, None)


def test_two_threads_of_one_core_are_one_usable_core(tmp_path):
    found = tree(tmp_path, **{"proc/self/status": "Cpus_allowed_list:\t2-3"})
    assert (found.usable_cpus, found.default_threads) == (2, 1)


def test_wsl_is_its_own_machine_and_the_kernels_builder_is_not_kept(tmp_path):
    version = "Linux version 5.15.90.1-microsoft-standard-WSL2 (builder@somewhere)"
    wsl, native = tree(tmp_path / "a", **{"proc/version": version}), tree(tmp_path / "b")
    assert (wsl.platform.os, wsl.platform.virtual_machine) == ("wsl", True)
    assert "builder" not in wsl.model_dump_json()
    assert configuration_id(wsl) != configuration_id(native)


def test_clocks_and_a_little_hidden_memory_do_not_make_another_machine(tmp_path):
    other = {
        "proc/meminfo": "MemTotal: 15800000 kB",
        f"{CPUS}/cpu0/cpufreq/cpuinfo_max_freq": 4400000,
    }
    ids = {configuration_id(tree(tmp_path / "a")), configuration_id(tree(tmp_path / "b", **other))}
    assert len(ids) == 1
    assert (
        configuration_id(tree(tmp_path / "c", **{"proc/meminfo": "MemTotal: 32000000 kB"}))
        not in ids
    )


@pytest.mark.parametrize(
    ("model", "count"),
    [("AMD EPYC", 2), ("Intel(R) Xeon(R) CPU @ 2.00GHz", 2), ("AMD EPYC 7B13", 1)],
)
def test_two_generations_that_a_hypervisor_names_alike_do_not_pool(tmp_path, model, count):
    found = [
        tree(tmp_path / flag, entry=f"model name : {model}\nflags : lm hypervisor avx2 {flag}")
        for flag in ("fma", "avx512f", "avx_vnni")
    ]
    assert len(set(map(configuration_id, found))) == len(set(map(machine_name, found))) == count


@on_linux
@pytest.mark.parametrize(
    ("entry", "running", "emulated"),
    [
        (INTEL, "aarch64", True),
        ("Features : fp asimd", "x86_64", True),
        (INTEL, "x86_64", False),
        (INTEL, "i686", False),
    ],
)
def test_a_python_for_another_processor_is_emulated(
    tmp_path, monkeypatch, entry, running, emulated
):
    tree(tmp_path, entry=entry)
    live = Tree(tmp_path)
    live.is_live = True
    monkeypatch.setattr(platform, "machine", lambda: running)
    assert linux.read(live).platform.emulated is emulated


def test_a_link_in_a_copy_does_not_lead_to_the_host(tmp_path):
    tree(tmp_path)
    (tmp_path / "proc/meminfo").unlink()
    (tmp_path / "proc/meminfo").symlink_to("/proc/meminfo")
    assert read_fingerprint(tmp_path).memory_gib is None


def test_a_folder_without_proc_and_sys_is_refused(tmp_path):
    assert "proc/cpuinfo" in refusal("fingerprint", "--root", tmp_path)


@pytest.mark.skipif(not shutil.which("lscpu"), reason="needs lscpu")
def test_this_machine_agrees_with_lscpu():
    def lscpu(*options):
        env = {**os.environ, "LC_ALL": "C"}
        return subprocess.check_output(["lscpu", *options], text=True, env=env).splitlines()

    said = {k.strip(): v.strip() for k, _, v in (line.partition(":") for line in lscpu())}
    rows = [tuple(line.split(",")) for line in lscpu("-p=socket,core") if line[0] != "#"]
    found = as_json("fingerprint")
    summary = found["summary"]
    assert " ".join(said["Model name"].split()) in summary["cpu_model"]
    assert summary["architecture"] == said["Architecture"]
    assert (summary["logical_cpus"], summary["physical_cores"]) == (len(rows), len(set(rows)))
    assert summary["sockets"] == len({socket for socket, _ in rows})
    sizes = [int(line) // 1024 for line in lscpu("--bytes", "-C=ALL-SIZE")[1:]]
    assert [cache["total_kib"] for cache in found["cpu"]["caches"]] == sizes
    assert found["software"]["frameworks"].keys() == {"torch", "tensorflow"}


def test_this_machine_gives_away_no_name_or_path():
    text = json.dumps(as_json("fingerprint"))
    for private in (socket.gethostname(), getpass.getuser()):
        assert f'"{private}"' not in text
    assert sys.prefix not in text


@needs_shared
@pytest.mark.long
def test_every_sysfs_tree_of_the_corpus_is_read_right():
    check = [sys.executable, SHARED / "tools/check-corpus", "--command", " ".join(BENCHSUITE)]
    done = subprocess.run([*check, "sysfs"], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout
