"""What the store hands to the analysis: machines, runs and timings."""

from __future__ import annotations

import json
import math
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from datetime import datetime
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from benchsuite_registry.analysis.results.derive import Figures, derive_all
from benchsuite_registry.analysis.results.plausibility import (
    IMPLAUSIBLE,
    IMPLAUSIBLE_RUN,
    is_current,
)
from benchsuite_registry.catalogue.cpus import cpu_of
from benchsuite_registry.catalogue.spec import CpuSpec
from benchsuite_runner.hardware.identity import machine_id, machine_name
from benchsuite_runner.schema.series import SETUP_FIELDS, SeriesKey, series_values
from benchsuite_runner.stats.estimate import Estimate
from benchsuite_runner.suite.workloads import WORKLOADS

if TYPE_CHECKING:
    from benchsuite_runner.schema.bundle import Bundle
    from benchsuite_runner.schema.case import Case
    from benchsuite_runner.schema.fingerprint import Fingerprint


def title_of(machine: str, label: str | None) -> str:
    return f"{machine} [{label}]" if label else machine


def cpu_spec_text(fingerprint: Fingerprint) -> str | None:
    """A CPU's specifications as the index stores them, since it holds no fingerprints."""
    spec = cpu_of(fingerprint)
    return json.dumps(astuple(spec)) if spec else None


@lru_cache(4096)
def _cpu_spec(text: str) -> CpuSpec:
    return CpuSpec(*json.loads(text))


class Machine(NamedTuple):
    """`is_reference` marks one that came with benchsuite. No added run ever belongs to such."""

    machine_id: str
    machine: str
    label: str | None
    origin: str
    source: str | None
    cpu_model: str | None
    gpu_models: Sequence[str | None] | None
    usable_cpus: int | None
    gpu_memory_mib: Sequence[int | None] | None
    memory_gib: float | None
    default_threads: int
    runs: int
    hosts: int
    results: int
    is_reference: bool = False
    cpu_spec_text: str | None = None

    @property
    def cpu_spec(self) -> CpuSpec | None:
        return _cpu_spec(self.cpu_spec_text) if self.cpu_spec_text else None

    @property
    def title(self) -> str:
        return title_of(self.machine, self.label)


class Run(NamedTuple):
    run_id: str
    bundle_id: str
    machine_id: str
    host_id: str | None
    label: str | None
    started_at: datetime | None
    image: str | None
    driver_version: str | None
    torch_version: str | None
    tensorflow_version: str | None
    caveats: Sequence[str]


