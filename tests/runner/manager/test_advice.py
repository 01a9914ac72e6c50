import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from benchsuite_registry.analysis.doctor import gpu_rules
from benchsuite_registry.analysis.doctor.context import SetupContext
from benchsuite_runner.hardware.cards import Card
from benchsuite_runner.hardware.cuda import has_kernels
from benchsuite_runner.manager import advice as module
from benchsuite_runner.manager.discovery import Frameworks, Installed
from benchsuite_runner.manager.interpreters import separate_environment
from benchsuite_runner.manager.local_machine import LocalMachine
from benchsuite_runner.manager.plan import plan_cases
from benchsuite_runner.manager.recorder import start_run
from benchsuite_runner.options import RunOptions
from benchsuite_runner.protocol import Accelerator
from benchsuite_runner.schema.evidence import ProbeResults
from benchsuite_runner.schema.fingerprint import Fingerprint, FrameworkSoftware
from tests.support.commands import ROOT

CUDA_12 = {"cuda": "12.6", "cuda_architectures": "sm_50 sm_60 sm_70 sm_75 sm_80 sm_86 sm_90"}
CUDA_13 = {"cuda": "13.0", "cuda_architectures": "sm_75 sm_80 sm_90 sm_100 sm_120"}
RADEON, ARC = Card("amd", "AMD GPU (gfx1100)"), Card("intel", "Intel Arc B-Series GPU")
T4 = Accelerator("cuda", 0, ["fp32"], "Tesla T4")
INSTALL_TORCH = "run `/opt/env/bin/python -m benchsuite_runner.install torch`."
INSTALL_TENSORFLOW = INSTALL_TORCH.replace("torch", "tensorflow")


