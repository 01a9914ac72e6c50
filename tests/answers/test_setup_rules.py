"""Each rule of `doctor`, on made-up evidence of its cause and of a healthy machine."""

import copy

import pytest

from benchsuite_registry.analysis.doctor import (
    cpu_rules,
    diagnosis,
    fallback_rules,
    gpu_rules,
    system_rules,
)
from benchsuite_registry.analysis.doctor.context import SetupContext
from benchsuite_registry.analysis.results.records import timings_of
from benchsuite_runner.schema.evidence import ProbeResults
from tests.support.bundles import bundle, case, parsed, write
from tests.support.commands import ROOT, as_json
from tests.support.rules import rules_in

CARD = {"model": "Card", "memory_mib": 8192, "compute_capability": "8.6", "cores": 2000}
CARD |= {"power_limit_watts": 200.0, "max_pcie_width": 16}
# A GPU at its normal power cap is a false alarm.
BUSY_GPU = {"load": 0.95, "memory_mib": 3000.0, "watts": 199.0, "pcie_width": 16}
BUSY_GPU["throttle_reasons"] = ["power_cap"]


def machine(slowdown=1.0, threads=4, settings=None, conditions=None, gpu=None, extra=(), **parts):
    """A healthy four-core machine with a GPU, but for the changes."""
    cpu = [case("matmul", 0.005 * slowdown), case("resnet18-infer", 0.03 * slowdown)]
    on_gpu = case("matmul", 0.0002, device="cuda", gpu_model="Card")
    for each in (*cpu, on_gpu):
        each["settings"] = {"intra_op_threads": threads, **(settings or {})}
        for one in each["rounds"]:
            one["conditions"] = {"other_load": 0.1, "cpu_celsius": 70.0, **(conditions or {})}
            one["conditions"]["gpus"] = [BUSY_GPU | (gpu or {})] if each is on_gpu else []
    document = bundle(
        *cpu, *([on_gpu] if parts.pop("gpu_runs", True) else []), *extra, driver="570.1"
    )
    hardware = document["fingerprint"]
    hardware["cpu"]["instruction_sets"] = ["avx2"]
    hardware["gpus"] = [CARD]
    libraries = parts.pop("libraries", {"cuda": "12.6", "cuda_architectures": "sm_80 sm_90"})
    hardware["software"]["frameworks"]["torch"]["libraries"] = libraries
    return parsed({**document, "fingerprint": hardware | parts})


def probed(measured, peers=(), **evidence):
    return SetupContext(ProbeResults(measured, **evidence), peers)


def fading():
    hot = copy.deepcopy(machine(conditions={"cpu_celsius": 99.0}))
    for each in hot.cases:
        each.rounds[-1].blocks = [
            (steps, 1.5 * seconds) for steps, seconds in each.rounds[0].blocks
        ]
    return hot


