"""Each kind of trap, in text written for this test."""

import json

import pytest

from benchsuite_registry.importers.parse import read_paste
from benchsuite_runner.errors import InputError
from benchsuite_runner.hardware.names import model_key

LSCPU = [("Architecture", "x86_64"), ("CPU(s)", "8"), ("On-line CPU(s) list", "0-7")]
LSCPU += [("Vendor ID", "AuthenticAMD"), ("Model name", "AMD Ryzen 5 3400G"), ("CPU family", "23")]
LSCPU += [
    ("Model", "24"),
    ("Thread(s) per core", "2"),
    ("Core(s) per socket", "4"),
    ("Socket(s)", "1"),
]
RYZEN = {"cpu_model": "AMD Ryzen 5 3400G", "logical_cpus": 8, "physical_cores": 4, "sockets": 1}
LABELS = {
    "German": "Architektur|CPU(s)|Liste der Online-CPU(s)|Anbieterkennung|Modellname|Prozessorfamilie|Modell|Thread(s) pro Kern|Kern(e) pro Sockel|Sockel",
    "Chinese": "架构|CPU|在线 CPU 列表|厂商 ID|型号名称|CPU 系列|型号|每个核的线程数|每个座的核数|座",
    "unknown": "Pensaernïaeth|Nifer|Rhestr|Gwerthwr|Enw|Teulu|Rhif|Edafedd|Creiddiau|Socedi",
}
AS_JSON = {"lscpu": [{"field": f"{key}:", "data": value} for key, value in LSCPU]}
PROCESSOR = (
    "processor\t: {0}\nmodel name\t: Testium X\nphysical id\t: 0\nsiblings\t: 2\ncore id\t: 0\n\n"
)

