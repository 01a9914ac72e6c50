"""Figures and verdicts in words, the same in a terminal, a page and a report."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from benchsuite_registry.analysis.results.records import Machine, Timing
from benchsuite_registry.catalogue.spec import GpuSpec
from benchsuite_runner.schema.series import Job
from benchsuite_runner.stats.ratio import Ratio

if TYPE_CHECKING:
    from benchsuite_runner.schema.case import CaseKey

REPORTED_NOTE = (
    "Reported figures come from other people's code, data loading and software, and have no "
    "error bars: take ratios with them as indicative."
)
DRIFT_NOTE = (
    "With only one run before or after, a change may be the machine's own drift and not the "
    "update. Two runs before and two after can tell them apart."
)
_MEASURE_WORDS = {"step": "a step", "epoch": "an epoch", "total": "in all", "first_call": "cold"}


def figure(value: float) -> str:
    """Three significant digits, and never an exponent in the usual range."""
    if value == 0 or not 1e-4 <= abs(value) < 1e9:
        return f"{value:.3g}"
    rounded = float(f"{value:.3g}")
    return f"{rounded:,.{max(0, 2 - math.floor(math.log10(abs(rounded))))}f}"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    units = (("h", 3600, 2), ("min", 60, 2), ("s", 1, 1), ("ms", 1e-3, 1), ("µs", 1e-6, 1))
    for unit, size, least in units:
        if seconds >= size * least * 0.9995:
            return f"{figure(seconds / size)} {unit}"
    return f"{figure(seconds * 1e9)} ns"


def rate(value: float, unit: str) -> str:
    prefixes = (("P", 1e15), ("T", 1e12), ("G", 1e9), ("M", 1e6), ("k", 1e3))
    prefix, size = next(((p, s) for p, s in prefixes if value >= s), ("", 1))
    return f"{figure(value / size)} {prefix}{unit}"


def times(factor: float) -> str:
    return f"{figure(factor)}×"


def job_name(job: Job) -> str:
    parts = [job.framework, f"batch {job.batch_size}" if job.batch_size else None]
    return job.workload + (f" ({', '.join(filter(None, parts))})" if any(parts) else "")


def headline(timing: Timing) -> str:
    """The figure that a person cares about: a rate, else an epoch, else a step."""
    if timing.rate and timing.rate[1] == "op/s":
        return f"{duration(timing.seconds)} an op"
    if timing.rate:
        return rate(*timing.rate)
    if timing.score:
        return f"score {figure(timing.score)}"
    if timing.epoch_seconds:
        return f"{duration(timing.epoch_seconds)} an epoch"
    if timing.seconds is None:
        return timing.status if timing.status != "ok" else "no figure"
    return f"{duration(timing.seconds)} {_MEASURE_WORDS[timing.measure or 'step']}"


def throughput(samples: float, tokens: float | None, first_token_seconds: float | None) -> str:
    """The first two are rates."""
    text = f"{figure(tokens)} tokens a second" if tokens else f"{figure(samples)} samples a second"
    return text + (
        f", the first after {duration(first_token_seconds)}" if first_token_seconds else ""
    )


def margin(timing: Timing) -> str:
    """The 95% interval, which is symmetric only on a logarithmic scale."""
    interval = timing.estimate.interval if timing.log_mean is not None else None
    if interval is None:
        return ""
    above = interval[1] / timing.estimate.value - 1
    if above < 0.1:
        return f"±{above:.1%}"
    if above > 9:
        return f"×/÷{figure(1 + above)}"
    return f"−{1 - 1 / (1 + above):.0%} +{above:.0%}"


def speedup(ratio: Ratio) -> str:
    if ratio.low is None or ratio.high is None:
        return times(ratio.speedup)
    return f"{times(ratio.speedup)} ({figure(ratio.low)} to {figure(ratio.high)})"


def time_change(ratio: Ratio) -> str:
    """The second side's time against the first's, such as `+10.2% (+8.1% to +12.3%)`."""
    change = f"{1 / ratio.speedup - 1:+.1%}"
    if ratio.low is not None and ratio.high is not None:
        change += f" ({1 / ratio.high - 1:+.1%} to {1 / ratio.low - 1:+.1%})"
    return change.replace("-", "−")


def verdict(ratio: Ratio, a: Timing, b: Timing) -> str:
    if ratio.verdict == "indicative":
        return "indicative (reported)"
    if ratio.verdict != "inconclusive":
        return ratio.verdict
    if ratio.low is None:
        return "inconclusive: one round has no interval"
    unit = "runs" if max(a.runs, b.runs) > 1 else "rounds"
    if ratio.needed is None and unit == "rounds" and a.run_id != b.run_id and b.took_turns:
        return "inconclusive: run both again to settle"
    if ratio.needed is None:
        return f"inconclusive: over 200 {unit} to settle"
    return f"inconclusive: about {ratio.needed} {unit} to settle"


def relative(ratio: Ratio) -> str:
    """The second side against the first, such as `4.65× faster`."""
    if ratio.verdict == "equivalent":
        return "the same"
    word = "faster" if ratio.speedup >= 1 else "slower"
    text = f"{times(max(ratio.speedup, 1 / ratio.speedup))} {word}"
    return text + (" (inconclusive)" if ratio.verdict == "inconclusive" else "")


def where(timing: Timing | CaseKey) -> str:
    """The device, and whatever else is not the default."""
    device = timing.device or "device not stated"
    if timing.device_index:
        device += f":{timing.device_index}"
    parts = [
        f"{timing.device_count}× {device}" if timing.device_count > 1 else device,
        timing.variant if timing.variant != "stock" else None,
        timing.precision if timing.precision != "fp32" else None,
    ]
    return ", ".join(filter(None, parts))


def setup_changes(before: Timing, after: Timing) -> dict[str, tuple[str | None, str | None]]:
    """Each version or setting that differs, with both values."""
    old, new = before.setup, after.setup
    return {k: (old.get(k), new.get(k)) for k in {**old, **new} if old.get(k) != new.get(k)}


def setup_difference(timing: Timing, other: Timing) -> str:
    """What sets a timing's series apart from another's, such as `torch 2.4.0`."""
    parts = [
        f"no {name}" if value is None else f"{name}{'=' if name.isupper() else ' '}{value}"
        for name, (value, _) in setup_changes(timing, other).items()
    ]
    return ", ".join(parts) or "another definition of the workload"


def count(number: int, thing: str) -> str:
    return f"{number:,} {thing}{'' if number == 1 else 's'}"


def speed_range(low: float, high: float) -> str:
    """Two digits, since an estimate has no more."""
    return " to ".join(rough(value) for value in (low, high))


def rough(value: float) -> str:
    rounded = float(f"{value:.2g}")
    return f"{rounded:,.{max(0, 1 - math.floor(math.log10(rounded)))}f}"


def specifications(spec: GpuSpec) -> str:
    parts = (
        spec.memory_gib and spec.maker != "Apple" and f"{spec.memory_gib:g} GB",
        f"{rate(spec.flops, 'FLOP/s')} in fp32",
        spec.half_factor and f"{rate(spec.flops * spec.half_factor, 'FLOP/s')} on tensor cores",
        spec.bytes_per_second and rate(spec.bytes_per_second, "B/s"),
    )
    return ", ".join(str(part) for part in parts if part)


def provenance(machine: Machine) -> str:
    if not machine.runs:
        return "no timings, only specifications"
    if machine.origin == "reported":
        return f"reported in {machine.source}"
    return f"measured, {count(machine.runs, 'run')}"


def spread(timing: Timing) -> str:
    return "" if timing.spread is None else f"±{timing.spread:.1%}"


def with_spread(timing: Timing) -> str:
    pooled = f" ({spread(timing)} over {timing.runs} runs)" if spread(timing) else ""
    return headline(timing) + pooled


def rough_duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    amount, unit = duration(seconds).split()
    return f"{rough(float(amount.replace(',', '')))} {unit}"
