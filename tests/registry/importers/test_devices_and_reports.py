"""Environment reports, and where a log ran. The texts are written for this test."""

import pytest

from benchsuite_registry.importers.parse import paste_json, read_paste
from tests.registry.importers.test_trainers import TIMM, bar

CARD = "GPU 0: NVIDIA GeForce RTX 3060 Laptop GPU (UUID: GPU-1)\n"
LOG = "Epoch 1/1\n40/40 - 12s - loss: 1 - 12s/epoch - 300ms/step\n"
BARS = "".join(bar("train: ", 80, 80, clock) + "\n" for clock in ("00:44", "00:40"))
ARC = (
    "PyTorch version: 2.9.0+xpu\nIs CUDA available: False\nGPU models and configuration: No CUDA\n"
    "Is XPU available: True\nIntel GPU models detected:\n"
    "* [0] _XpuDeviceProperties(name='Intel(R) Arc(TM) B580 Graphics', type='gpu')\n"
    "* [1] _XpuDeviceProperties(name='Intel(R) UHD Graphics 770', type='gpu')\n"
)

REPORTS = {
    "diffusers": (
        "- Platform: Windows-10-10.0.22631-SP0\n- Accelerator: NVIDIA GeForce RTX 4070, 12282 MiB",
        {"gpu_models": ["NVIDIA GeForce RTX 4070"], "gpu_memory_mib": [12282]},
    ),
    "accelerate": (
        "- Platform: Linux-6.8-x86_64\n- System RAM: 62.5 GB\n- GPU type: NVIDIA A10G",
        {"gpu_models": ["NVIDIA A10G"], "memory_gib": 62.5, "architecture": "x86_64"},
    ),
    "yolo checks": (
        "RAM        31.35 GB\nCPU        Intel Xeon 2.00GHz\nCPU count  4\n"
        "GPU        Tesla T4, 15095MiB\nGPU count  2",
        {"gpu_models": ["Tesla T4"] * 2, "logical_cpus": 4, "cpu_model": "Intel Xeon 2.00GHz"},
    ),
    "Lightning": ("* CUDA:\n\t- GPU:\n" + "\t\t- NVIDIA L4\n" * 2, {"gpu_count": 2}),
    "fastfetch": (
        " /\\   CPU: AMD Ryzen 7 7840HS (16) @ 5.14 GHz\n/  \\  GPU 1: AMD Radeon 780M [Integrated]\n"
        "|  |  GPU 2: NVIDIA GeForce RTX 4060 [Discrete]\n|__|  Memory: 3.1 GiB / 30.5 GiB (10%)",
        {"gpu_models": ["NVIDIA GeForce RTX 4060"], "logical_cpus": 16, "memory_gib": 30.5},
    ),
    "dxdiag, with two screens": (
        "  Memory: 32768MB RAM\n"
        + "  Card name: AMD Radeon RX 6600\n Display Memory: 24000 MB\n" * 2,
        {"gpu_models": ["AMD Radeon RX 6600"], "gpu_memory_mib": [None], "memory_gib": 32},
    ),
    "systeminfo": (
        "Processor(s):   2 Processor(s) Installed.\nTotal Physical Memory:   65,536 MB",
        {"sockets": 2, "memory_gib": 64},
    ),
    "rocm-smi": (
        "".join(
            f"GPU[{n}]\t: {key}: \tRadeon RX 7900 XTX\n"
            for key in ("Device Name", "Card Series")
            for n in (0, 1)
        ),
        {"gpu_models": ["Radeon RX 7900 XTX"] * 2},
    ),
    "typed, above a dump": ("- **GPU:** RTX 3060\n- CPU: i5-11400H\n" + CARD, {"gpu_count": 1}),
    "ComfyUI": ("Device: cuda:0 NVIDIA GeForce RTX 2060 : cudaMallocAsync", {"gpu_count": 1}),
    "an Arc": (ARC, {"gpu_models": ["Intel(R) Arc(TM) B580 Graphics"]}),
    "system_profiler": (
        '{"chip_type": "Apple M2", "number_processors": "proc 8:4:4", "physical_memory": "8 GB"}%',
        {"cpu_model": "Apple M2", "physical_cores": 8, "memory_gib": 8},
    ),
    "nvidia-smi in a loop": (
        "name, utilization.gpu [%]\n" + "Tesla T4, 5 %\n" * 4,
        {"gpu_count": 1},
    ),
    "nvidia-smi ten times a second": (
        "timestamp, name, memory.used\n"
        + "".join(f"2025/01/01 10:00:00.{ms}, Tesla T4, 1 MiB\n" for ms in (100, 103, 200, 203)),
        {"gpu_count": 2},
    ),
}

