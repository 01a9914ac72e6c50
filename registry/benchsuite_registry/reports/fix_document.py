"""The report of `fix`."""

from collections.abc import Iterator, Mapping

from benchsuite_registry.analysis import formatting
from benchsuite_registry.analysis.compare.fix import FixAnswer, TriedChange
from benchsuite_registry.analysis.diagnosis.sources import location
from benchsuite_registry.analysis.formatting import count, duration, figure
from benchsuite_registry.reports.document import (
    Code,
    Document,
    Heading,
    Notes,
    ReportBlock,
    Table,
    Text,
)


def fix_document(
    answer: FixAnswer, diff: str, folder: str | None, facts: Mapping[str, str]
) -> Document:
    """`folder` is where the diff applies, if that is not the current one."""
    kept = answer.kept
    # The fresh timing is the better figure for a patch of one change.
    ratios = [answer.ratio] if len(kept) == 1 else [each.ratio for each in kept]
    rows = [
        (
            each.proposal.title,
            location(each.proposal.site),
            ratio and formatting.times(ratio.speedup),
        )
        for each, ratio in zip(kept, ratios, strict=True)
    ]
    dropped = [each for each in answer.changes if each.outcome not in ("kept", "not_tried")]
    untried = [each for each in answer.changes if each.outcome == "not_tried"]
    reasons = [f"{location(each.proposal.site)}: {each.proposal.reason}" for each in kept]
    pairs = [
        (number, duration(a), duration(b), formatting.times(a / b))
        for number, (a, b) in enumerate(answer.final.pairs, 1)
    ]
    return Document(
        f"Speeding up {answer.name}",
        _answer(answer),
        [
            Table("", ("Change", "Where", "Gain"), rows),
            Code(diff, "patch"),
            Notes([*_notes(answer), *([f"The diff applies in {folder}."] if folder else [])]),
            Notes([*map(_outcome, dropped)], "Tried and dropped"),
            Notes([*map(_outcome, untried)], "Not tried"),
            *_for_a_person(answer),
        ],
        [
            Notes(reasons, "Why each change helps"),
            Table("The fresh timing", ("Pair", "Before", "After", "Gain"), pairs),
        ],
        "why each change helps" if kept else "",
        facts,
    )


def _answer(answer: FixAnswer) -> str:
    if (ratio := answer.ratio) is None:
        tried = sum(each.outcome != "not_tried" for each in answer.changes)
        why = f"{count(tried, 'change')} tried, none kept" if tried else "no change was tried"
        why = why if answer.changes else "none of the known changes applies"
        return f"Nothing was proven for {answer.name}: {why}."
    interval = f"{figure(ratio.low or 0)} to {figure(ratio.high or 0)}"
    return (
        f"{answer.name} is {formatting.times(ratio.speedup)} as fast with "
        f"{count(len(answer.kept), 'change')} ({interval}). {answer.same and answer.same.reason}."
    )


def _outcome(change: TriedChange) -> str:
    gain = f": {formatting.speedup(change.ratio)}" if change.ratio else ""
    reason = change.reason.rstrip(".")
    if change.outcome == "changes_result":
        reason = f"It changes the result. {reason}"
    return f"{change.proposal.title} ({location(change.proposal.site)}){gain}. {reason}."


def _for_a_person(answer: FixAnswer) -> Iterator[ReportBlock]:
    if answer.advice or answer.findings:
        yield Heading("For you to decide")
    for advice in answer.advice:
        yield Heading(f"{advice.proposal.title} ({location(advice.proposal.site)})", 2)
        worth = f"Measured: {formatting.speedup(advice.ratio)}." if advice.ratio else "Not timed."
        yield Text(f"{advice.proposal.reason} This changes what you get. {worth}")
        yield Code(advice.diff, "diff")
    for finding in answer.findings:
        where = f" ({location(finding._site)})" if finding._site else ""
        yield Heading(f"{finding.title or finding.code}{where}", 2)
        yield Text(finding.evidence)
        yield Text(finding.fix, "Fix")


def _notes(answer: FixAnswer) -> Iterator[str]:
    if answer.kept and answer.final.pairs:
        before, after = map(duration, answer.final.seconds)
        pairs = f"{count(len(answer.final.pairs), 'fresh pair')} of processes"
        if answer.run_steps is None:
            yield f"Measured: a whole run took {before}, and {after} with the patch, in {pairs}."
        else:
            steps = count(answer.run_steps, "step")
            run = f"a run of {steps}" if answer.knows_length else f"its first {steps}"
            yield (
                f"Estimated from the first steps of {pairs}: {before} for {run}, and {after} with "
                "the patch, start-up included. Later code was neither timed nor checked."
            )
    elif answer.kept:
        yield (
            "The whole patch was not timed afresh. The figure comes from the timings that chose "
            "the changes, so it may be a little high."
        )
    if answer.interrupted:
        yield f"It was interrupted after {duration(answer.seconds)}."
    elif answer.saw_no_step:
        yield "No step was seen while it was watched. A larger --seconds would watch it longer."
    elif any(each.reason.startswith("The time ran out") for each in answer.changes):
        yield "A larger --seconds would try more."
    if answer.final.busy:
        yield "This machine was busy with other work, so only large gains could be proven."
