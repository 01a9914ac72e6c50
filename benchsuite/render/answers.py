"""The answers of `doctor`, `explain` and `predict`."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from benchsuite.render.terminal import paragraph, table
from benchsuite_registry.analysis import formatting
from benchsuite_registry.analysis.doctor.diagnosis import Diagnosis
from benchsuite_registry.analysis.explain.explanation import (
    BOUNDS,
    Explanation,
    accelerator_in_words,
    verdict_in_words,
)
from benchsuite_registry.analysis.explain.model_rules import ProfileContext
from benchsuite_registry.analysis.explain.reasons import Reason
from benchsuite_registry.analysis.explain.timeline import Timeline
from benchsuite_registry.analysis.finding import Finding
from benchsuite_registry.analysis.formatting import duration, times

_VERDICTS = {
    "healthy": "healthy. Nothing that could be checked is wrong.",
    "setup": "setup. Something here makes it slower than this hardware is.",
    "inconclusive": "inconclusive. No fault was found, but there is nothing to compare it with.",
}


def _findings(findings: Iterable[Finding]) -> Iterator[str]:
    for finding in findings:
        saves = f", about {finding.saves:.0%} of the time" if finding.saves else ""
        yield ""
        yield f"{finding.code} ({'fault' if finding.fault else 'note'}{saves})"
        yield from paragraph(finding.evidence, "  ")
        yield from paragraph(finding.fix, "  Fix: ")


def diagnosis_lines(diagnosis: Diagnosis) -> Iterator[str]:
    rows = [
        (
            *(probe[key] for key in ("workload", "framework", "device", "figure")),
            probe["share_of_expected"] and times(probe["share_of_expected"]),
            probe["slowdown_against_peers"] and times(1 / probe["slowdown_against_peers"]),
        )
        for probe in diagnosis.probes
    ]
    headers = ("Probe", "Framework", "Device", "Best round", "Of a modest peak", "Of like machines")
    yield from table(headers, rows, headers[3:]) if rows else ()
    yield from _findings([*diagnosis.findings, *diagnosis.notes])
    yield ""
    if diagnosis.unknown:
        yield from paragraph("; ".join(diagnosis.unknown) + ".", "Unknown: ")
    yield f"Verdict: {_VERDICTS[diagnosis.verdict]}"


def explanation_lines(explanation: Explanation) -> Iterator[str]:
    context = explanation.context
    yield f"{explanation.name}, in {context.survey.framework}"
    yield from _timeline(context.timeline) if context.timeline else ()
    for each in (context, *explanation.others):
        yield from _device(each)
    yield from accelerator_in_words(explanation)
    yield from _findings([*explanation.doctor.findings, *explanation.findings])
    if context.tried:
        rows = [
            (t.remedy.line, formatting.speedup(t.ratio), t.ratio.verdict)
            for t in context.tried.values()
        ]
        yield ""
        yield from table(("Remedy", "Speed-up for each sample", "Verdict"), rows)
    for name, reason in explanation.untried.items():
        yield from paragraph(f"{name} could not be tried: {reason}")
    yield ""
    yield verdict_in_words(explanation)


def _timeline(timeline: Timeline) -> Iterator[str]:
    boundaries = ", ".join(map(duration, timeline.boundary_seconds[:5])) or "none was reached"
    yield f"  Start-up:         {duration(timeline.start_up_seconds)}"
    yield f"  First step:       {duration(timeline.first_step_seconds)}"
    yield f"  Epoch boundaries: {boundaries}"
    yield (
        f"  Steady state:     {duration(timeline.step_seconds)} a step, over "
        f"{len(timeline.steady):,} steps"
    )


def _device(context: ProfileContext) -> Iterator[str]:
    survey, parts, roofline = context.survey, context.parts, context.roofline
    if not (parts and roofline):
        return
    flop, moved = (sum(operation[n] for operation in survey.operations) for n in (0, 1))
    shares = [
        f"{name} {parts.share(name):.0%}" for name in parts.seconds if parts.share(name) >= 0.01
    ]
    yield ""
    yield f"On {survey.device} it is bound by {BOUNDS[parts.bound]}."
    yield (
        f"  A step takes {duration(survey.step_seconds)}, and the first took "
        f"{duration(survey.first_step_seconds)}."
    )
    yield f"  Time: {', '.join(shares)}"
    yield (
        f"  Work: {formatting.rate(flop, 'FLOP')}, {formatting.rate(moved, 'B')}, "
        f"{len(survey.operations):,} operations"
    )
    limits = (
        formatting.rate(roofline.flops, "FLOP/s"),
        formatting.rate(roofline.bytes_per_second, "B/s"),
    )
    yield f"  It reaches {parts.efficiency:.0%} of the measured roofline, {' and '.join(limits)}."
    if survey.sweep:
        swept = (f"{size}: {duration(seconds)}" for size, seconds in survey.sweep)
        yield from paragraph(", ".join(swept), "  By batch size: ")


def reason_lines(reasons: Sequence[Reason]) -> Iterator[str]:
    if not reasons:
        yield "These sides share no job to explain; `benchsuite compare` shows what each has."
    for reason in reasons:
        yield formatting.job_name(reason.row.job)
        yield from paragraph(reason.text, "  ")


def prediction_lines(result: dict[str, Any]) -> Iterator[str]:
    yield (
        f"{result['workload']} in {result['framework']}, batch {result['batch_size']}; "
        f"it needs roughly {formatting.rate(result['memory_bytes'], 'B')}"
    )
    rows = [
        (
            row["machine"],
            row["device"],
            duration(row["step_seconds"]),
            row["low"] and f"{duration(row['low'])} to {duration(row['high'])}",
            duration(row["epoch_seconds"]),
            {True: "yes", False: "no", None: "unsure"}[row["fits_in_memory"]],
            row["epoch_cost"] and formatting.figure(row["epoch_cost"]),
            row["basis"],
        )
        for row in result["predictions"]
    ]
    yield from table(
        ("Machine", "Device", "Step", "Interval", "Epoch", "Fits", "Cost", "Basis"), rows
    )
    if result["steps_per_epoch"] is None:
        yield "--samples gives an epoch's time and cost."
    if result["no_answer"]:
        machines = formatting.count(len(result["no_answer"]), "machine")
        yield (
            f"No answer for {machines}: too few of the suite's networks were measured on both "
            "sides."
        )