# Each machine's GPU or else its CPU, and its logs' devices.
PLACES = {
    "Lightning": (CARD + "GPU available: True (cuda), used: False\n" + LOG, [("3060", ["cpu"])]),
    "TensorFlow": (CARD + "Skipping registering GPU devices...\n" + LOG, [("3060", ["cpu"])]),
    "a script's own line": (CARD + "Using cpu device\n" + LOG, [("3060", ["cpu"])]),
    "a check below the log": (
        f"{CARD}{LOG}>>> torch.cuda.is_available()\nFalse",
        [("3060", ["cpu"])],
    ),
    "code is not output": (
        CARD + "device = 'cpu' if not gpu else 'cuda'\n" + LOG,
        [("3060", ["cuda"])],
    ),
    "a warning that turns out wrong": (
        CARD + "GPU will not be used.\nCreated device /job:localhost/device:GPU:0\n" + LOG,
        [("3060", ["cuda"])],
    ),
    "an Arc": (ARC + LOG, [("B580", ["xpu"])]),
    "headings": (f"{CARD}With CPU:\n{BARS}## GPU\n{BARS}", [("3060", ["cpu", "cuda"])]),
    "labels": (
        CARD + "CPU training time per epoch: 9 min\nGPU training time per epoch: 1 min",
        [("3060", ["cpu", "cuda"])],
    ),
    "a heading over a dump": (f"## CPU\n\nsome words\n\n{CARD}{LOG}", [("3060", ["cuda"])]),
    "a list of parts": (f"RTX 4070\ni7-12700K\n{LOG}", [("4070", ["cuda"])]),
    "machines in headings": (
        f"**M1 Pro**\n{BARS}On my RTX 4070:\n{BARS}### Ryzen 5 5600X\n{BARS}",
        [("M1 Pro", ["mps"]), ("4070", ["cuda"]), ("5600X", ["cpu"])],
    ),
    "machines in labels": (
        "RTX 4070: 45 s/epoch\nT4: 2 min per epoch",
        [("4070", ["cuda"]), ("T4", ["cuda"])],
    ),
    "logs after both dumps": (
        f"{CARD}and\nGPU 0: Tesla T4 (UUID: GPU-2)\nT4:\n{BARS}RTX 3060:\n{BARS}",
        [("3060", ["cuda"]), ("T4", ["cuda"])],
    ),
}


def read(text):
    return paste_json(read_paste(text.encode()))


@pytest.mark.parametrize("name", REPORTS)
def test_a_report_gives_its_hardware(name):
    text, wanted = REPORTS[name]
    (record,) = read(text)["records"]
    assert {key: record["hardware"][key] for key in wanted} == wanted


@pytest.mark.parametrize("name", PLACES)
def test_a_log_is_filed_under_the_machine_and_device_that_ran_it(name):
    text, wanted = PLACES[name]
    for record, (model, devices) in zip(read(text)["records"], wanted, strict=True):
        hardware = record["hardware"]
        assert model in (hardware["gpu_models"] or [hardware["cpu_model"]])[0]
        assert [timing["device"] for timing in record["timings"]] == devices


@pytest.mark.parametrize(
    ("text", "found"),
    [
        (PLACES["Lightning"][0], {"gpu-unused": "line 2"}),
        (PLACES["headings"][0], {}),
        ("Torch 2.3.1+cpu\n" + LOG, {"cpu-only-build": "line 1"}),
        (TIMM.format(199), {"slow-loader": "line 1: 62%"}),
        ("Epoch 1 took 90 s\nEpoch 2 took 30 s", {"warm-up": "line 1"}),
    ],
)
def test_what_explains_a_slow_run_is_named_with_its_line(text, found):
    findings = {finding["code"]: finding["evidence"] for finding in read(text)["findings"]}
    assert findings.keys() == found.keys()
    assert all(findings[code].startswith(start) for code, start in found.items())
