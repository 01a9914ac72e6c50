"""A run as a post for a forum or an issue: a short table, and the bundle packed below it."""

from collections.abc import Iterator, Sequence

from benchsuite_registry.analysis import formatting
from benchsuite_registry.analysis.compare.comparison import job_order
from benchsuite_registry.analysis.results.pooling import grouped
from benchsuite_registry.analysis.results.records import Timing, machine_of, timings_of
from benchsuite_registry.reports.document import Code, Document, Table, Text
from benchsuite_registry.reports.markdown import to_markdown
from benchsuite_registry.reports.spec_sheet import machine_facts, spec_sheet
from benchsuite_registry.store.posts import OPENING, pack
from benchsuite_runner.schema.bundle import Bundle
from benchsuite_runner.schema.reading import Received
from benchsuite_runner.suite.workloads import CUSTOM_PREFIX

GITHUB_CHARACTERS = 65_536
_ROWS = 12
_PACKED = (
    "The whole run follows, with the hardware, the software's versions and every timing. To "
    "compare your machine with it, save this page and run `benchsuite ingest FILE`."
)


def post_of(received: Received, standing: Sequence[str]) -> str:
    """`standing` are sentences on the machine's rank."""
    bundle = received.bundle
    labels = [bundle.label] if bundle.label else []
    opening = OPENING if bundle.origin == "measured" else "Reported figures, stored with benchsuite"
    timings = [timing for timing in timings_of(bundle) if timing.log_mean is not None]
    shown = _main_results(timings)
    rows = [
        (
            formatting.job_name(t.job),
            formatting.where(t),
            formatting.headline(t),
            formatting.margin(t),
        )
        for t in shown
    ]
    title = "Results" if len(shown) == len(timings) else f"{len(shown)} of {len(timings)} results"
    measured = {"Measured on": f"{bundle.started_at:%Y-%m-%d}"} if bundle.started_at else {}
    document = Document(
        f"{opening}: {'; '.join([machine_of(bundle).machine, *labels])}",
        " ".join(standing),
        [Table(title, ("Job", "Device", "Figure", "95% interval"), rows)],
        [Text(_PACKED), Code("\n".join(pack(received.content)), "text")],
        facts=machine_facts(bundle.fingerprint) | measured,
    )
    return to_markdown(document).rstrip()


def _main_results(timings: Sequence[Timing]) -> list[Timing]:
    """One batch size of each workload: first the ones that compare with reports, on a GPU."""

    def importance(timing: Timing) -> tuple[bool, ...]:
        is_main = timing.workload.startswith(("resnet", "matmul", "transformer"))
        return not is_main, timing.device == "cpu", timing.variant != "stock"

    same_work = grouped(timings, lambda t: t.key("batch_size", "software", "settings"))
    chosen = sorted((same[0] for same in same_work), key=importance)[:_ROWS]
    return sorted(chosen, key=lambda timing: job_order(timing.job))


def disclosures(bundle: Bundle) -> Iterator[tuple[str, str]]:
    """Everything in the bundle but its timings."""
    yield from spec_sheet(bundle.fingerprint).items()
    cases, source = bundle.cases, bundle.source
    variables = {f"{k}={v}" for case in cases for k, v in case.settings.items() if k.isupper()}
    found = {
        "Label": bundle.label,
        "Started": bundle.started_at and f"{bundle.started_at:%Y-%m-%d %H:%M:%S} UTC",
        "Host id": bundle.host_id and f"{bundle.host_id}, which links your runs with each other",
        "Source": source and f"{source.name}, {source.place}",
        "Caveats": " ".join(bundle.caveats),
        "Your models' names": ", ".join(
            sorted({case.workload for case in cases if case.workload.startswith(CUSTOM_PREFIX)})
        ),
        "Environment variables": ", ".join(sorted(variables)),
        "Failures": "; ".join(sorted({case.reason for case in cases if case.reason})),
        "Conditions": bundle.conditions and "load, clocks, temperature and power, where known",
    }
    yield from ((name, str(value)) for name, value in found.items() if value)
