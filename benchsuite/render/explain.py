"""The report of `explain`."""

from collections.abc import Iterator, Sequence

from benchsuite.render.doctor import finding_lines
from benchsuite.render.terminal import paragraph, table
from benchsuite_registry.analysis import formatting
from benchsuite_registry.analysis.explain.explanation import (
    BOUNDS,
    Explanation,
    accelerator_lines,
    verdict_text,
)
from benchsuite_registry.analysis.explain.model_rules import ProfileContext
from benchsuite_registry.analysis.explain.reasons import Reason
from benchsuite_registry.analysis.formatting import duration


def explanation_lines(explanation: Explanation) -> Iterator[str]:
    context = explanation.context
    yield f"{explanation.name}, in {context.profile.framework}"
    for each in (context, *explanation.others):
        yield from _device(each)
    yield from accelerator_lines(explanation)
    yield from finding_lines([*explanation.doctor.findings, *explanation.findings])
    if context.tried:
        rows = [
            (t.remedy.line, formatting.speedup(t.ratio), t.ratio.verdict)
            for t in context.tried.values()
        ]
        yield ""
        yield from table(("Remedy", "Speed-up per sample", "Verdict"), rows)
    for name, reason in explanation.untried.items():
        yield from paragraph(f"{name} could not be tried: {reason}")
    yield ""
    yield verdict_text(explanation)


def _device(context: ProfileContext) -> Iterator[str]:
    profile, parts, roofline = context.profile, context.breakdown, context.roofline
    if not (parts and roofline):
        return
    flop, moved = (sum(operation[n] for operation in profile.operations) for n in (0, 1))
    shares = [
        f"{name} {parts.share(name):.0%}" for name in parts.seconds if parts.share(name) >= 0.01
    ]
    yield ""
    yield f"On {profile.device} it is bound by {BOUNDS[parts.bound]}."
    yield (
        f"  A step takes {duration(profile.step_seconds)}, and the first took "
        f"{duration(profile.first_step_seconds)}."
    )
    yield f"  Time: {', '.join(shares)}"
    yield (
        f"  Work: {formatting.rate(flop, 'FLOP')}, {formatting.rate(moved, 'B')}, "
        f"{len(profile.operations):,} operations"
    )
    limits = (
        formatting.rate(roofline.flops, "FLOP/s"),
        formatting.rate(roofline.bytes_per_second, "B/s"),
    )
    yield f"  It reaches {parts.efficiency:.0%} of the measured roofline, {' and '.join(limits)}."
    if profile.sweep:
        swept = (f"{size}: {duration(seconds)}" for size, seconds in profile.sweep)
        yield from paragraph(", ".join(swept), "  By batch size: ")


def reason_lines(reasons: Sequence[Reason]) -> Iterator[str]:
    if not reasons:
        yield "These sides share no job to explain; `benchsuite compare` shows what each has."
    for reason in reasons:
        yield formatting.job_name(reason.job) if reason.job else "Training in general"
        yield from paragraph(reason.text, "  ")
