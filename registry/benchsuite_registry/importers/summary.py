"""Describes a parsed record for the user, with the line numbers that it came from."""

from collections.abc import Iterator, Sequence

from benchsuite_registry.analysis import formatting
from benchsuite_registry.importers.parsed import LogTiming, PasteRecord
from benchsuite_registry.reports.spec_sheet import spec_sheet

_KINDS = {
    "mean_epoch": "per epoch",
    "total": "in total",
    "unknown": "per epoch or in total",
    "step": "per step",
}
_LISTED_EPOCHS = 8


def span(lines: Sequence[int]) -> str:
    return f"line {lines[0]}" if lines[0] == lines[-1] else f"lines {lines[0]} to {lines[-1]}"


def record_lines(record: PasteRecord) -> Iterator[str]:
    for found in record.hardware:
        yield f"{found.form}, {span([found.first, found.last])}"
    for label, value in spec_sheet(record.fingerprint).items():
        if label not in ("Instruction sets", "Usable CPUs"):
            yield f"  {label}: {value}"
    for timing in record.timings:
        yield f"{'Training' if timing.phase == 'train' else 'Evaluation'}, {span(timing.lines)}"
        yield from (f"  {line}" for line in _timing_lines(timing))
    if not record.timings:
        yield "No timing"


def _timing_lines(timing: LogTiming) -> Iterator[str]:
    seconds = [f"{one.seconds:g}" for one in timing.epochs[: _LISTED_EPOCHS + 1]]
    if seconds and timing.includes_warmup(0):
        yield f"First epoch: {seconds.pop(0)} s"
    if len(timing.epochs) > _LISTED_EPOCHS + 1:
        yield f"Later epochs: {', '.join(seconds)} s and more, {len(timing.epochs):,} in total"
    elif seconds:
        yield f"Later epochs: {', '.join(seconds)} s"
    for duration in timing.durations[:_LISTED_EPOCHS]:
        origin = (
            "Estimated" if timing.is_estimated and duration.kind == "mean_epoch" else "Reported"
        )
        yield f"{origin} time: {formatting.duration(duration.seconds)} {_KINDS[duration.kind]}"
    settings = timing.settings
    facts = [
        timing.steps and f"{timing.steps:,} steps",
        settings.get("batch_size") and f"batch {settings['batch_size']}",
        settings.get("device_count", 1) > 1 and f"{settings['device_count']} devices",
        *(settings.get(key) for key in ("framework", "device", "variant")),
    ]
    yield f"Workload {settings.get('workload')}: {', '.join(str(fact) for fact in facts if fact)}"
