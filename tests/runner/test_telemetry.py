import subprocess
import sys
import time

import psutil
import pytest

from benchsuite_runner.fingerprint.nvml import Nvml
from benchsuite_runner.fingerprint.tree import Tree
from benchsuite_runner.telemetry.host import HostMonitor, HostReading
from benchsuite_runner.telemetry.sampler import Sample, Sampler, summarise
from tests.support.bundles import bundle, case, put
from tests.support.fake_nvml import T4, install

RAPL = "sys/class/powercap/intel-rapl:0"


def write(root, files):
    for name, value in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(str(value))


def test_clock_temperature_throttling_and_wrapping_energy_are_read(tmp_path):
    write(
        tmp_path,
        {
            "proc/self/status": "Cpus_allowed_list: 0",
            "sys/devices/system/cpu/online": "0",
            "sys/devices/system/cpu/cpu0/cpufreq/scaling_cur_freq": 3_400_000,
            "sys/class/hwmon/hwmon0/name": "nvme",
            "sys/class/hwmon/hwmon0/temp1_input": 99_000,
            "sys/class/hwmon/hwmon1/name": "coretemp",
            "sys/class/hwmon/hwmon1/temp1_input": 61_000,
            "sys/fs/cgroup/cpu.max": "100000 100000",
            "sys/fs/cgroup/cpu.stat": "nr_periods 100\nnr_throttled 10",
            f"{RAPL}/name": "package-0",
            f"{RAPL}/energy_uj": 90_000_000,
            f"{RAPL}/max_energy_range_uj": 100_000_000,
        },
    )
    host = HostMonitor(Tree(tmp_path))
    first = Sample(0, host.read([]))
    later = {"sys/fs/cgroup/cpu.stat": "nr_periods 120\nnr_throttled 15"}
    write(tmp_path, {**later, f"{RAPL}/energy_uj": 20_000_000})
    seen = summarise([first, Sample(2, host.read([]))])
    assert (seen.cpu_mhz, seen.cpu_celsius) == (3400, 61)
    assert (seen.throttled_share, seen.cpu_watts) == (0.25, 15)


def test_gpu_power_comes_from_the_energy_counter_where_there_is_one(monkeypatch):
    install(monkeypatch, card := dict(T4))
    idle = HostReading(0, 0)

    def watts(counter):
        samples = []
        with Nvml() as nvml:
            for second in (0, 1):
                card["TotalEnergyConsumption"] = counter(second)
                samples.append(Sample(second, idle, (nvml.read(nvml.find(None)),)))
        return summarise(samples).gpus[0].watts

    assert watts(lambda second: 50_000 * (1 + second)) == 50
    assert watts(lambda _: None) == 65


def test_energy_for_a_sample_is_that_of_the_cases_own_devices(store):
    on_gpu = case(seconds=0.4, device="cuda")
    for one in on_gpu["rounds"]:
        one["conditions"] = {"cpu_watts": 30.0, "gpus": [{"watts": 60.0}]}
    put(store, bundle(on_gpu, case()))
    joules = store.reader().fetch("SELECT joules_per_sample FROM results ORDER BY device")
    assert joules == [(None,), (pytest.approx(60 * 0.4 / 8, rel=1e-3),)]


# Each level starts the next and waits, like the launcher of a Windows virtual environment.
BUSY = """
import subprocess, sys
if (launchers := int(sys.argv[2])):
    subprocess.run([sys.executable, "-c", sys.argv[1], sys.argv[1], str(launchers - 1)])
else:
    while True: pass
"""


@pytest.mark.parametrize("launchers", [0, 2])
def test_a_busy_process_is_other_load_unless_it_is_the_worker_or_its_descendant(launchers):
    command = [sys.executable, "-c", BUSY, BUSY, str(launchers)]
    with subprocess.Popen(command) as busy, Nvml() as nvml:
        samplers = {pids: Sampler(HostMonitor(), nvml, []) for pids in [(busy.pid,), ()]}
        for _ in range(3):
            for pids, sampler in samplers.items():
                sampler.sample(list(pids))
            time.sleep(0.4)
        for process in (*psutil.Process(busy.pid).children(recursive=True), busy):
            process.kill()
    as_worker, as_neighbour = (s.conditions((0, time.time())) for s in samplers.values())
    assert as_worker.cpu_load > 0.1
    gained = as_neighbour.other_load - as_worker.other_load
    assert gained == pytest.approx(as_worker.cpu_load, abs=0.15)