@dataclass(slots=True)
class Timing(SeriesKey):
    """One series of one machine: a single run's result, or several runs pooled.

    With several runs, `log_sd` is that between the runs, and `run_id`, `host_id` and `started_at`
    are the latest run's.
    """

    machine_id: str
    origin: str
    run_id: str
    host_id: str | None
    started_at: datetime | None
    status: str
    flags: Sequence[str]
    measure: str | None
    basis: str | None
    rounds: int
    log_mean: float | None
    log_sd: float | None
    first_step_seconds: float | None
    first_token_seconds: float | None
    steps_per_epoch: int | None
    watts: float | None
    busy: bool | None
    took_turns: bool
    on_virtual_cpu: bool
    # Keras on a GPU where its default compiler did not work.
    without_xla: bool
    turn_groups: Sequence[int] | None
    log_residuals: Sequence[float] | None
    # Where runs were pooled: each run's own timing, and their estimate.
    members: Sequence[Timing] = ()
    pooled: Estimate | None = None

    @property
    def runs(self) -> int:
        return len(self.members) or 1

    @property
    def case(self) -> tuple[Any, ...]:
        """Equal for the same work on the same device, whatever the software and settings."""
        return (*self.key(*SETUP_FIELDS), self.measure)

    @property
    def recency(self) -> tuple[datetime, str]:
        return self.started_at or datetime.min, self.run_id

    @property
    def estimate(self) -> Estimate:
        assert self.log_mean is not None
        if self.pooled and self.is_measured:
            return self.pooled
        return Estimate(self.rounds or 1, self.log_mean, self.log_sd if self.is_measured else None)

    @property
    def estimate_across_runs(self) -> Estimate:
        """Pooled runs have shown their drift. One run cannot, so some is assumed."""
        if self.took_turns and self.runs == 1:
            return self.estimate.with_drift(on_virtual_cpu=self.on_virtual_cpu)
        return self.estimate

    @property
    def why_unranked(self) -> str | None:
        """Why the figure says nothing of its device's usual speed, and is left out of rankings."""
        if self.flags:
            is_implausible = self.flags[0] in (IMPLAUSIBLE, IMPLAUSIBLE_RUN)
            return IMPLAUSIBLE if is_implausible else self.flags[0]
        return "busy" if self.busy else "without XLA" if self.without_xla else None

    @property
    def is_rankable(self) -> bool:
        return self.log_mean is not None and self.why_unranked is None

    @property
    def is_measured(self) -> bool:
        return self.origin == "measured"

    @property
    def is_current(self) -> bool:
        return is_current(self)

    @property
    def seconds(self) -> float | None:
        return None if self.log_mean is None or self.score else math.exp(self.log_mean)

    @property
    def score(self) -> float | None:
        is_score = self.measure == "score" and self.log_mean is not None
        return 1 / self.estimate.value if is_score else None

    @property
    def epoch_seconds(self) -> float | None:
        """The time of the suite's epoch, even if a report used another amount of data."""
        if self.measure != "step" or self.seconds is None:
            return self.seconds if self.measure == "epoch" else None
        steps = self.is_current and WORKLOADS[self.workload].steps_per_epoch(self.batch_size)
        steps = steps or self.steps_per_epoch
        return self.seconds * steps if steps else None

    @property
    def spread(self) -> float | None:
        """How far one run typically lies from the pooled figure, as a share of it."""
        return math.expm1(self.log_sd) if self.runs > 1 and self.log_sd is not None else None

    @property
    def rate(self) -> tuple[float, str] | None:
        """A limit probe's rate and its unit."""
        workload = WORKLOADS.get(self.workload)
        if workload is None or workload.rate_unit is None or not self.seconds:
            return None
        return workload.rate_scale / self.seconds, workload.rate_unit

    def describe(self) -> dict[str, Any]:
        """The case as JSON output shows it."""
        is_step = self.measure == "step" and self.log_mean is not None
        low, high = (self.estimate.interval if is_step else None) or (None, None)
        shown = (
            "machine_id origin workload workload_digest framework batch_size device device_index "
            "device_count gpu_model threads variant precision status measure basis runs spread "
            "first_step_seconds busy"
        )
        return {
            **{name: getattr(self, name) for name in shown.split()},
            "flags": list(self.flags or ()),
            "seconds": self.seconds,
            "step_seconds": self.seconds if is_step else None,
            "step_seconds_low": low,
            "step_seconds_high": high,
            "epoch_seconds": self.epoch_seconds,
            "score": self.score,
        }


def machine_of(bundle: Bundle) -> Machine:
    """A bundle that is not in a registry, as if it were alone in one."""
    hardware = bundle.fingerprint
    return Machine(
        machine_id(bundle),
        machine_name(hardware),
        bundle.label,
        bundle.origin,
        bundle.source.name if bundle.source else None,
        hardware.cpu.model,
        [gpu.model for gpu in hardware.gpus],
        hardware.usable_cpus,
        [gpu.memory_mib for gpu in hardware.gpus],
        hardware.memory_gib,
        hardware.default_threads,
        runs=1,
        hosts=int(bundle.host_id is not None),
        results=len(bundle.cases),
        cpu_spec_text=cpu_spec_text(hardware),
    )


def timings_of(bundle: Bundle) -> list[Timing]:
    """One for each case, in order."""
    machine, cases = machine_id(bundle), zip(bundle.cases, derive_all(bundle), strict=True)
    return [timing_of(bundle, machine, case, figures) for case, figures in cases]


def _lacks_xla(case: Case) -> bool:
    workload = WORKLOADS.get(case.workload)
    is_default = (case.framework, case.device, case.variant) == ("tensorflow", "cuda", "stock")
    return is_default and bool(workload and workload.network) and case.settings.get("xla") is False


def timing_of(bundle: Bundle, machine: str, case: Case, figures: Figures) -> Timing:
    """The only place where a timing is made. The index stores its fields and reads them back."""
    platform = bundle.fingerprint.platform
    return Timing(
        **series_values(case, bundle.fingerprint),
        machine_id=machine,
        origin=bundle.origin,
        run_id=bundle.run_id,
        host_id=bundle.host_id,
        started_at=bundle.started_at and bundle.started_at.replace(tzinfo=None),
        status=case.status,
        flags=figures.flags,
        measure=figures.measure,
        basis=figures.basis,
        rounds=figures.rounds,
        log_mean=math.log(figures.seconds) if figures.seconds else None,
        log_sd=figures.log_sd,
        first_step_seconds=figures.first_step_seconds,
        first_token_seconds=figures.first_token_seconds,
        steps_per_epoch=figures.steps_per_epoch,
        watts=figures.watts,
        busy=figures.busy,
        took_turns=figures.turn_groups is not None,
        on_virtual_cpu=platform.has_other_guests and case.device == "cpu",
        without_xla=_lacks_xla(case),
        turn_groups=figures.turn_groups,
        log_residuals=figures.log_residuals,
    )
