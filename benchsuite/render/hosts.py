"""Outliers and a host's history."""

from collections.abc import Iterator, Sequence
from operator import attrgetter

from benchsuite.render.terminal import paragraph, table
from benchsuite_registry.analysis import formatting
from benchsuite_registry.analysis.formatting import headline, job_name, spread, where
from benchsuite_registry.analysis.hosts.history import History
from benchsuite_registry.analysis.hosts.outliers import Outlier
from benchsuite_registry.analysis.results.records import Machine


def outlier_lines(found: Sequence[tuple[Machine, Outlier]]) -> list[str]:
    if not found:
        return ["No host is clearly slower than another host of the same machine."]
    rows = [
        (
            outlier.host_id,
            machine.machine,
            outlier.device,
            outlier.siblings,
            formatting.times(outlier.slowdown),
            f"{outlier.slower_cases} of {outlier.shared_cases} cases",
            f"{job_name(outlier.worst)}, {formatting.times(outlier.worst_slowdown)}",
        )
        for machine, outlier in found
    ]
    headers = ("Host", "Machine", "Device", "Identical hosts", "Slower by", "Slower in", "Worst")
    return table(headers, rows)


def history_lines(history: History) -> Iterator[str]:
    yield f"Host {history.runs[-1].host_id or 'without an id'}"
    yield ""
    versions = attrgetter("torch_version", "tensorflow_version", "driver_version")
    runs = [(r.run_id[:12], r.started_at, r.label, *versions(r)) for r in history.runs]
    yield from table(("Run", "Started (UTC)", "Label", "torch", "tensorflow", "Driver"), runs)
    pooled = [(job_name(t.job), where(t), t.runs, headline(t), spread(t)) for t in history.pooled]
    if pooled:
        yield ""
        yield from table(("Job", "Device", "Runs", "Time", "Spread between runs"), pooled)
    yield ""
    if not history.changes:
        yield "No case was measured both before and after a change of driver, framework or image."
        return
    changes = [
        (
            c.run.started_at,
            c.what,
            job_name(c.after.job),
            where(c.after),
            formatting.speedup(c.ratio),
            formatting.verdict(c.ratio, c.before, c.after),
        )
        for c in history.changes
    ]
    yield from table(("First run after", "Change", "Job", "Device", "Speed-up", "Now"), changes)
    if any(change.may_be_drift for change in history.changes):
        yield from paragraph(formatting.DRIFT_NOTE)
