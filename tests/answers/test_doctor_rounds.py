"""Which rounds `doctor` takes, on a scripted machine. The real ones are in `test_commands.py`."""

import collections
import os

import pytest

from benchsuite.flows.doctor import probe_setup
from benchsuite_registry.analysis.doctor.diagnosis import diagnose
from benchsuite_runner.manager.discovery import Frameworks, Installed
from benchsuite_runner.manager.doctor_probes import ProbeRunner
from benchsuite_runner.manager.environment import user_settings
from benchsuite_runner.manager.local_machine import LocalMachine
from benchsuite_runner.manager.rounds import Listener
from benchsuite_runner.manager.supervisor import Outcome, Supervisor
from benchsuite_runner.manager.tasks import worker_setup
from benchsuite_runner.options import RunOptions
from benchsuite_runner.schema.case import Round
from benchsuite_runner.schema.fingerprint import Cpu, Fingerprint, FrameworkSoftware
from benchsuite_runner.suite.workloads import WORKLOADS
from tests.support.bundles import one_round

PROBES = ("matmul", "membw", "launch", "resnet18-infer")


@pytest.fixture
def doctor(store, tmp_path, monkeypatch):
    """`as_is` and `clean` give some workloads' slowdown in each round, and the others have none."""
    for name in user_settings():
        monkeypatch.delenv(name)
    hardware = Fingerprint(cpu=Cpu(physical_cores=4, logical_cpus=4, instruction_sets=["avx2"]))
    machine = LocalMachine(hardware, Frameworks({"torch": Installed(FrameworkSoftware(), [])}))

    def run(threads=None, as_is=None, clean=None):
        if threads:
            monkeypatch.setenv("OMP_NUM_THREADS", str(threads))
        rounds = {"as is": collections.Counter(), "clean": collections.Counter()}

        def measure(supervisor, cases):
            side, script = ("clean", clean) if supervisor.mode == "clean" else ("as is", as_is)
            _, environment = worker_setup(cases[0], tmp_path, supervisor.mode)
            used = int({**os.environ, **environment}.get("OMP_NUM_THREADS", 4))
            for case in cases:
                key = case.key
                slowdown = (script or {}).get(key.workload, [1] * 5)[rounds[side][key.workload]]
                rounds[side][key.workload] += 1
                timed = Round.model_validate(one_round(0.01 * slowdown), strict=False)
                yield Outcome(case, "ok", round=timed, settings={"intra_op_threads": used})

        monkeypatch.setattr(Supervisor, "measure", measure)
        setup = probe_setup(
            machine, RunOptions(frameworks=("torch",)), store.reader(), tmp_path, Listener()
        )
        codes = [finding.code for finding in diagnose(setup).findings]
        return codes, rounds["as is"], rounds["clean"]

    return run


def test_a_machine_with_no_suspect_gets_one_round(doctor):
    assert doctor() == ([], dict.fromkeys(PROBES, 1), {})


def test_a_harmless_setting_gets_one_round_of_each_side(doctor):
    assert doctor(4) == ([], dict.fromkeys(PROBES, 1), dict.fromkeys(PROBES, 1))


def test_slow_clean_rounds_do_not_hide_a_fault(doctor):
    codes, as_is, clean = doctor(1, {"matmul": [2, 2, 2]}, {"matmul": [1.5, 1.4, 1]})
    assert (codes, as_is["matmul"], clean["matmul"]) == (["too-few-threads"], 3, 3)
    assert (as_is["membw"], clean["membw"]) == (2, 1)


def test_slow_rounds_with_the_users_settings_are_no_fault(doctor):
    codes, as_is, clean = doctor(1, {"matmul": [2, 2, 1]})
    assert (codes, as_is["matmul"]) == ([], 3) and as_is == clean


def test_surplus_threads_are_found_though_only_small_steps_suffer(doctor):
    codes, as_is, clean = doctor(32, {"mlp-mnist-train": [4, 4, 4]})
    assert (codes, as_is["mlp-mnist-train"], clean["mlp-mnist-train"]) == (
        ["too-many-threads"],
        3,
        3,
    )


def test_a_fault_with_no_setting_to_drop_is_confirmed(doctor):
    assert doctor(as_is={"matmul": [50, 1]}) == ([], dict.fromkeys(PROBES, 2), {})
    assert doctor(as_is={"matmul": [50, 50]})[0] == ["below-the-hardware"]


def test_the_probes_do_the_same_work_as_in_a_run(monkeypatch):
    definitions = {}

    def measure(supervisor, cases):
        definitions.update({c.workload.name: c.spec(supervisor.timing)["workload"] for c in cases})
        return []

    monkeypatch.setattr(Supervisor, "measure", measure)
    machine = LocalMachine(Fingerprint(), Frameworks({"torch": Installed(FrameworkSoftware())}))
    runner = ProbeRunner(machine, RunOptions(), None)
    runner.measure(runner.usual_cases())
    assert definitions == {name: WORKLOADS[name].definition() for name in PROBES}
