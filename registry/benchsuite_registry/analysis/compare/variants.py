"""What each variant gained over stock on one machine, and how well several devices scaled."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from benchsuite_registry.analysis.compare.comparison import job_order, ratio_of, why_not_comparable
from benchsuite_registry.analysis.results.records import Timing
from benchsuite_runner.schema.series import SETUP_FIELDS
from benchsuite_runner.stats.ratio import Ratio


@dataclass(frozen=True)
class Gain:
    """The ratio is of samples a second, `other`'s over `base`'s.

    `efficiency` is that ratio for each device, so 1 is perfect scaling.
    """

    base: Timing
    other: Timing
    ratio: Ratio
    efficiency: float | None = None

    @property
    def equal_batch(self) -> bool:
        return self.base.batch_size == self.other.batch_size

    def to_json(self) -> dict[str, Any]:
        return {
            **self.other.job._asdict(),
            "device": self.other.device,
            "device_count": self.other.device_count,
            "variant": self.other.variant,
            "precision": self.other.precision,
            "against_variant": self.base.variant,
            "against_batch_size": self.base.batch_size,
            **self.ratio.to_json(),
            "scaling_efficiency": self.efficiency,
        }


def gains(timings: Sequence[Timing]) -> list[Gain]:
    """Each variant against stock, IPEX against tuned too, and several devices against one."""

    def key_of(timing: Timing, batch_size: int | None, variant: str | None) -> tuple[Any, ...]:
        same = timing.key("batch_size", "variant", "device_count", "workload_digest", *SETUP_FIELDS)
        # Speed drifts between runs. Only reported figures are compared across runs.
        return same, timing.is_measured and timing.run_id, batch_size, variant

    timed = [timing for timing in timings if timing.log_mean is not None]
    single = {key_of(t, t.batch_size, t.variant): t for t in timed if t.device_count == 1}
    found = []
    for other in sorted(timed, key=lambda timing: job_order(timing.job)):
        bases = [(other.batch_size, "stock")]
        if other.variant == "ipex":
            bases.append((other.batch_size, "tuned"))
        if other.device_count > 1 and other.batch_size:
            each, uneven = divmod(other.batch_size, other.device_count)
            bases += [] if uneven else [(each, "stock")]
        for batch_size, variant in bases:
            base = single.get(key_of(other, batch_size, variant))
            if base and base is not other and not why_not_comparable(base, other):
                ratio = ratio_of(_scaled_to_batch(base, other.batch_size), other)
                efficiency = ratio.speedup / other.device_count if other.device_count > 1 else None
                found.append(Gain(base, other, ratio, efficiency))
    return found


def _scaled_to_batch(timing: Timing, batch_size: int | None) -> Timing:
    """The timing, scaled to the time that `batch_size` samples take."""
    if not (batch_size and timing.batch_size):
        return timing
    return replace(timing, log_mean=timing.estimate.scaled(batch_size / timing.batch_size).log_mean)
