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
        names = sorted({t.framework for t in timings if t.framework}, reverse=True) or ["torch"]
        framework = widgets.choice("Framework", "framework", {name: name for name in names})
    _batches(timings, framework)
    _cold(timings, framework)
    _roofline(timings, framework)
    found = service.latest_gains(reader, selection)
    st.subheader("IPEX vs. stock")
    ipex = [gain for gain in found if (gain.other.variant, gain.base.variant) == ("ipex", "stock")]
    _gains(ipex, "This machine has no run with IPEX.", "benchsuite run --image ipex")
    st.subheader("One GPU vs. several")
    command = "benchsuite run --workload resnet18-train --variant stock,data-parallel,distributed"
    _gains([gain for gain in found if gain.efficiency], "This machine has no run on both.", command)
    _frameworks(timings)


def _batches(timings: Sequence[Timing], framework: str) -> None:
    st.subheader("A GPU needs a large enough batch")
    swept, crossover = contrasts.sweep(timings, framework)
    if swept:
        st.caption("Training a small CNN; higher is faster.")
        charts.batch_curves(swept, crossover)
    if len({timing.device for timing in swept}) < 2:
        what = "This machine has no batch-size sweep on both a CPU and a GPU."
        widgets.missing(what, f"benchsuite run --workload {contrasts.SWEPT}")
    elif crossover is None:
        st.caption("The CPU is faster at the largest batch.")


def _cold(timings: Sequence[Timing], framework: str) -> None:
    st.subheader("First call vs. warm calls")
    rows = []
    for t in timings:
        if t.framework == framework and t.first_step_seconds and t.workload != contrasts.SWEPT:
            times = (t.first_step_seconds, t.seconds if t.measure == "step" else None)
            rows.append((formatting.job_name(t.job), t.device, *map(formatting.duration, times)))
    widgets.table("", ("Job", "Device", "First call", "Warm call"), rows)
    if not rows:
        widgets.missing("No first call was timed.", "benchsuite run --workload facenet-infer")


def _roofline(timings: Sequence[Timing], framework: str) -> None:
    st.subheader("How close each job comes to the machine's limits")
    drawn = False
    for device in dict.fromkeys(timing.device for timing in timings):
        roof = roofline_of(timings, framework, device)
        placed = contrasts.on_the_roofline(timings, framework, device)
        if roof and placed:
            st.caption(
                f"On {device}. The slope is the memory bandwidth limit and the flat top is the "
                "matmul limit. Far below both, overhead dominates."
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
        widgets.missing("Matmul and bandwidth were not measured.", "benchsuite run --profile quick")


def _gains(found: Sequence[Gain], if_empty: str, command: str) -> None:
    rows = []
    for gain in found:
        speedup = formatting.speedup(gain.ratio)
        if gain.efficiency:
            speedup += f", {gain.efficiency:.0%} efficient"
        verdict = formatting.verdict(gain.ratio, gain.base, gain.other)
        rows.append(
            (formatting.job_name(gain.other.job), formatting.where(gain.other), speedup, verdict)
        )
    widgets.table("", ("Job", "Run as", "Speed-up", "Verdict"), rows)
    if not rows:
        widgets.missing(if_empty, command)


def _frameworks(timings: Sequence[Timing]) -> None:
    st.subheader("PyTorch vs. TensorFlow")
    rows = []
    for torch, tensorflow, ratio in contrasts.frameworks(timings):
        job = formatting.job_name(torch.job._replace(framework=None))
        times = formatting.headline(torch), formatting.headline(tensorflow)
        rows.append((job, torch.device, *times, formatting.relative(ratio)))
    widgets.table("", ("Job", "Device", "PyTorch", "TensorFlow", "TensorFlow is"), rows)
    if not rows:
        widgets.missing("This machine has no job in both frameworks.", "benchsuite run")