TWO_GPUS = [
    case(seconds=0.04, device="cuda"),
    case(seconds=0.16, device="cuda", variant="data-parallel", device_count=2),
]
CAP = {"ONEDNN_MAX_CPU_ISA": "SSE41"}
SLOW_CARD = bundle(case("matmul", 1 / 2000, device="cuda", gpu_model="RTX 4070"), gpus=["RTX 4070"])
FAULTS = [
    ("gpu-slower-than-its-model", probed(parsed(SLOW_CARD))),
    ("too-many-threads", probed(machine(4, threads=64), clean=machine())),
    (
        "too-many-threads",
        probed(machine(4, 8, conditions={"throttled_share": 0.9}, limits={"cpu_quota": 1.0})),
    ),
    ("too-few-threads", probed(machine(3, threads=1), clean=machine())),
    ("busy-machine", probed(machine(conditions={"other_load": 2.0}))),
    ("vector-instructions-lost", probed(machine(5), clean=machine(), settings=CAP)),
    ("vector-instructions-lost", probed(machine(5, settings=CAP))),
    ("vector-instructions-lost", probed(machine(platform={"emulated": True}))),
    (
        "efficiency-cores",
        probed(machine(limits={"affinity_cores": 4, "affinity_efficiency_cores": 4})),
    ),
    ("cpu-only-build", probed(machine(libraries={"blas": "mkl"}, gpu_runs=False))),
    (
        "gpu-architecture-missing",
        probed(machine(libraries={"cuda": "12.6", "cuda_architectures": "sm_90"})),
    ),
    ("gpu-driver", probed(machine(libraries={"cuda": "13.0"}))),
    ("gpu-unused", probed(machine(gpu_runs=False), every_device=True)),
    (
        "gpu-memory-spill",
        probed(machine(gpu={"memory_mib": 8150.0, "watts": 50.0}, platform={"os": "wsl"})),
    ),
    ("overheating", probed(machine(gpu={"throttle_reasons": ["thermal"]}))),
    ("overheating", probed(fading())),
    ("probe-failed", probed(machine(extra=[case("membw", status="invalid", reason="wrong")]))),
    ("slowed-by-environment", probed(machine(3), clean=machine(), settings={"KMP_ODD": "1"})),
    ("slower-than-like-machines", probed(machine(3), timings_of(machine()))),
    ("below-the-hardware", probed(machine(20))),
]
NOTES = [
    ("second-gpu-slower", probed(machine(extra=TWO_GPUS))),
    ("on-battery", probed(machine(conditions={"power_source": "battery"}))),
    ("narrow-pcie-link", probed(machine(gpu={"pcie_width": 1}))),
    ("small-shm", probed(machine(limits={"shm_mib": 64.0}))),
    ("windows-drive", probed(machine(platform={"os": "wsl"}), folder_filesystem="9p")),
]
HEALTHY = {
    "as it is": probed(machine(), timings_of(machine(0.7)), clean=machine(0.8), every_device=True),
    "an idle link": probed(machine(gpu={"pcie_width": 1, "load": 0.0})),
    "settings that cost nothing": probed(machine(threads=64), clean=machine(), settings=CAP),
    "hot but steady": probed(machine(conditions={"cpu_celsius": 99.0})),
}


def codes(findings):
    assert all(finding.evidence and finding.fix for finding in findings)
    return [finding.code for finding in findings]


@pytest.mark.parametrize(("code", "setup"), FAULTS, ids=[code for code, _ in FAULTS])
def test_a_fault_is_the_only_finding_and_the_verdict_is_setup(code, setup):
    result = diagnosis.diagnose(setup)
    assert (result.verdict, codes(result.findings)) == ("setup", [code])


@pytest.mark.parametrize(("code", "setup"), NOTES, ids=[code for code, _ in NOTES])
def test_what_was_not_confirmed_is_only_a_note(code, setup):
    result = diagnosis.diagnose(setup)
    assert (result.verdict, codes(result.notes)) == ("healthy", [code])


@pytest.mark.parametrize("name", HEALTHY)
def test_no_rule_fires_on_a_healthy_machine(name):
    result = diagnosis.diagnose(HEALTHY[name])
    assert (result.verdict, result.findings, result.notes) == ("healthy", [], [])


def test_every_rule_is_listed_tested_and_documented():
    written = rules_in(cpu_rules, gpu_rules, system_rules, fallback_rules)
    assert written == {*diagnosis.CAUSES, *diagnosis.FALLBACKS}
    page = (ROOT / "docs/doctor.md").read_text(encoding="utf-8")
    for rule in (*diagnosis.CAUSES, *diagnosis.FALLBACKS):
        assert any(rule(setup) for _, setup in FAULTS + NOTES), rule
    assert [code for code, _ in FAULTS + NOTES if f"`{code}`" not in page] == []


@pytest.mark.usefixtures("built_registry")
def test_someone_elses_bundle_is_judged_or_is_inconclusive(tmp_path):
    slow = tmp_path / "slow.json"
    slow.write_text(machine(20).to_json())
    assert as_json("doctor", slow)["verdict"] == "setup"
    assert as_json("doctor", "shared VM, 2 cores")["verdict"] == "healthy"
    for name, unknown in (
        ("n100", "speed (there are no measured rounds)"),
        (write(tmp_path / "unknown.json", bundle()), "the expected speed of the cpu device"),
    ):
        result = as_json("doctor", name)
        assert result["verdict"] == "inconclusive"
        assert result["unknown"][0] == unknown
