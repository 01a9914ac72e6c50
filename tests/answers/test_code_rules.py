"""The rules of `explain`, on made-up profiles of a model."""

import dataclasses

import pytest

from benchsuite_registry.analysis.diagnosis import remedies
from benchsuite_registry.analysis.diagnosis.devices import against_the_cpu
from benchsuite_registry.analysis.diagnosis.explanation import Explanation
from benchsuite_registry.analysis.diagnosis.profile_evidence import ProfileEvidence
from benchsuite_registry.analysis.doctor.diagnosis import Diagnosis
from benchsuite_registry.analysis.explain.reasons import reasons
from benchsuite_registry.analysis.roofline import Roofline
from benchsuite_registry.services.read_operations import comparison_of
from benchsuite_runner.protocol import ModelProfile
from tests.support.bundles import bundle, case, parsed, put
from tests.support.commands import ROOT, as_json

ROOF = Roofline(flops=1e11, bytes_per_second=2e10, launch_seconds=2e-6)
HEAVY = [(1e9, 1e7, 1e6)] * 8
SOUND = ModelProfile("torch", operations=HEAVY, batch_size=8, training=True, step_seconds=0.1)
SOUND = dataclasses.replace(SOUND, first_step_seconds=0.12, sweep=[(1, 0.013), (8, 0.1)])


def explained(context, setup="healthy"):
    machine = parsed(bundle(case())).fingerprint
    return Explanation("x", context, machine, Diagnosis(setup, [], [], [], []))


def model(gains=None, **changes):
    context = ProfileEvidence(dataclasses.replace(SOUND, **changes), ROOF)
    context.tried = {
        name: remedies.paired_result(remedies.Remedy(name, "line", {}), [gain, 1.01 * gain], [1, 1])
        for name, gain in (gains or {}).items()
    }
    return context


TINY = {"operations": [(2e3, 5e3, 32)] * 40, "step_seconds": 2e-4, "first_step_seconds": 3e-4}
CAUSES = [
    ("tiny-operations", model(**TINY, sweep=[(1, 2e-4), (8, 2e-4)])),
    ("tiny-operations", model(**TINY, sweep=[(1, 2e-4), (2, 5e-4), (8, 2e-4)])),
    ("cold-call", model(first_step_seconds=3.9)),
    ("debug-switch", model({"no-anomaly-detection": 5}, anomaly_detection=True)),
    ("debug-switch", model(launch_blocking=True, device="cuda")),
    ("recurrent-dropout", model({"no-recurrent-dropout": 2}, recurrent_dropout_layers=1)),
    ("denormal-weights", model({"no-denormals": 9}, denormal_share=0.3)),
    ("denormal-weights", model(denormal_share=0.3)),
    ("emulated-half-precision", model(half_slowdown=67)),
    ("slow-loader", model(loaded_step_seconds=0.5)),
    ("float-upload", model(device="cuda", copy_seconds=0.06)),
    ("unsynchronised-timing", model(device="cuda", unwaited_share=0.97)),
    (
        "memory-bandwidth-limit",
        model(
            operations=[(1e8, 2e9, 1e4)], weights=5e8, training=False, sweep=[(8, 0.1), (32, 0.1)]
        ),
    ),
    ("unexplained-slowness", model(step_seconds=8, first_step_seconds=8, sweep=[(1, 1), (8, 8)])),
]
SOUND_ONES = {
    "a model": model({"channels-last": 1.05, "lower-precision": 2}),
    "harmless denormals": model({"no-denormals": 1.0}, denormal_share=0.3),
    "native 16-bit arithmetic": model(half_slowdown=0.5),
}


@pytest.mark.parametrize(("code", "context"), CAUSES, ids=[code for code, _ in CAUSES])
def test_a_cause_is_named_alone(code, context):
    result = explained(context)
    assert [finding.code for finding in result.findings] == [code]
    assert result.verdict == ("code" if result.findings[0].fault else "hardware")
    assert f"`{code}`" in (ROOT / "docs/findings.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("name", SOUND_ONES)
def test_sound_code_on_a_healthy_setup_is_simply_this_hardware(name):
    result = explained(SOUND_ONES[name])
    assert (result.findings, result.evidence.bound, result.verdict) == ([], "compute", "hardware")
    assert explained(SOUND_ONES[name], "setup").verdict == "setup"
    assert explained(SOUND_ONES[name], "inconclusive").verdict == "inconclusive"


def test_a_remedy_that_gains_a_tenth_rules_out_the_hardware():
    result = explained(model({"channels-last": 1.19}))
    assert result.verdict == "code" and "measured to make a step 1.20×" in result.conclusion


def test_when_a_gpu_wins_and_when_it_has_paid_back_its_start():
    cpu = model(
        first_step_seconds=0.7,
        step_seconds=0.1,
        sweep=[(1, 0.002), (2, 0.02), (4, 0.003), (8, 0.1)],
    )
    gpu = model(
        device="cuda",
        first_step_seconds=2.27,
        step_seconds=0.01,
        sweep=[(n, 0.01) for n in (1, 2, 4, 8, 16)],
    )
    # After 18 calls: 2.27 + 17 × 0.01 = 2.44 against 0.7 + 17 × 0.1 = 2.40.
    wanted = {"wins_from_batch_size": 8, "pays_back_after_calls": 19}
    assert against_the_cpu(gpu, [cpu]) == wanted


def test_stored_results_say_why_one_machine_wins_one_job_and_loses_another(store):
    def machine(label, matmul, launch, resnet, mlp):
        probes = case("matmul", matmul), case("membw", 0.02), case("launch", launch)
        return bundle(*probes, case(seconds=resnet), case("mlp-mnist-train", mlp), label=label)

    put(store, machine("a", 0.008, 1e-6, 1.0, 0.002), machine("b", 0.002, 3e-6, 0.26, 0.006))
    found = [reason.to_json() for reason in reasons(comparison_of(store.reader(), ["a", "b"]))]
    assert [(f["workload"], f["code"], f["speedup"] > 1, f["inferred"]) for f in found] == [
        ("mlp-mnist-train", "overhead-bound", False, True),
        ("resnet18-train", "compute-bound", True, True),
    ]


@pytest.mark.usefixtures("built_registry")
def test_reported_results_get_only_what_their_figures_support():
    def first(*sides):
        finding = as_json("explain", *sides)["findings"][0]
        return finding["code"], finding["inferred"]

    assert first("rtx3060@device=cpu", "rtx3060") == ("cold-call", False)
    assert first("p100", "2x t4") == ("second-gpu-slower", True)
    assert first("n100", "14650hx") == ("no-evidence", False)
