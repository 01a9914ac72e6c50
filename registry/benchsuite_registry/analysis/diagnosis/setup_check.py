"""A brief check of the setup, from the limits that were measured in the script's own process."""

import dataclasses

from benchsuite_registry.analysis import formatting
from benchsuite_registry.analysis.diagnosis.evidence import StepEvidence
from benchsuite_registry.analysis.doctor.cpu_rules import FAR_BELOW
from benchsuite_registry.analysis.doctor.diagnosis import Diagnosis
from benchsuite_registry.analysis.finding import Finding
from benchsuite_runner.hardware.expected import cpu_flops, gpu_flops
from benchsuite_runner.schema.fingerprint import Fingerprint
from benchsuite_runner.script_spec import Change
from benchsuite_runner.trace import ScriptFacts

_NOT_RUN = "the full set-up check, which `benchsuite doctor` runs"


def busy_machine(evidence: StepEvidence) -> Finding | None:
    if not evidence.competed_for_cpus:
        return None
    load, facts = evidence.trace.other_load or 0, evidence.facts
    cores = (facts.cores or 1) * facts.local_ranks
    free = max(round((cores - load) / facts.local_ranks), 1)
    # Threads that share a core with another program wait for each other in every operator.
    fewer = facts.framework == "torch" and (facts.threads or 1) > free
    return Finding(
        "busy-machine",
        f"Other programs kept {load:.1f} of {cores} CPUs busy while the script ran.",
        "Close them" + (f", or try torch.set_num_threads({free})." if fewer else "."),
        fault=False,
        title="Other programs take the CPUs",
        change=Change(variables={"OMP_NUM_THREADS": str(free)}) if fewer else None,
    )


def _cpu_fallback(evidence: StepEvidence, machine: Fingerprint) -> Finding | None:
    """The script's own process says so: `doctor`'s workers put the CUDA libraries on their path."""
    facts, card = evidence.facts, next(iter(machine.gpus), None)
    is_apple = card is not None and (card.model or "").startswith("Apple")
    if not (card and facts.gpu_obstacle and (machine.driver_version or is_apple)):
        return None
    name = "TensorFlow" if facts.framework == "tensorflow" else "PyTorch"
    if facts.gpu_obstacle == "hidden":
        # The script's own choice, which is no fault of the setup.
        if evidence.sources.find(r"CUDA_VISIBLE_DEVICES|set_visible_devices"):
            return None
        why, fix = f"it is hidden from {name}", "Unset CUDA_VISIBLE_DEVICES."
    elif facts.gpu_obstacle == "cpu-only-build":
        why = f"this {name} is built without support for it"
        fix = "Install a build for this GPU; `benchsuite doctor` gives the command."
    elif facts.framework == "tensorflow":
        why = "TensorFlow could not load it, as when it cannot find the CUDA libraries"
        fix = (
            'Install "tensorflow[and-cuda]", and add each site-packages/nvidia/*/lib folder of '
            "that environment to LD_LIBRARY_PATH. `benchsuite doctor` checks the driver."
        )
    else:
        why = "PyTorch could not start it"
        fix = "`benchsuite doctor` checks that the driver suits this build of PyTorch."
    return Finding(
        "cpu-only-build" if facts.gpu_obstacle == "cpu-only-build" else "gpu-unused",
        f"The script ran on the CPU. This machine has a GPU ({card.model}), but {why}.",
        fix,
        title="The script falls back to the CPU",
    )


def with_gpu_check(setup: Diagnosis, evidence: StepEvidence, machine: Fingerprint) -> Diagnosis:
    if (found := _cpu_fallback(evidence, machine)) is None:
        return setup
    # `doctor`'s own finding has the exact command.
    is_known = any(each.code == found.code for each in setup.findings)
    findings = [*setup.findings] if is_known else [found, *setup.findings]
    return dataclasses.replace(setup, verdict="setup", findings=findings)


def brief_diagnosis(facts: ScriptFacts, machine: Fingerprint) -> Diagnosis:
    """It can find the setup healthy, but one probe is too little to find a fault in it."""
    if facts.limits is None:
        return Diagnosis("inconclusive", [], [], [_NOT_RUN], [])
    threads = min(facts.threads or machine.default_threads, machine.usable_cpus or 1)
    on_gpu = next(map(gpu_flops, machine.gpus), None)
    expected = cpu_flops(machine, threads) if facts.device == "cpu" else on_gpu
    share = facts.limits.flops / expected if expected else None
    probe = {
        "workload": "matmul",
        "framework": facts.framework,
        "device": facts.device,
        "device_index": 0,
        "seconds": 1e9 / facts.limits.flops,
        "figure": formatting.rate(facts.limits.flops, "FLOP/s"),
        "share_of_expected": share,
        "slowdown_against_peers": None,
    }
    is_healthy = share is not None and share >= FAR_BELOW
    return Diagnosis("healthy" if is_healthy else "inconclusive", [], [], [_NOT_RUN], [probe])
