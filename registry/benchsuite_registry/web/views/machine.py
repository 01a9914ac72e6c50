"""One machine: where it stands, where its figures come from, its runs and their raw times."""

from collections import Counter
from collections.abc import Sequence

import streamlit as st

from benchsuite_registry.analysis import formatting
from benchsuite_registry.analysis.compare.naming import Selection
from benchsuite_registry.analysis.doctor.diagnosis import diagnose
from benchsuite_registry.analysis.hosts.history import history
from benchsuite_registry.analysis.results.records import Machine, Run
from benchsuite_registry.analysis.scale.ranking import Ranking
from benchsuite_registry.analysis.scale.score import SpeedScore, speed_scores
from benchsuite_registry.reports.document import Table, Text
from benchsuite_registry.reports.machine_document import machine_document
from benchsuite_registry.services import read_operations, scoring
from benchsuite_registry.services.lookup import machines_by_id
from benchsuite_registry.store.queries import Reader
from benchsuite_registry.web import context, layout, navigation, widgets
from benchsuite_registry.web.machine_menu import chosen_machine
from benchsuite_registry.web.notices import notice
from benchsuite_registry.web.raw_times import raw_times
from benchsuite_registry.web.views.compare import USUAL_SIDES
from benchsuite_runner.schema.evidence import ProbeResults

LATEST_RUNS = 200


def machine() -> None:
    st.title("One machine")
    reader, parts = context.store().reader(), layout.page_parts()
    if not (machines := machines_by_id(reader)):
        st.info("The registry has no machine. `benchsuite run` measures this one.")
        return
    whole = scoring.ranking_of(reader, context.own_host_id())
    usual = max(machines.values(), key=lambda one: (one.machine_id in whole.own, one.results))
    with parts.controls:
        chosen = machines[chosen_machine(context.machine_names(reader), usual.machine_id)]
        runs = reader.runs(Selection(chosen.machine_id))
        run = _chosen_run(reader, runs)
        _links(chosen, run)
    bundle = context.store().bundle(run.bundle_id)
    is_measured = bundle.origin == "measured"
    health = (
        diagnose(read_operations.setup_context(reader, ProbeResults(bundle)))
        if is_measured
        else None
    )
    document = machine_document(chosen, bundle, whole, _scores(reader, whole, chosen), health)
    layout.show(document, parts, details_label="Figures, hardware and software")
    with parts.below:
        if bundle.cases:
            with widgets.fold("Raw times", "raw times", ["case"], is_lazy=True) as fold:
                if fold.open:
                    raw_times(bundle)
        if run.host_id:
            _over_time(reader, [each for each in runs if each.host_id == run.host_id])


def _chosen_run(reader: Reader, runs: Sequence[Run]) -> Run:
    """The menu has the latest ones, and any that the address names."""
    asked = widgets.asked("run")
    listed = [
        *reversed(runs[-LATEST_RUNS:]),
        *(r for r in runs[:-LATEST_RUNS] if r.run_id == asked),
    ]
    names = {run.run_id: _run_name(run) for run in listed}
    repeats = Counter(names.values())
    labels = {key: f"{name} · {key}" if repeats[name] > 1 else name for key, name in names.items()}
    chosen = widgets.choice("Run", "run", labels)
    if len(runs) > LATEST_RUNS:
        st.caption(f"The latest {LATEST_RUNS} of {len(runs):,} runs. The page SQL lists them all.")
    if asked and asked != chosen and not reader.runs(Selection("", run_id=asked)):
        notice(
            "warning", f"No stored run has the id {asked[:40]!r}. This page shows the latest one."
        )
    return next(run for run in listed if run.run_id == chosen)


def _run_name(run: Run) -> str:
    date = f"{run.started_at:%Y-%m-%d %H:%M:%S} UTC" if run.started_at else None
    return " · ".join(filter(None, [date, run.label, run.image])) or "Undated"


def _links(chosen: Machine, run: Run) -> None:
    key = chosen.machine_id
    navigation.link("compare", "Compare it with others", side=[key, *USUAL_SIDES])
    navigation.link("predict", "Predict a model's time on it", on=key)
    navigation.link("devices", "Is its CPU or its GPU faster?", machine=key)
    if not chosen.is_reference and not context.access().is_public:
        navigation.link("edit", "Correct or withdraw this run", run=run.run_id)


def _scores(reader: Reader, whole: Ranking, chosen: Machine) -> list[SpeedScore]:
    """Its own rows. A machine that came with benchsuite is part of its device's row instead."""
    rows = [score for score in whole.scores if score.device.machine_id == chosen.machine_id]
    if rows or not chosen.is_reference:
        return rows
    side = context.side_named(reader, chosen.machine_id)
    device = None if isinstance(side, str) else scoring.device_of_side(reader, side)
    return speed_scores([device]) if device else []


def _over_time(reader: Reader, every: Sequence[Run]) -> None:
    runs = every[-LATEST_RUNS:]
    if len(runs) < 2:
        return
    with widgets.fold("Its runs over time", "history", is_lazy=True) as fold:
        if not fold.open:
            return
        timings = reader.timings(Selection(runs[0].machine_id, host_id=runs[0].host_id))
        ids = {run.run_id for run in runs}
        found = history(runs, [timing for timing in timings if timing.run_id in ids]).changes
        changes = [change for change in found if change.ratio.verdict in ("faster", "slower")]
        listed = [
            (c.what, formatting.job_name(c.after.job), formatting.relative(c.ratio))
            for c in changes
        ]
        rows = [
            (
                f"{r.started_at:%Y-%m-%d %H:%M}" if r.started_at else "",
                r.label,
                r.torch_version,
                r.tensorflow_version,
                r.driver_version,
            )
            for r in reversed(runs)
        ]
        headers = ("Started (UTC)", "Label", "torch", "tensorflow", "Driver")
        title = (
            f"The latest {len(runs)} of {len(every):,} runs" if len(every) > len(runs) else "Runs"
        )
        layout.blocks(
            Table("Changes of speed across an update", ("Update", "Job", "It became"), listed),
            Text(formatting.DRIFT_NOTE * any(change.may_be_drift for change in changes)),
            Table(title, headers, rows).without_empty_columns(),
        )
