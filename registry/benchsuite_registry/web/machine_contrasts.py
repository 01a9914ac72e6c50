"""Within one machine: first and warm calls, variants, frameworks, and its limits."""

from collections.abc import Sequence

import streamlit as st

from benchsuite_registry.analysis import formatting
from benchsuite_registry.analysis.compare import contrasts
from benchsuite_registry.analysis.compare.naming import Selection
from benchsuite_registry.analysis.results.pooling import latest_series
from benchsuite_registry.analysis.results.records import Machine, Timing
from benchsuite_registry.analysis.roofline import roofline_of
from benchsuite_registry.reports.document import Table, Text
from benchsuite_registry.services import read_operations
from benchsuite_registry.store.queries import Reader
from benchsuite_registry.web import charts, layout


def contrasts_within(reader: Reader, machine: Machine) -> None:
    """Each is folded, and left out where the machine has no results for it."""
    selection = Selection(machine.machine_id)
    every = reader.timings(selection)
    timings = contrasts.usual(every)
    st.header("More on this machine")
    layout.folded("Its latest figures", _figures(every))
    if cold := _cold_calls(timings):
        cause = "A first call also loads libraries and chooses kernels, so it is no guide to speed."
        headers = ("Job", "Device", "First call", "Warm call")
        layout.folded("First call and warm calls", Text(cause), Table("", headers, cold))
    layout.folded("IPEX, other variants and several GPUs", _variants(reader, selection, every))
    layout.folded("PyTorch and TensorFlow", _frameworks(timings))
    _rooflines(timings)


def _figures(timings: Sequence[Timing]) -> Table:
    rows = [
        (formatting.job_name(t.job), formatting.where(t), formatting.with_spread(t))
        for t in latest_series(timings)
    ]
    return Table("", ("Job", "Run on", "Figure"), sorted(rows))


def _cold_calls(timings: Sequence[Timing]) -> list[tuple[str | None, ...]]:
    return [
        (
            formatting.job_name(t.job),
            t.device,
            formatting.duration(t.first_step_seconds),
            formatting.duration(t.seconds) if t.measure == "step" else "not timed",
        )
        for t in timings
        if t.first_step_seconds and t.workload != contrasts.SWEPT and not t.rate
    ]


def _variants(reader: Reader, selection: Selection, timings: Sequence[Timing]) -> Table:
    rows = []
    for gain in read_operations.latest_gains(reader, selection):
        outcome = formatting.relative(gain.ratio)
        if gain.efficiency:
            outcome += f", {gain.efficiency:.0%} efficient"
        against = gain.base.variant or ""
        against += "" if gain.equal_batch else f", batch {gain.base.batch_size}"
        job, where = formatting.job_name(gain.other.job), formatting.where(gain.other)
        rows.append((job, where, formatting.headline(gain.other), against, outcome))
    rows += [
        (formatting.job_name(t.job), formatting.where(t), t.status, "", "see the page Machine")
        for t in latest_series(timings)
        if t.log_mean is None and t.variant not in ("stock", None)
    ]
    return Table("", ("Job", "Run as", "Figure", "Against", "It is"), rows)


def _frameworks(timings: Sequence[Timing]) -> Table:
    rows = []
    for torch, tensorflow, ratio in contrasts.frameworks(timings):
        job = formatting.job_name(torch.job._replace(framework=None))
        times = formatting.headline(torch), formatting.headline(tensorflow)
        rows.append((job, torch.device, *times, formatting.relative(ratio)))
    return Table("", ("Job", "Device", "PyTorch", "TensorFlow", "TensorFlow is"), rows)


def _rooflines(timings: Sequence[Timing]) -> None:
    kinds = dict.fromkeys((t.framework, t.device) for t in timings if t.framework)
    drawn = [
        (framework, device, roof, placed)
        for framework, device in kinds
        if (roof := roofline_of(timings, framework, device))
        if (placed := contrasts.on_the_roofline(timings, framework, device))
    ]
    if not drawn:
        return
    fold = st.expander("How close each job comes to the machine's limits", on_change="rerun")
    for framework, device, roof, placed in drawn if fold.open else ():
        points = [
            {
                "series": p.timing.workload,
                "name": formatting.job_name(p.timing.job),
                "intensity": p.flop_per_byte,
                "gflops": p.flops / 1e9,
            }
            for p in placed
        ]
        with fold:
            st.caption(
                f"In {framework} on {device}. The slope is the limit of memory bandwidth, and the "
                "flat top that of matmul. Far below both, overhead dominates."
            )
            charts.roofline(points, roof.flops, roof.bytes_per_second)
