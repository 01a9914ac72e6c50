"""These readers have only been given written-out answers, never a real Mac or Windows PC."""

import json
import struct

from benchsuite_runner.fingerprint import macos, windows

SYSCTL = """\
kern.hostname: private-name.local
kern.osproductversion: 14.5
hw.memsize: 17179869184
hw.packages: 1
hw.physicalcpu: 8
hw.logicalcpu: 8
hw.optional.arm64: 1
hw.optional.arm.FEAT_FP16: 1
hw.optional.arm.FEAT_BF16: 0
hw.perflevel0.name: Performance
hw.perflevel0.physicalcpu: 4
hw.perflevel0.logicalcpu: 4
hw.perflevel0.cpusperl2: 4
hw.perflevel0.l2cachesize: 12582912
hw.perflevel1.name: Efficiency
hw.perflevel1.physicalcpu: 4
hw.perflevel1.logicalcpu: 4
hw.perflevel1.cpusperl2: 4
hw.perflevel1.l2cachesize: 4194304
machdep.cpu.brand_string: Apple M1
"""


def mac(translated=0):
    displays = {"SPDisplaysDataType": [{"sppci_model": "Apple M1", "sppci_cores": "8"}]}
    answers = {
        "-a": SYSCTL,
        "sysctl.proc_translated": f"sysctl.proc_translated: {translated}",
        "-json": json.dumps(displays),
    }
    return macos.read(lambda *command: answers[command[1]])


def test_a_mac():
    found = mac()
    cpu = found.cpu
    assert (cpu.model, cpu.performance_cores, cpu.efficiency_cores) == ("Apple M1", 4, 4)
    assert [(cache.level, cache.total_kib) for cache in cpu.caches] == [(2, 16384)]
    assert (cpu.instruction_sets, found.memory_gib, found.gpus[0].cores) == (["fphp"], 16, 8)
    assert "private-name" not in found.model_dump_json()


def test_rosetta_is_emulation():
    assert (mac().platform.emulated, mac(translated=1).platform.emulated) == (False, True)


def record(relation, body):
    return struct.pack("<II", relation, 8 + len(body)) + body


def core(efficiency_class, mask):
    return record(0, struct.pack("<BB20xHQH6x", 0, efficiency_class, 1, mask, 0))


def test_a_windows_pc_with_two_kinds_of_core():
    cache = record(2, struct.pack("<BBHII36x", 3, 12, 64, 12 * 2**20, 0))
    records = record(3, bytes(40)) + core(1, 0b11) + core(0, 0b100) + core(0, 0b1000) + cache
    info = {"brand_raw": "12th Gen Intel(R) Core(TM) i3-1215U", "flags": ["avx2", "mmx"]}
    found = windows.describe(info, records, allowed=[0, 1, 2])
    cpu = found.cpu
    assert (cpu.sockets, cpu.physical_cores, cpu.logical_cpus, cpu.efficiency_cores) == (1, 3, 4, 2)
    assert (cpu.caches[0].total_kib, cpu.instruction_sets) == (12288, ["avx2"])
    assert (found.usable_cpus, found.default_threads) == (3, 2)
