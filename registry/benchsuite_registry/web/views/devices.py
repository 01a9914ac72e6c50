"""Within one machine: which device, framework and variant is faster, and when."""

from collections.abc import Sequence

import streamlit as st

from benchsuite_registry import service
from benchsuite_registry.analysis import formatting
from benchsuite_registry.analysis.compare import contrasts
from benchsuite_registry.analysis.compare.naming import Selection
from benchsuite_registry.analysis.compare.variants import Gain
from benchsuite_registry.analysis.results.records import Timing
from benchsuite_registry.analysis.roofline import roofline_of
from benchsuite_registry.reports.tables import Table
from benchsuite_registry.web import charts, context, widgets
from benchsuite_registry.web.views.machine import choose_machine


def devices() -> None:
    st.title("CPU or GPU?")
    reader = context.store().reader()
    left, right = st.columns([3, 1])
    with left:
        selection = Selection(choose_machine(reader))
    timings = contrasts.usual(reader.timings(selection))
    with right:
        have = sorted({t.framework for t in timings if t.framework}, reverse=True) or ["torch"]
        framework = widgets.choice("Framework", "framework", {name: name for name in have})
    _batches(timings, framework)
    _cold(timings, framework)
    _roofline(timings, framework)
    found = service.latest_gains(reader, selection)
    st.subheader("IPEX against stock")
    ipex = [gain for gain in found if (gain.other.variant, gain.base.variant) == ("ipex", "stock")]
    _gains(ipex, "This machine has no run with IPEX.", "benchsuite run --image ipex")
    st.subheader("One GPU against several")
    command = "benchsuite run --workload resnet18-train --variant stock,data-parallel,distributed"
    _gains([gain for gain in found if gain.efficiency], "This machine has no run on both.", command)
    _frameworks(timings)


def _batches(timings: Sequence[Timing], framework: str) -> None:
    st.subheader("A GPU needs a large enough batch")
    swept, crossover = contrasts.sweep(timings, framework)
    rows = [
        {
            "series": t.device,
            "batch": size,
            "rate": size / t.estimate.value,
            "low": size / high,
            "high": size / low,
        }
        for t in swept
        for size, (low, high) in [
            (t.batch_size or 1, t.estimate.interval or (t.estimate.value,) * 2)
        ]
    ]
    if rows:
        st.caption("Training a small CNN; higher is faster.")
        charts.batch_curves(rows, crossover)
    if len({timing.device for timing in swept}) < 2:
        what = (
            "This machine has no sweep on both a CPU and a GPU, so there is no crossover to mark."
        )
        widgets.missing(what, f"benchsuite run --workload {contrasts.SWEPT}")
    elif crossover is None:
        st.caption("The CPU is faster at the largest batch.")


def _cold(timings: Sequence[Timing], framework: str) -> None:
    st.subheader("The first call is not the speed")
    rows = [
        (
            formatting.job_name(t.job),
            t.device,
            formatting.duration(t.first_step_seconds),
            formatting.duration(t.seconds if t.measure == "step" else None),
        )
        for t in timings
        if t.framework == framework and t.first_step_seconds and t.workload != contrasts.SWEPT
    ]
    widgets.table(Table("", ("Job", "Device", "First call", "Warm call"), rows), heading=False)
    if not rows:
        widgets.missing(
            "This machine has no first call.", "benchsuite run --workload facenet-infer"
        )


def _roofline(timings: Sequence[Timing], framework: str) -> None:
    st.subheader("How close each job comes to the machine's limits")
    drawn = False
    for device in dict.fromkeys(timing.device for timing in timings):
        roof, placed = (
            roofline_of(timings, framework, device),
            contrasts.on_the_roofline(timings, framework, device),
        )
        if roof and placed:
            st.caption(
                f"On {device}. The slope is memory's limit and the flat top is matmul's; "
                "far below both, overhead rules."
            )
            points = [
                {
                    "series": p.timing.workload,
                    "name": formatting.job_name(p.timing.job),
                    "intensity": p.flop_per_byte,
                    "gflops": p.flops / 1e9,
                }
                for p in placed
            ]
            charts.roofline(points, roof.flops, roof.bytes_per_second)
            drawn = True
    if not drawn:
        widgets.missing("This machine has no limit probes.", "benchsuite run --profile quick")


def _gains(found: Sequence[Gain], absence: str, command: str) -> None:
    rows = [
        (
            formatting.job_name(gain.other.job),
            formatting.where(gain.other),
            formatting.speedup(gain.ratio)
            + (f", {gain.efficiency:.0%} efficient" if gain.efficiency else ""),
            formatting.verdict(gain.ratio, gain.base, gain.other),
        )
        for gain in found
    ]
    widgets.table(Table("", ("Job", "Run as", "Speed-up", "Verdict"), rows), heading=False)
    if not rows:
        widgets.missing(absence, command)


def _frameworks(timings: Sequence[Timing]) -> None:
    st.subheader("PyTorch against TensorFlow")
    rows = [
        (
            formatting.job_name(a.job._replace(framework=None)),
            a.device,
            formatting.headline(a),
            formatting.headline(b),
            formatting.relative(ratio),
        )
        for a, b, ratio in contrasts.frameworks(timings)
    ]
    widgets.table(
        Table("", ("Job", "Device", "PyTorch", "TensorFlow", "TensorFlow is"), rows), heading=False
    )
    if not rows:
        widgets.missing("This machine has no job in both frameworks.", "benchsuite run")
