"""What a script's report says, before it is laid out for a terminal, Markdown or HTML."""

from collections.abc import Iterator
from typing import NamedTuple

from benchsuite_registry.analysis.formatting import count, duration, times
from benchsuite_registry.analysis.script.budget import PHASE_TITLES, Budget
from benchsuite_registry.analysis.script.cost import Cost
from benchsuite_registry.analysis.script.explanation import ScriptExplanation
from benchsuite_registry.analysis.script.intervals import ONE_TIME_PHASES
from benchsuite_registry.analysis.script.sources import place
from benchsuite_registry.analysis.script.work import TimeShare
from benchsuite_registry.reports.tables import Table

_LIBRARY_NAMES = {
    "transformers": "the Hugging Face Trainer",
    "lightning": "Lightning",
    "accelerate": "Accelerate",
    "keras": "Keras",
    "tensorflow": "TensorFlow",
    "torch": "PyTorch",
}
SHARE_HEADERS = ("Time", "Of the run", "After start-up")


class Entry(NamedTuple):
    """A finding or a note. `source` is the user's line."""

    heading: str
    source: str
    paragraphs: list[str]
    fix: str


class ScriptDocument(NamedTuple):
    title: str
    summary: list[str]
    budget: Table
    entries: list[Entry]
    details: list[Table]
    unseen: list[str]
    verdict: str


def document_of(explanation: ScriptExplanation) -> ScriptDocument:
    budget, work = explanation.budget, explanation.work
    setup = explanation.setup
    entries = [
        _entry(budget, cost, f"{number}.") for number, cost in enumerate(explanation.faults, 1)
    ]
    entries += [Entry(f"Setup: {f.code}", "", [f.evidence], f.fix) for f in setup.findings]
    notes = [c for c in (*explanation.findings, *explanation.asides) if c.kind != "fault"]
    entries += [_entry(budget, cost, "Note:") for cost in notes]
    entries += [Entry(f"Note: {f.code}", "", [f.evidence], f.fix) for f in setup.notes]
    details = [
        _shares(budget, "Top operators", "Operator", work.top_operators()),
        _shares(budget, "Top modules", "Module (forward pass)", work.top_modules()),
    ]
    return ScriptDocument(
        f"Where the time of {explanation.name} goes",
        list(_summary(explanation)),
        _budget_table(budget),
        entries,
        [table for table in details if table.rows],
        explanation.unseen,
        f"Verdict: {explanation.verdict}. {explanation.conclusion}",
    )


def _summary(explanation: ScriptExplanation) -> Iterator[str]:
    budget, facts = explanation.budget, explanation.trace.facts
    how = {"stopped": "until it was stopped", "failed": "until it failed"}
    ending = how.get(facts.ending or "", "to its end")
    yield f"Watched for {duration(budget.total_seconds)}, {ending}."
    if failure := facts.failure:
        where = f" at {place(failure.site)}" if failure.site else ""
        yield f"It failed{where}: {failure.message}"
    if not facts.step_count:
        return
    steps = count(facts.step_count, "step" if facts.training else "call")
    if epochs := sum(step.starts_epoch for step in explanation.trace.steps):
        steps += f" in {epochs + 1:,} epochs"
    each = f", {duration(budget.step_seconds)} each after the first" if budget.step_seconds else ""
    yield f"{steps} with {_LIBRARY_NAMES[explanation.library]} on {facts.device}{each}."
    if (passes := round(facts.backward_count / facts.step_count)) > 1:
        yield f"A step is one update of the weights, after {passes} backward passes."


def _percent(share: float) -> str:
    return "<1%" if 0 < share < 0.005 else f"{share:.0%}"


def _seconds(seconds: float) -> str:
    return f"{seconds:,.2f} s"


def _cells(budget: Budget, seconds: float) -> tuple[str, str, str]:
    return (
        _seconds(seconds),
        _percent(budget.share(seconds)),
        _percent(budget.steady_share(seconds)),
    )


def _budget_table(budget: Budget) -> Table:
    rows = []
    for phase, seconds in budget.phases.items():
        time, of_run, after = _cells(budget, seconds)
        rows.append((PHASE_TITLES[phase], time, of_run, "" if phase in ONE_TIME_PHASES else after))
    rows.append(("Total", _seconds(budget.total_seconds), "100%", "100%"))
    return Table("Time budget", ("Phase", *SHARE_HEADERS), rows)


def _shares(budget: Budget, title: str, header: str, shares: list[TimeShare]) -> Table:
    large = [each for each in shares if budget.steady_share(each.seconds) >= 0.01]
    rows = [(each.name, *_cells(budget, each.seconds)) for each in large]
    return Table(title, (header, *SHARE_HEADERS), rows)


def _entry(budget: Budget, cost: Cost, prefix: str) -> Entry:
    where = f", at {place(cost.site)}" if cost.site else ""
    paragraphs = [cost.evidence]
    if cost.seconds:
        time, of_run, after = _cells(budget, cost.seconds)
        size = f"{time}: {of_run} of the run"
        if cost.during_start_up:
            size += "."
        else:
            size += f", {after} of the time after start-up."
            if cost.kind == "fault" and (left := 1 - budget.steady_share(cost.seconds)) > 0.01:
                size += f" Without it, that time would be up to {times(1 / left)} shorter."
        paragraphs.insert(0, size)
    source = budget.sources.text(cost.site) if cost.site else ""
    return Entry(f"{prefix} {cost.title}{where} ({cost.code})", source, paragraphs, cost.fix)
