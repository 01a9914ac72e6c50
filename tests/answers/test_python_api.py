"""`doctor`, `explain`, `predict` and `run(model=...)` from Python, and options for stored runs."""

import json
import re
import runpy
import warnings

import pytest

import benchsuite
from benchsuite_runner.manager.discovery import Frameworks, Installed
from benchsuite_runner.manager.local_machine import LocalMachine
from benchsuite_runner.manager.recorder import resume_run
from benchsuite_runner.manager.user_model import factory_reference
from benchsuite_runner.schema.bundle import Plan
from benchsuite_runner.schema.case import CaseKey
from tests.support.bundles import bundle, case, parsed, write
from tests.support.commands import as_json
from tests.support.interpreters import interpreter

VM = "shared VM, 2 cores"
NOTEBOOK = """
import torch

def alone():
    import torch
    return torch.nn.Linear(4, 4), torch.ones(2, 4)

def needs_the_notebook():
    return torch.nn.Linear(4, 4), torch.ones(2, 4)
"""


@pytest.mark.usefixtures("built_registry")
def test_doctor_returns_what_the_command_prints_and_obeys_its_options():
    result = benchsuite.doctor(VM, framework="torch")
    assert isinstance(result, benchsuite.DoctorResult)
    assert (result.verdict, result.findings) == ("healthy", []) and "healthy" in repr(result)
    assert result.to_json() == as_json("doctor", VM, "--framework", "torch")
    assert {probe["framework"] for probe in result.to_json()["probes"]} == {"torch"}
    with pytest.raises(benchsuite.InputError, match="no case with cuda"):
        benchsuite.doctor(VM, device="cuda")


@pytest.mark.usefixtures("built_registry")
def test_explain_of_stored_sides_obeys_its_options_or_refuses_them(tmp_path):
    def machine(name, gpu_seconds):
        on_gpu = [case(seconds=gpu_seconds * n, device="cuda", batch_size=n) for n in (4, 8)]
        return write(tmp_path / f"{name}.json", bundle(case(batch_size=4), *on_gpu, cpu=name))

    def explained(**options):
        found = benchsuite.explain(machine("a", 0.02), machine("b", 0.01), **options).to_json()
        return [(f["batch_size"], round(f["speedup"]), f["inferred"]) for f in found["findings"]]

    assert explained() == [(4, 2, False), (8, 2, False)]
    assert explained(device="cuda", batch_size=4) == [(4, 2, False)]
    assert explained(device="cpu") == [(4, 1, False)]
    with pytest.raises(benchsuite.InputError, match="no result with --framework=tensorflow"):
        explained(framework="tf")
    assert benchsuite.explain("p100", "t4").to_json()["findings"][0]["inferred"] is True


@pytest.mark.usefixtures("built_registry")
def test_a_function_from_a_notebook_is_a_model(tmp_path, monkeypatch):
    (cell := tmp_path / "cell.py").write_text(NOTEBOOK)
    defined = runpy.run_path(str(cell), run_name="__main__")
    with pytest.raises(benchsuite.InputError, match="must import or define torch"):
        factory_reference(defined["needs_the_notebook"])
    with pytest.raises(benchsuite.InputError, match="top-level function"):
        benchsuite.run(model=lambda: None)
    for name, value in interpreter(tmp_path).items():
        monkeypatch.setenv(name, value)
    with warnings.catch_warnings(record=True):
        result = benchsuite.predict(model=defined["alone"], device="cpu", samples=20, rounds=1)
    # On hardware that the reference data has, other machines are predicted too.
    (here,) = [each for each in result.predictions if each.basis == "measured here"]
    assert isinstance(here, benchsuite.Prediction)
    assert here.epoch_seconds == pytest.approx(10 * here.step_seconds)
    assert json.loads(json.dumps(result.to_json()))["workload"] == "custom/notebook.alone"
    assert re.search(r"^notebook\.alone\. .* with 20\S* weights", str(result), re.MULTILINE), result


def test_resuming_a_run_of_a_model_without_it_has_one_remedy():
    stopped = parsed(bundle(case("custom/net.make"), complete=False))
    key = CaseKey(**stopped.cases[0].model_dump(include=set(CaseKey.model_fields)))
    stopped.plan = Plan(profile="quick", rounds=9, max_rounds=9, cases=[key])
    software = stopped.fingerprint.software.frameworks["torch"]
    machine = LocalMachine(stopped.fingerprint, Frameworks({"torch": Installed(software)}))
    with pytest.raises(benchsuite.InputError) as caught:
        resume_run(stopped, machine)
    assert (
        str(caught.value) == "that run measures custom/net.make; add the same --model to resume it"
    )