SAMPLES = {
    **{
        f"lscpu in {language}": (
            "\n".join(
                f"{label}：  {value}"
                for label, (_, value) in zip(labels.split("|"), LSCPU, strict=True)
            ),
            RYZEN,
        )
        for language, labels in LABELS.items()
    },
    "lscpu as JSON on one line": (json.dumps(AS_JSON), RYZEN),
    "lscpu as indented JSON": (json.dumps(AS_JSON, indent=3), RYZEN),
    "lscpu with two kinds of core": (
        "Architecture: aarch64\nCPU(s): 6\nModel name: Cortex-A53\nCore(s) per socket: 4\n"
        "Socket(s): 1\nModel name: Cortex-A72\nCore(s) per socket: 1\nSocket(s): 2",
        {"cpu_model": "Cortex-A53 + Cortex-A72", "physical_cores": 6, "sockets": 1},
    ),
    "lscpu cut off before its sockets": (
        "Architecture: x86_64\nCPU(s): 64\nThread(s) per core: 2\nCore(s) per socket: 16",
        {"logical_cpus": 64, "physical_cores": None},
    ),
    "cpuinfo": (
        PROCESSOR.format(0) + PROCESSOR.format(1),
        {"logical_cpus": 2, "physical_cores": 1},
    ),
    "cpuinfo cut short": (PROCESSOR.format(0), {"cpu_model": "Testium X", "logical_cpus": None}),
    "a truncated table with MIG rows": (
        "| NVIDIA-SMI 495.44    Driver Version: 470.57.02    CUDA Version: 11.4 |\n"
        "|   0  NVIDIA A100-SXM...  On   | 00000000:07:00.0 Off |          On |\n"
        "| N/A   30C    P0    50W / 400W |     24MiB / 40536MiB |     Default |\n"
        "|  0    7   0   0  |      3MiB /  4864MiB | 14      0 |  1   0    0  |",
        {
            "gpu_models": ["NVIDIA A100-SXM..."],
            "gpu_memory_mib": [40536],
            "driver_version": "470.57.02",
        },
    ),
    "a list with MIG lines": (
        "GPU 0: NVIDIA A30 (UUID: GPU-1)\n  MIG 1g.6gb Device 0: (UUID: MIG-1)\nGPU 1: NVIDIA A30 (UUID: GPU-2)",
        {"gpu_models": ["NVIDIA A30"] * 2},
    ),
    "a query": (
        "Driver Version : 535.10\nGPU 00000000:01:00.0\n  Product Name : NVIDIA L4\n  Serial Number : 1\n"
        "  FB Memory Usage\n    Total : 23034 MiB\n  BAR1 Memory Usage\n    Total : 32768 MiB",
        {"gpu_models": ["NVIDIA L4"], "gpu_memory_mib": [23034], "driver_version": "535.10"},
    ),
    "XML with a MIG device": (
        "<driver_version>535.10</driver_version><gpu id='1'><product_name>NVIDIA A30</product_name>"
        "<fb_memory_usage><total>24576 MiB</total></fb_memory_usage><mig_devices><mig_device>"
        "<fb_memory_usage><total>5952 MiB</total></fb_memory_usage></mig_device></mig_devices></gpu>",
        {"gpu_models": ["NVIDIA A30"], "gpu_memory_mib": [24576]},
    ),
    "a looping CSV": (
        "index, name, memory.total [MiB], driver_version\n"
        + "0, Tesla T4, 15360 MiB, 550.10\n" * 3,
        {"gpu_count": 1, "gpu_memory_mib": [15360], "driver_version": "550.10"},
    ),
    "collect_env on Windows": (
        "PyTorch version: 2.5.1\nOS: Microsoft Windows 11\nGPU models and configuration:\nGPU 0: RTX A2000\n"
        "GPU 1: RTX A4000\n\nNvidia driver version: 560.94\nCPU:\nArchitecture=9\nName=Testium X\n",
        {"gpu_models": ["RTX A2000", "RTX A4000"], "cpu_model": "Testium X", "architecture": None},
    ),
    "collect_env on a Mac": (
        "PyTorch version: 2.5.1\nOS: macOS 15.1 (arm64)\nGPU models and configuration: No CUDA\n"
        "Nvidia driver version: No CUDA\nCPU:\nApple M3",
        {"gpu_count": None, "cpu_model": "Apple M3", "driver_version": None},
    ),
    "system_profiler": (
        "Model Name: Mac mini\nChip: Apple M2\nTotal Number of Cores: 8 (4 performance and 4 efficiency)\n"
        "Memory: 24 GB\nGraphics/Displays:\nChipset Model: Apple M2\nTotal Number of Cores: 10",
        {
            "cpu_model": "Apple M2",
            "physical_cores": 8,
            "memory_gib": 24,
            "gpu_models": ["Apple M2"],
        },
    ),
    "sysctl": (
        "hw.memsize: 8589934592\nhw.memsize_usable: 8000000000\nmachdep.cpu.brand_string: Apple M1",
        {"cpu_model": "Apple M1", "memory_gib": 8},
    ),
    "TensorFlow's usable memory": (
        "with 1379 MB memory) -> physical GPU (device: 0, name: GeForce MX250, pci bus id: 0000:01:00.0, compute capability: 6.1)",
        {"gpu_models": ["GeForce MX250"], "gpu_memory_mib": [None]},
    ),
    "a truncated name that another tool completes": (
        "|   0  NVIDIA GeForce ...  Off  | 00000000:01:00.0  On | N/A |\n| 1W / 80W | 5MiB / 6144MiB |\n"
        "StreamExecutor device (0): NVIDIA GeForce RTX 2060, Compute Capability 7.5",
        {"gpu_models": ["NVIDIA GeForce RTX 2060"], "gpu_memory_mib": [6144]},
    ),
}


@pytest.mark.parametrize("name", SAMPLES)
def test_a_dump_gives_one_machine_and_invents_nothing(name):
    text, wanted = SAMPLES[name]
    (record,) = read_paste(text.encode()).records
    summary = record.fingerprint.summary()
    assert {key: summary[key] for key in wanted} == wanted and not record.timings


@pytest.mark.parametrize(
    "spellings",
    [
        ("Intel(R) Core(TM) i7-8550U CPU @ 1.80GHz", "intel core i7 8550u", "i7-8550U"),
        ("AMD Ryzen 7 7840HS w/ Radeon 780M Graphics", "Ryzen 7 7840HS"),
        ("NVIDIA GeForce RTX 3060", "GeForce RTX 3060", "RTX3060"),
    ],
)
def test_one_model_spelled_several_ways_is_one_model(spellings):
    assert len(set(map(model_key, spellings))) == 1
    assert model_key(spellings[-1] + " Ti") != model_key(spellings[0])


@pytest.mark.parametrize("text", ["", "Hello: world", "NVIDIA-SMI has failed because ..."])
def test_text_with_nothing_to_read_lists_the_forms(text):
    with pytest.raises(InputError, match=r"Supported formats: .*Keras logs.*lscpu"):
        read_paste(text.encode())
