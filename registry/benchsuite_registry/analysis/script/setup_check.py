"""A brief check of the setup, from the limits that were measured in the script's own process."""

from benchsuite_registry.analysis import formatting
from benchsuite_registry.analysis.doctor.cpu_rules import FAR_BELOW
from benchsuite_registry.analysis.doctor.diagnosis import Diagnosis
from benchsuite_registry.analysis.finding import Finding
from benchsuite_runner.hardware.expected import cpu_flops, gpu_flops
from benchsuite_runner.schema.fingerprint import Fingerprint
from benchsuite_runner.script_trace import Trace

_NOT_RUN = "the full set-up check, which `benchsuite doctor` runs"


def share_of_expected(trace: Trace, machine: Fingerprint) -> float | None:
    facts = trace.facts
    if facts.device == "cpu":
        expected = cpu_flops(machine, facts.threads or machine.default_threads)
    else:
        expected = next(map(gpu_flops, machine.gpus), None)
    return facts.limits.flops / expected if facts.limits and expected else None


def busy_machine(trace: Trace, machine: Fingerprint) -> Finding | None:
    if not trace.competed_for_cpus(machine.usable_cpus or 1):
        return None
    return Finding(
        "busy-machine",
        f"Other programs kept {trace.other_load:.1f} CPUs busy while the script ran.",
        "Close them, or watch the script again when the machine is idle.",
        fault=False,
    )


def brief_diagnosis(trace: Trace, machine: Fingerprint) -> Diagnosis:
    """It can find the setup healthy, but one probe is too little to find a fault in it."""
    facts, share = trace.facts, share_of_expected(trace, machine)
    if facts.limits is None:
        return Diagnosis("inconclusive", [], [], [_NOT_RUN], [])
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
