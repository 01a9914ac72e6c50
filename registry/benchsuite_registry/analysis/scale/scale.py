"""The scale: each device's place on it, and the estimated ratio of two places."""

import math
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from benchsuite_registry.analysis.results.records import Machine
from benchsuite_registry.analysis.scale.figures import DeviceResults
from benchsuite_registry.analysis.scale.fit import Terms, combined, fit
from benchsuite_registry.analysis.scale.links import Links, chain, links_of
from benchsuite_registry.analysis.scale.ratio import EstimatedRatio
from benchsuite_registry.analysis.scale.speeds import LogSpeed, card_speed, own_speed
from benchsuite_registry.catalogue.gpus import all_gpus
from benchsuite_registry.catalogue.spec import GpuSpec

REFERENCE_GPU = "GeForce RTX 3090"
# The intervals are 90% ones.
Z = statistics.NormalDist().inv_cdf(0.95)
# A job that the fit does not know may be any mix of fixed cost and work.
_UNKNOWN_JOB_SD = 0.5
_WIDEST_CPU_SD = 1.3

PlaceBasis = Literal["measured", "reported", "linked", "specifications"]


@dataclass(frozen=True)
class Place:
    """`speed` is a multiple of the reference's. `step_seconds` is set on the scale of one job."""

    machine_id: str
    machine: str
    title: str
    device: str
    device_count: int
    speed: float
    log_sd: float
    basis: PlaceBasis
    source: str | None
    spec: GpuSpec | None
    log_speed: LogSpeed
    links: Links
    step_seconds: float | None = None

    @property
    def low(self) -> float:
        return self.speed * math.exp(-Z * self.log_sd)

    @property
    def high(self) -> float:
        return self.speed * math.exp(Z * self.log_sd)

    def to_json(self) -> dict[str, Any]:
        names = "machine_id machine device device_count speed low high basis source step_seconds"
        return {name: getattr(self, name) for name in names.split()}