@pytest.fixture(autouse=True)
def _installed_with_pip(monkeypatch):
    monkeypatch.setattr(sys, "prefix", "/opt/env")
    monkeypatch.setattr(sys, "executable", "/opt/env/bin/python")
    for name in ("CUDA_VISIBLE_DEVICES", "KAGGLE_KERNEL_RUN_TYPE", "COLAB_RELEASE_TAG"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def machine(monkeypatch):
    def make(libraries=(), gpu=None, image=None, system="linux", cards=(), name="torch", **found):
        monkeypatch.setattr(module, "listed_cards", lambda _: list(cards))
        hardware = Fingerprint(
            cpu={"architecture": "aarch64" if system == "macos" else "x86_64"},
            gpus=[{"model": "Card", "compute_capability": gpu[0]}] if gpu else [],
            driver_version=gpu and gpu[1],
            platform={"os": system},
            software={"image": image},
        )
        software = FrameworkSoftware(version="2.13.0", libraries=dict(libraries))
        hardware.software.frameworks[name] = software
        return LocalMachine(hardware, Frameworks({name: Installed(software, **found)}))

    return make


def advice(machine):
    return " ".join(module.gpu_notices(machine.fingerprint, machine.frameworks))


CUDA_IMAGE, CUDA_13_IMAGE = "benchsuite:cuda-0.1.0", "benchsuite:cuda13-0.1.0"
SITUATIONS = [
    ({"image": CUDA_13_IMAGE}, '--gpus all -v "${PWD}:/results" benchsuite:cuda13`'),
    ({"gpu": ("8.6", "580.95")}, f"this build has no CUDA; {INSTALL_TORCH}"),
    ({"gpu": ("8.6", "580.95"), "system": "windows"}, INSTALL_TORCH),
    ({"gpu": ("8.6", "580.95"), "image": "benchsuite:cpu-0.1.0"}, "FLAVOUR=cuda -t"),
    ({"libraries": CUDA_13, "gpu": ("7.5", "550.90")}, f"this one is 550.90; {INSTALL_TORCH}"),
    ({"libraries": CUDA_13, "gpu": ("7.5", "550.90"), "image": CUDA_13_IMAGE}, "FLAVOUR=cuda -t"),
    ({"libraries": CUDA_12, "gpu": ("7.5", "470.82"), "image": CUDA_IMAGE}, "update the driver"),
    ({"libraries": CUDA_12, "gpu": ("6.1", "440.33")}, "`sudo ubuntu-drivers install`), and run"),
    ({"libraries": CUDA_13, "gpu": ("6.0", "580.95")}, f"capability 6.0); {INSTALL_TORCH}"),
    ({"libraries": CUDA_12, "gpu": ("12.0", "580.95"), "image": CUDA_IMAGE}, "FLAVOUR=cuda13"),
    ({"libraries": CUDA_12, "gpu": ("3.7", "525.60")}, "no supported version"),
    ({"libraries": CUDA_12, "gpu": ("8.6", "580.95"), "name": "tensorflow"}, INSTALL_TENSORFLOW),
    ({"gpu": ("8.6", "580.95"), "name": "tensorflow", "system": "windows"}, "`wsl --install`"),
    ({"cards": [Card("nvidia", "NVIDIA GPU")]}, "its driver does not answer"),
    ({"cards": [RADEON]}, f"(gfx1100) needs its ROCm build; {INSTALL_TORCH}"),
    ({"cards": [RADEON], "libraries": {"rocm": "7.2"}}, "usermod -aG render,video"),
    ({"cards": [RADEON], "system": "windows"}, "BENCHSUITE_TORCH_PYTHON"),
    ({"cards": [ARC], "system": "windows"}, f"needs its XPU build; {INSTALL_TORCH}"),
    ({"cards": [ARC], "image": "benchsuite:cpu-0.1.0"}, "`make run`"),
    ({"system": "macos", "name": "tensorflow"}, "tensorflow-metal"),
]


@pytest.mark.parametrize(("situation", "fix"), SITUATIONS)
def test_each_reason_for_an_unused_gpu_has_its_fix(machine, situation, fix):
    said = advice(machine(**situation))
    assert fix in said and "CPU" in said


def test_nothing_is_said_without_a_usable_gpu_or_with_one_that_works(machine):
    assert advice(machine(CUDA_12)) == ""
    assert advice(machine(cards=[RADEON], name="tensorflow")) == ""
    assert advice(machine(CUDA_12, ("7.5", "550.90"), accelerators=[T4])) == ""


def test_a_problem_is_printed_even_where_the_gpu_is_usable(machine):
    found = machine(name="tensorflow", accelerators=[T4], problems=["cuda:0: XLA does not work"])
    assert advice(found) == "TensorFlow on cuda:0: XLA does not work."


def test_the_command_fits_how_benchsuite_was_installed(machine, monkeypatch):
    card = {"gpu": ("8.6", "580.95")}
    monkeypatch.setenv("KAGGLE_KERNEL_RUN_TYPE", "Interactive")
    assert "`!PYTHONPATH=" in advice(machine(**card))
    monkeypatch.delenv("KAGGLE_KERNEL_RUN_TYPE")
    monkeypatch.setenv("BENCHSUITE_TORCH_PYTHON", "other")
    assert advice(machine(**card)).endswith("and unset BENCHSUITE_TORCH_PYTHON.")
    monkeypatch.setattr(sys, "executable", r"C:\My Files\python.exe")
    assert r'`& "C:\My Files\python.exe" -m' in advice(machine(**card, system="windows"))


def test_the_command_for_a_clone_runs(machine, monkeypatch):
    monkeypatch.setattr(sys, "prefix", str(ROOT / ".venv"))
    monkeypatch.setattr(sys, "executable", sys._base_executable)
    command = shlex.split(advice(machine(gpu=("8.6", "580.95"))).split("`")[1])
    assert Path(command[1]) == ROOT / "tools/install.py"
    assert "PyTorch" in subprocess.check_output([*command, "--dry-run"], text=True)


def test_condas_own_environments_are_not_taken_for_a_frameworks(monkeypatch):
    assert separate_environment("torch") == Path("/opt/env/envs/torch")
    monkeypatch.setattr(sys, "base_prefix", "/opt/env")
    assert separate_environment("torch").parent.name != "envs"


@pytest.mark.parametrize(
    ("devices", "said"), [([], "cuda:0 (Tesla T4) and the CPU"), (["cpu"], "the CPU")]
)
def test_a_run_names_the_devices_that_it_will_use(machine, devices, said):
    found = machine(CUDA_12, ("7.5", "550.90"), accelerators=[T4])
    bundle = planned(found, devices=devices)
    assert module.devices_in_use(bundle, found.frameworks) == [f"PyTorch will use {said}."]


@pytest.mark.parametrize(
    ("situation", "rule"),
    [
        ({"libraries": {"blas": "mkl"}, "gpu": ("8.6", "580.95")}, gpu_rules.cpu_only_build),
        ({"libraries": CUDA_13, "gpu": ("6.0", "580.95")}, gpu_rules.gpu_not_supported),
        ({"libraries": CUDA_13, "gpu": ("7.5", "550.90")}, gpu_rules.gpu_not_supported),
        ({"cards": [RADEON]}, gpu_rules.gpu_unused),
    ],
)
def test_doctor_gives_the_same_command(machine, situation, rule):
    found = machine(**situation)
    bundle = planned(found)
    given = module.advice_by_framework(found.fingerprint, found.frameworks)
    finding = rule(SetupContext(ProbeResults(bundle, every_device=True, gpu_advice=given)))
    assert finding.fix.endswith(INSTALL_TORCH)


def test_kernels_run_on_later_cards_of_their_generation_and_ptx_on_any_later():
    assert has_kernels("sm_60", "6.1") and not has_kernels("sm_61", "6.0")
    assert has_kernels("compute_90", "12.0") and not has_kernels("sm_90", "12.0")


def planned(machine, **choices):
    options = RunOptions(workloads="matmul", **choices)
    return start_run(options, machine, plan_cases(options, machine)).bundle
