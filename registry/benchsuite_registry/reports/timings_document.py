"""The stored timings of one job in order, for the jobs and variants that have no speed score."""

from collections.abc import Container, Mapping, Sequence

from benchsuite_registry.analysis import formatting
from benchsuite_registry.analysis.compare.ranking import larger_accelerator_batches
from benchsuite_registry.analysis.results.records import Machine, Timing
from benchsuite_registry.reports.document import Chart, ChartRow, Document, Notes, Table, Text
from benchsuite_registry.reports.ranking_document import OWN_MARK
from benchsuite_runner.schema.series import Job

MOST_TIMINGS = 30
_NEIGHBOURS = 2
_ONE_JOB = (
    "Only machines that ran this very job are here. Other jobs on a network of the same name use "
    "other code, batches and data, so their order can differ."
)


def timings_document(
    job: Job,
    ranked: Sequence[Timing],
    machines: Mapping[str, Machine],
    own: Container[str],
    found: Container[str] = (),
) -> Document:
    """`ranked` are fastest first. `own` and `found` hold ids of machines."""
    hits = [n for n, timing in enumerate(ranked) if timing.machine_id in found]
    near = {n + step for n in hits for step in range(-_NEIGHBOURS, _NEIGHBOURS + 1)}
    wanted = [n for n in range(len(ranked)) if n in near or not hits]
    mine = [n for n, timing in enumerate(ranked) if timing.machine_id in own]
    shown = [(n + 1, ranked[n]) for n in sorted({*wanted[:MOST_TIMINGS], *mine})]

    def name(timing: Timing) -> str:
        return f"{machines[timing.machine_id].title}, {formatting.where(timing)}"

    bars = [
        ChartRow(
            f"{number:,}. {name(t)}{OWN_MARK * (t.machine_id in own)}",
            t.estimate.value,
            formatting.headline(t),
            low,
            high,
            t.origin,
            t.machine_id in own or t.machine_id in found,
        )
        for number, t in shown
        for low, high in [t.estimate.interval or (None, None)]
    ]
    rows = [(n, name(t), formatting.headline(t), formatting.margin(t), t.origin) for n, t in shown]
    index = next(iter(hits or mine), 0)
    standing = (
        f"number {index + 1:,} of {len(ranked):,}" if index else f"the fastest of {len(ranked):,}"
    )
    standing = standing if ranked[1:] else "the only result"
    answer = (
        f"{name(ranked[index])}, is {standing} on {formatting.job_name(job)}: "
        f"{formatting.headline(ranked[index])}."
    )
    cut = f"{len(shown)} of {len(ranked):,} results. Search for a machine to see its place."
    notes = [_ONE_JOB, *[formatting.REPORTED_NOTE] * any(not t.is_measured for _, t in shown)]
    if sizes := larger_accelerator_batches(job, ranked):
        notes.append(
            "At this batch size a fast GPU mostly waits for its host. "
            f"Batch {' or '.join(map(str, sizes))} compares the GPUs themselves."
        )
    blocks = (
        Chart("Stored times: shorter is faster. Lines are 95% intervals.", bars, "s"),
        Table("", ("#", "Machine", "Time", "95% interval", "Basis"), rows),
        Text(cut if len(shown) < len(ranked) else ""),
        Notes(notes),
    )
    return Document(f"Machines in order on {formatting.job_name(job)}", answer, blocks)
