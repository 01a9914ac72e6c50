"""One machine: its hardware, its health, its runs and their raw times."""

import streamlit as st

from benchsuite_registry import service
from benchsuite_registry.analysis import formatting
from benchsuite_registry.analysis.compare.naming import Selection
from benchsuite_registry.analysis.doctor.diagnosis import diagnose
from benchsuite_registry.analysis.hosts.history import history
from benchsuite_registry.analysis.results.records import Run, timings_of
from benchsuite_registry.lookup import machines_by_id
from benchsuite_registry.reports.spec_sheet import spec_sheet
from benchsuite_registry.store.queries import Reader
from benchsuite_registry.web import charts, context, widgets
from benchsuite_runner.schema.bundle import Bundle
from benchsuite_runner.schema.case import Case, Round
from benchsuite_runner.schema.evidence import ProbeResults

_LATEST_RUNS = 200
_HOST_COLUMNS = ("Other load", "Steal", "CPU MHz", "CPU °C")


def choose_machine(reader: Reader) -> str:
    default = max(machines_by_id(reader).values(), key=lambda one: one.results, default=None)
    if default is None:
        widgets.missing("The registry has no machine.", "benchsuite run")
        st.stop()
    return widgets.choice("Machine", "machine", context.machine_names(reader), default.machine_id)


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

    widgets.table("Hardware and software", ("", ""), list(spec_sheet(bundle.fingerprint).items()))
    widgets.table("Reported, with these caveats", ("",), [(text,) for text in bundle.caveats])
    _health(reader, bundle)
    _over_time(reader, selection, [r for r in runs.values() if r.host_id == run.host_id])
    if bundle.cases:
        _one_case(bundle)


def _health(reader: Reader, bundle: Bundle) -> None:
    result = diagnose(service.setup_context(reader, ProbeResults(bundle)))
    st.subheader(f"Doctor's verdict: {result.verdict}")
    rows = [(f.code, f.evidence, f.fix) for f in (*result.findings, *result.notes)]
    widgets.table("", ("Finding", "Evidence", "Fix"), rows)
    if result.unknown:
        st.text(f"Not checked: {'; '.join(result.unknown)}.")


def _over_time(reader: Reader, selection: Selection, runs: list[Run]) -> None:
    rows = [
        (r.started_at, r.label, r.torch_version, r.tensorflow_version, r.driver_version)
        for r in runs
    ]
    headers = ("Started (UTC)", "Label", "torch", "tensorflow", "Driver")
    widgets.table("This host's runs", headers, rows)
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
            widgets.table("", ("Update", "Job", "Speed-up"), listed)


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
        (o.kind, formatting.duration(o.seconds), "yes" if o.includes_warmup else "")
        for o in case.observations
    ]
    widgets.table("", ("Observation", "Time", "With warm-up"), seen)
    if case.rounds:
        charts.blocks(_blocks(case))
        rows = [_conditions(number, one) for number, one in enumerate(case.rounds, 1)]
        headers = ("Round", "Step", *_HOST_COLUMNS, "GPU load", "GPU W", "Notes")
        widgets.table("Conditions", headers, rows)


def _blocks(case: Case) -> charts.ChartData:
    rows = []
    for number, one in enumerate(case.rounds[:12], 1):
        phases = ([(1, one.first_step_seconds)], one.warmup, one.blocks)
        step_times = [
            (phase, took / steps / (one.work or 1))
            for phase, blocks in zip(charts.PHASES, phases, strict=True)
            for steps, took in blocks[:50]
        ]
        for block, (phase, seconds) in enumerate(step_times, 1):
            point = {"block": block, "phase": phase, "seconds": seconds}
            rows.append(
                {"series": f"round {number}", "label": formatting.duration(seconds), **point}
            )
    return rows


def _conditions(number: int, one: Round) -> tuple[object, ...]:
    seen = one.conditions
    gpu = seen.gpus[0] if seen and seen.gpus else None
    flags = {
        "disturbed": one.disturbed,
        "warm-up did not settle": not one.settled,
        **dict.fromkeys((gpu and gpu.throttle_reasons) or (), True),
        "on battery": seen and seen.power_source == "battery",
    }
    notes = ", ".join(note for note, applies in flags.items() if applies)
    host = (getattr(seen, key, None) for key in ("other_load", "steal", "cpu_mhz", "cpu_celsius"))
    step = formatting.duration(one.step_seconds)
    return number, step, *host, gpu and gpu.load, gpu and gpu.watts, notes
