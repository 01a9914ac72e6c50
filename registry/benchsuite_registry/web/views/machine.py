"""One machine: its hardware, its health, its runs and their raw times."""

import streamlit as st

from benchsuite_registry import service
from benchsuite_registry.analysis import formatting
from benchsuite_registry.analysis.compare.naming import Selection
from benchsuite_registry.analysis.doctor.diagnosis import diagnose
from benchsuite_registry.analysis.hosts.history import history
from benchsuite_registry.analysis.results.records import Run, timings_of
from benchsuite_registry.reports.spec_sheet import spec_sheet
from benchsuite_registry.reports.tables import Table
from benchsuite_registry.store.queries import Reader
from benchsuite_registry.web import charts, context, widgets
from benchsuite_runner.schema.bundle import Bundle
from benchsuite_runner.schema.case import Case, Round
from benchsuite_runner.schema.evidence import ProbeResults

_LATEST_RUNS = 200


def choose_machine(reader: Reader) -> str:
    best = max(context.machines(reader).values(), key=lambda machine: machine.results, default=None)
    if best is None:
        widgets.missing("The registry has no machine.", "benchsuite run")
        st.stop()
    return widgets.choice("Machine", "machine", context.machine_names(reader), best.machine_id)


def machine() -> None:
    st.title("One machine")
    reader = context.store().reader()
    left, right = st.columns(2)
    with left:
        selection = Selection(choose_machine(reader))
    runs = {run.run_id: run for run in reader.runs(selection)[-_LATEST_RUNS:]}
    with right:
        names = {
            key: f"{r.started_at or 'undated'} · {r.label or ''} · {key[:20]}"
            for key, r in reversed(runs.items())
        }
        run = runs[widgets.choice("Run", "run", names)]
    bundle = context.store().bundle(run.bundle_id)

    widgets.table(
        Table("Hardware and software", ("", ""), list(spec_sheet(bundle.fingerprint).items()))
    )
    widgets.table(
        Table("Reported, with these caveats", ("",), [(text,) for text in bundle.caveats])
    )
    _health(reader, bundle)
    _over_time(
        reader, selection, [other for other in runs.values() if other.host_id == run.host_id]
    )
    if bundle.cases:
        _one_case(bundle)


def _health(reader: Reader, bundle: Bundle) -> None:
    result = diagnose(service.setup_context(reader, ProbeResults(bundle)))
    st.subheader(f"Doctor's verdict: {result.verdict}")
    rows = [(f.code, f.evidence, f.fix) for f in (*result.findings, *result.notes)]
    widgets.table(Table("", ("Finding", "Evidence", "Fix"), rows), heading=False)
    if result.unknown:
        st.text(f"Unknown: {'; '.join(result.unknown)}.")


def _over_time(reader: Reader, selection: Selection, runs: list[Run]) -> None:
    rows = [
        (r.started_at, r.label, r.torch_version, r.tensorflow_version, r.driver_version)
        for r in runs
    ]
    headers = ("Started (UTC)", "Label", "torch", "tensorflow", "Driver")
    widgets.table(Table("This host's runs", headers, rows))
    timings = reader.timings(selection._replace(host_id=runs[0].host_id))
    changes = [c for c in history(runs, timings).changes if c.ratio.verdict in ("faster", "slower")]
    if changes:
        with st.expander(
            f"{formatting.count(len(changes), 'case')} changed speed across an update"
        ):
            if any(change.may_be_drift for change in changes):
                st.warning(formatting.DRIFT_NOTE)
            listed = [
                (c.what, formatting.job_name(c.after.job), formatting.speedup(c.ratio))
                for c in changes
            ]
            widgets.table(Table("", ("Update", "Job", "Speed-up"), listed), heading=False)


def _one_case(bundle: Bundle) -> None:
    st.subheader("Raw times")
    timings = timings_of(bundle)
    names = {
        str(
            number
        ): f"{formatting.job_name(t.job)} on {formatting.where(t)}: {formatting.headline(t)}"
        for number, t in enumerate(timings)
    }
    default = next((str(n) for n, t in enumerate(timings) if t.workload == "resnet18-train"), None)
    case = bundle.cases[int(widgets.choice("Case", "case", names, default))]
    if case.reason:
        st.text(case.reason)
    seen = [
        (o.kind, formatting.duration(o.seconds), "yes" * bool(o.includes_warmup))
        for o in case.observations
    ]
    widgets.table(Table("", ("Observation", "Time", "With warm-up"), seen), heading=False)
    if case.rounds:
        charts.blocks(_blocks(case))
        headers = (
            "Round",
            "Step",
            "Other load",
            "Steal",
            "CPU MHz",
            "CPU °C",
            "GPU load",
            "GPU W",
            "Notes",
        )
        widgets.table(
            Table("Conditions", headers, [_conditions(*pair) for pair in enumerate(case.rounds, 1)])
        )


def _blocks(case: Case) -> charts.Rows:
    rows = []
    for number, one in enumerate(case.rounds[:12], 1):
        phases = (
            ("first step", [(1, one.first_step_seconds)]),
            ("warm-up", one.warmup),
            ("timed", one.blocks),
        )
        series = [
            (phase, took / n / (one.work or 1))
            for phase, blocks in phases
            for n, took in blocks[:50]
        ]
        rows += [
            {
                "series": f"round {number}",
                "block": place,
                "phase": phase,
                "seconds": s,
                "words": formatting.duration(s),
            }
            for place, (phase, s) in enumerate(series, 1)
        ]
    return rows


def _conditions(number: int, one: Round) -> tuple[object, ...]:
    seen = one.conditions
    gpu = seen.gpus[0] if seen and seen.gpus else None
    notes = ["disturbed"] * one.disturbed + ["warm-up did not settle"] * (not one.settled)
    notes += [
        *((gpu and gpu.throttle_reasons) or ()),
        *["on battery"] * bool(seen and seen.power_source == "battery"),
    ]
    host = (getattr(seen, key, None) for key in ("other_load", "steal", "cpu_mhz", "cpu_celsius"))
    return (
        number,
        formatting.duration(one.step_seconds),
        *host,
        gpu and gpu.load,
        gpu and gpu.watts,
        ", ".join(notes),
    )
