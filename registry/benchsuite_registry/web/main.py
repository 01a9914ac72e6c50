"""The app: the machines, and one job's times beside each other."""

import altair as alt
import streamlit as st

from benchsuite_registry.analysis import wording
from benchsuite_registry.analysis.records import Job
from benchsuite_registry.store.registry import Store

_JOBS = (Job("resnet18-train", "torch", 8), Job("resnet50-cifar-train", "tensorflow", 64))


def main() -> None:
    st.set_page_config("benchsuite", layout="wide")
    reader = Store().reader()
    machines = {machine.machine_id: machine for machine in reader.machines()}
    st.title("benchsuite")
    job = st.selectbox("Job", _JOBS, format_func=wording.job_name)
    rows = [
        {
            "machine": f"{machines[timing.machine_id].title}, {wording.where(timing)}",
            "seconds": timing.epoch_seconds,
            "origin": timing.origin,
        }
        for timing in reader.job_timings(job)
    ]
    st.altair_chart(
        alt.Chart({"values": rows})
        .mark_point(filled=True, size=120)
        .encode(
            alt.X("seconds:Q", title="Seconds an epoch", scale=alt.Scale(type="log")),
            alt.Y("machine:N", title=None, sort="x", axis=alt.Axis(labelLimit=500)),
            color="origin:N",
            shape="origin:N",
        )
    )
    st.caption(wording.REPORTED_NOTE)
    st.subheader("Machines")
    st.dataframe(reader.view("machines"))
