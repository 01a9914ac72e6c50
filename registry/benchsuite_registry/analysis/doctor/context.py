"""The probes' results, with the figures that `doctor`'s rules derive from them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from benchsuite_registry.analysis import formatting
from benchsuite_registry.analysis.results.records import Timing, timings_of
from benchsuite_registry.analysis.roofline import suite_size
from benchsuite_registry.analysis.scale.score import Shortfall
from benchsuite_registry.catalogue.names import gpu_of
from benchsuite_registry.catalogue.spec import GpuSpec
from benchsuite_runner.hardware.expected import cpu_flops, gpu_flops
from benchsuite_runner.schema.bundle import Bundle
from benchsuite_runner.schema.case import Case, Conditions
from benchsuite_runner.schema.evidence import ProbeResults
from benchsuite_runner.schema.fingerprint import Fingerprint, Gpu
from benchsuite_runner.suite.workloads import WORKLOADS

# Identical processes on a noisy machine differ by up to this much, even at their best of two.
_SIGNIFICANT_GAIN = 1.6
# One small image does not keep more cores than this busy.
_CORES_FOR_ONE_IMAGE = 4
_USUAL_SHARE_OF_PEAK = 0.5


@dataclass(frozen=True)
class Probe:
    """A case at its best round: a setup's fault slows every round, and noise only some."""

    case: Case
    timing: Timing
    seconds: float

    @property
    def name(self) -> str:
        return f"{formatting.job_name(self.timing.job)} on {self.case.device}"

    @property
    def best(self) -> Timing:
        return replace(self.timing, log_mean=math.log(self.seconds))

    @property
    def flops(self) -> float | None:
        if rate := self.best.rate:
            return rate[0] if rate[1] == "FLOP/s" else None
        workload = WORKLOADS[self.case.workload]
        is_probe = workload.doctor == "always" and self.case.batch_size in workload.batch_sizes
        size = suite_size(self.timing.job) if is_probe else None
        return size.flop / self.seconds if size else None


def probes_of(bundle: Bundle | None) -> list[Probe]:
    if bundle is None:
        return []
    return [
        Probe(case, timing, min(one.step_seconds for one in case.rounds))
        for case, timing in zip(bundle.cases, timings_of(bundle), strict=True)
        if case.usable_rounds and timing.is_current
        if (case.variant, case.precision) == ("stock", "fp32")
    ]


@dataclass
class SetupContext:
    """`peers` are other runs of the same `machine_id`."""

    probe_results: ProbeResults
    peers: Sequence[Timing] = field(default_factory=list)
    shortfalls: Sequence[Shortfall] = ()

    @property
    def hardware(self) -> Fingerprint:
        return self.probe_results.bundle.fingerprint

    @cached_property
    def probes(self) -> list[Probe]:
        return probes_of(self.probe_results.bundle)

    @property
    def on_cpu(self) -> list[Probe]:
        return [probe for probe in self.probes if probe.case.device == "cpu"]

    @cached_property
    def settings(self) -> dict[str, Any]:
        """The user's variables. A bundle records only some of them."""
        cases = self.probe_results.bundle.cases
        recorded = {k: v for case in cases for k, v in case.settings.items() if k.isupper()}
        return recorded | self.probe_results.settings

    def conditions(self) -> list[Conditions]:
        return self.probe_results.bundle.conditions

    def threads(self, probe: Probe) -> int:
        """TensorFlow's 0 means one for each CPU that it may run on."""
        used = probe.case.settings.get("intra_op_threads", probe.case.threads)
        available = self.hardware.limits.affinity_cpus or self.hardware.cpu.logical_cpus
        return int(used or available or 1)

    def oversubscribed(self) -> list[Probe]:
        """The CPU's probes that ran on more threads than there are usable CPUs."""
        usable = self.hardware.usable_cpus or 1
        return [probe for probe in self.on_cpu if self.threads(probe) > usable]

    def gains_when_clean(self, probes: Sequence[Probe]) -> list[tuple[float, Probe]]:
        """Each probe's speed-up without the user's settings."""
        clean = {p.case.identity(): p.seconds for p in probes_of(self.probe_results.clean)}
        return [(p.seconds / took, p) for p in probes if (took := clean.get(p.case.identity()))]

    def gain_when_clean(self, probes: Sequence[Probe]) -> tuple[float, Probe] | None:
        """The largest speed-up without the user's settings, if it is too large to be noise."""
        best = max(self.gains_when_clean(probes), key=lambda pair: pair[0], default=None)
        return best if best and best[0] >= _SIGNIFICANT_GAIN else None

    def spec_of(self, probe: Probe) -> GpuSpec | None:
        cards = (gpu for gpu in self.hardware.gpus if gpu.model == probe.case.gpu_model)
        card = next(cards, Gpu(model=probe.case.gpu_model))
        apple_cores = card.cores if probe.case.device == "mps" else None
        return None if card.mig else gpu_of(card.model, card.memory_mib, apple_cores)

    def share_of_expected(self, probe: Probe) -> float | None:
        threads, is_matmul = probe.case.threads or 1, probe.timing.rate is not None
        if probe.case.device == "cpu":
            busy = threads if is_matmul else min(threads, _CORES_FOR_ONE_IMAGE)
            expected = cpu_flops(self.hardware, busy)
        else:
            cards = (gpu for gpu in self.hardware.gpus if gpu.model == probe.case.gpu_model)
            expected = next(map(gpu_flops, cards), None) if is_matmul else None
            if is_matmul and not expected and (spec := self.spec_of(probe)):
                expected = _USUAL_SHARE_OF_PEAK * spec.flops
        return probe.flops / expected if probe.flops and expected else None

    def slowdown_against_peers(self, probe: Probe) -> float | None:
        """Against the fastest series, since another may have the same fault as this setup."""
        seconds = [peer.estimate.value for peer in self.peers if peer.case == probe.timing.case]
        return probe.seconds / min(seconds) if seconds else None