class Scale:
    """Only the reference data is fitted, so no other run can move another machine's place."""

    def __init__(self, reference: Sequence[DeviceResults]) -> None:
        """`reference` has the devices with the best evidence first."""
        # How well several GPUs work together says nothing of a job's cost.
        single = [each for each in reference if each.device_count == 1]
        self.fit = fit(single)
        self._known = [(each, links_of(each)) for each in reference]
        self._runs = {each.key: _runs_of(each) for each in single}
        self._zero = card_speed(self.fit, all_gpus()[REFERENCE_GPU]).mean
        self._reference_jobs = frozenset().union(
            *(links for each, links in self._known if each.spec and each.spec.name == REFERENCE_GPU)
        )
        # Errors are counted from the cards' mean, which is better known than any one of them.
        cards = {each.spec.name for each in reference if each.spec}
        self._centre: Terms = {("card", name): 1 / len(cards) for name in cards}

    def results_of_card(self, spec: GpuSpec) -> list[DeviceResults]:
        return [each for each, _ in self._known if each.spec == spec]

    def place_of_card(self, spec: GpuSpec) -> Place:
        """That model in general, from every reference machine that has it."""
        known = self.results_of_card(spec)
        links = frozenset().union(*map(links_of, known))
        speed, tables = card_speed(self.fit, spec), [each for each in known if each.is_public_table]
        return Place(
            tables[0].machine.machine_id if tables else spec.machine_id,
            spec.name,
            spec.name,
            spec.device,
            1,
            *self._relative(speed),
            self._reported_basis(links) if known else "specifications",
            ", ".join(dict.fromkeys(each.machine.source or "measured" for each in known)) or None,
            spec,
            speed,
            links,
        )

    def place_of(self, results: DeviceResults) -> Place | None:
        """None if the machine has no job that the scale knows, or none that says anything."""
        if results.is_public_table and results.spec and results.key in self._runs:
            return self.place_of_card(results.spec)
        if self._runs.get(results.key) == _runs_of(results):
            terms: Terms = {("speed", results.key): 1.0}
            speed: LogSpeed | None = LogSpeed(self.fit.value(terms), terms, 0)
        else:
            speed = own_speed(self.fit, results)
        if speed is None:
            return None
        is_measured = results.machine.origin == "measured"
        basis = "measured" if is_measured else self._reported_basis(links_of(results))
        place = self._place(results, speed, basis)
        return None if results.device == "cpu" and place.log_sd > _WIDEST_CPU_SD else place

    def place_by_card(self, machine: Machine, spec: GpuSpec) -> Place:
        """A machine that has no usable figures, taken for a usual one with its card."""
        card = self.place_of_card(spec)
        basis: PlaceBasis = "linked" if card.links else "specifications"
        identifier, name, title = machine.machine_id, machine.machine, machine.title
        return replace(card, machine_id=identifier, machine=name, title=title, basis=basis)

    def place_through(
        self, results: DeviceResults, others: Iterable[tuple[DeviceResults, Place]]
    ) -> Place | None:
        """Through work that the fit does not know, which placed devices of its kind have run."""
        own = {figure.job: figure.log_seconds for figure in results.figures}
        found = sorted(
            (
                (place.log_speed.mean + figure.log_seconds - own[figure.job], place)
                for other, place in others
                if (other.device == "cpu") == (results.device == "cpu")
                for figure in other.figures
                if figure.job in own
            ),
            key=lambda pair: pair[0],
        )
        if not found:
            return None
        mean, through = found[len(found) // 2]
        variance = through.log_speed.own_variance + _UNKNOWN_JOB_SD**2
        place = self._place(results, LogSpeed(mean, through.log_speed.terms, variance), "linked")
        return replace(place, links=through.links, source=f"via {through.title}")

    def ratio(self, a: Place, b: Place) -> EstimatedRatio:
        first, second = a.log_speed, b.log_speed
        shared = self.fit.variance(combined((1, second.terms), (-1, first.terms)))
        sd = math.sqrt(max(shared, 0) + first.own_variance + second.own_variance)
        speedup, margin = math.exp(second.mean - first.mean), math.exp(Z * sd)
        from_specs = [each for each in (a, b) if each.basis == "specifications"]
        if from_specs:
            via = [
                f"the specifications of the {each.spec.name}" for each in from_specs if each.spec
            ]
        else:
            via = self._via(a, b)
        basis: Literal["linked", "specifications"] = "specifications" if from_specs else "linked"
        return EstimatedRatio(speedup, speedup / margin, speedup * margin, basis, via)

    def _via(self, a: Place, b: Place) -> list[str]:
        path = chain(a.links, b.links, self._known)
        if path is None:
            return ["the specifications of their cards"]
        names = (e.spec.name if e.spec and e.is_public_table else e.title for e in path)
        same_card = a.spec is not None and a.spec == b.spec
        common = "their model of GPU" if same_card else "the workloads that both have"
        return list(dict.fromkeys(names)) or [common]

    def _place(self, results: DeviceResults, speed: LogSpeed, basis: PlaceBasis) -> Place:
        machine = results.machine
        return Place(
            machine.machine_id,
            machine.machine,
            results.title,
            results.device,
            results.device_count,
            *self._relative(speed),
            basis,
            machine.source,
            results.spec,
            speed,
            links_of(results),
        )

    def _relative(self, speed: LogSpeed) -> tuple[float, float]:
        shared = self.fit.variance(combined((1, speed.terms), (-1, self._centre)))
        return math.exp(speed.mean - self._zero), math.sqrt(shared + speed.own_variance)

    def _reported_basis(self, links: Links) -> PlaceBasis:
        return "reported" if links & self._reference_jobs else "linked"


def _runs_of(results: DeviceResults) -> set[str]:
    return {run.run_id for timing in results.timings for run in timing.members or [timing]}
