"""Outliers and a host's history."""

from collections.abc import Iterator, Sequence

from benchsuite.render.terminal import paragraph, table
from benchsuite_registry.analysis import formatting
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
            f"{formatting.job_name(outlier.worst)}, {formatting.times(outlier.worst_slowdown)}",
        )
        for machine, outlier in found
    ]
    return table(("Host", "Machine", "Device", "Siblings", "Slower by", "In", "Worst"), rows)


def history_lines(history: History) -> Iterator[str]:
    yield f"Host {history.runs[-1].host_id or 'without an id'}"
    yield ""
    yield from table(
        ("Run", "Started (UTC)", "Label", "torch", "tensorflow", "Driver"),
        (
            (
                r.run_id[:12],
                r.started_at,
                r.label,
                r.torch_version,
                r.tensorflow_version,
                r.driver_version,
            )
            for r in history.runs
        ),
    )
    if history.pooled:
        yield ""
        yield from table(
            ("Job", "Device", "Runs", "Time", "Spread between runs"),
            (
                (
                    formatting.job_name(t.job),
                    formatting.where(t),
                    t.runs,
                    formatting.headline(t),
                    formatting.spread(t),
                )
                for t in history.pooled
            ),
        )
    yield ""
    if not history.changes:
        yield "No case was measured both before and after a change of driver, framework or image."
        return
    yield from table(
        ("First run after", "Change", "Job", "Device", "Speed-up", "Now"),
        (
            (
                change.run.started_at,
                change.what,
                formatting.job_name(change.after.job),
                formatting.where(change.after),
                formatting.speedup(change.ratio),
                formatting.verdict(change.ratio, change.before, change.after),
            )
            for change in history.changes
        ),
    )
    if any(change.may_be_drift for change in history.changes):
        yield from paragraph(formatting.DRIFT_NOTE)
