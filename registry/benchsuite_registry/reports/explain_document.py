"""The report of `explain` on a model, a script or a trace."""

import re
import shlex
from collections.abc import Iterator, Sequence

from benchsuite_registry.analysis.diagnosis.budget import PHASE_TITLES, Budget
from benchsuite_registry.analysis.diagnosis.devices import against_the_cpu
from benchsuite_registry.analysis.diagnosis.evidence import StepEvidence, TimeShare
from benchsuite_registry.analysis.diagnosis.explanation import Explanation
from benchsuite_registry.analysis.diagnosis.intervals import ONE_TIME_PHASES
from benchsuite_registry.analysis.diagnosis.ranks import ranks_json
from benchsuite_registry.analysis.diagnosis.sources import location
from benchsuite_registry.analysis.formatting import count, duration, rate, speedup
from benchsuite_registry.analysis.roofline import Bound
from benchsuite_registry.reports import gpu_text
from benchsuite_registry.reports.document import (
    Chart,
    ChartRow,
    Code,
    Document,
    Drawing,
    Notes,
    ReportBlock,
    Table,
    Text,
)
from benchsuite_registry.reports.explain_findings import finding_blocks, percent
from benchsuite_registry.reports.saving import masked_document
from benchsuite_registry.reports.script_flame_graph import flame_graph
from benchsuite_registry.reports.spec_sheet import machine_facts
from benchsuite_runner.wording import listed

_LIBRARY_NAMES = {
    "transformers": "the Hugging Face Trainer",
    "lightning": "Lightning",
    "accelerate": "Accelerate",
    "keras": "Keras",
    "tensorflow": "TensorFlow",
    "torch": "PyTorch",
}
_BOUNDS: dict[Bound, str] = {
    "overhead": "overhead: starting operations takes longer than doing them",
    "compute": "compute: the time goes into arithmetic",
    "memory": "memory: the time goes into moving data, with little arithmetic on it",
    "transfer": "transfer: the time goes into copying the batch to the device",
    "communication": "communication: the ranks wait for each other",
    "input": "input: the model waits for its data",
}
_SHARE_HEADERS = ("Time", "Of the run", "After start-up")
_SHOWN_NOTES, _SHOWN_CHANGES = 3, 6


def document_of(
    explanation: Explanation, script: str = "", arguments: Sequence[str] = ()
) -> Document:
    """Masked. `script` is a file that `fix` could be given, with its `arguments`."""
    evidence, setup = explanation.evidence, explanation.setup
    notes = [f for f in (*explanation.findings, *setup.notes, *explanation.notes) if not f.fault]
    # Ordinary work is of no interest once the hardware is shown to be the limit.
    ordinary = len(explanation.notes) if explanation.verdict == "hardware" else 0
    shown = min(len(notes) - ordinary, _SHOWN_NOTES)
    unseen = [f"The remedy {code}: {why}" for code, why in explanation.untried.items()]
    if evidence.is_sampled:
        (opening, details), hint = _script_blocks(evidence), "the top operators"
    elif evidence.gpu:
        opening, details = gpu_text.trace_blocks(evidence.gpu, evidence.ranks), []
        unseen += gpu_text.trace_unseen(evidence.gpu, evidence.ranks)
        hint = "the top operators"
    else:
        (opening, details), hint = _model_blocks(explanation), "the time by batch size"
    kernels = [gpu_text.kernels_table(evidence.gpu)] if evidence.gpu else []
    if evidence.gpu and not (evidence.is_sampled or explanation.faults):
        # The GPU's own work is all that is left to improve.
        opening, kernels, hint = [*opening, *kernels], [], ""
    unseen += explanation.unseen
    more = notes[shown:]
    hints = [count(len(more), "more note") * bool(more), hint, "what was not seen" * bool(unseen)]
    document = Document(
        f"Where the time of {explanation.name} goes",
        _answer(explanation),
        [
            *opening,
            *finding_blocks(evidence, setup.findings, "Setup:"),
            *finding_blocks(evidence, explanation.faults),
            _remedies_table(evidence),
            *_change_blocks(explanation, script, arguments),
            *finding_blocks(evidence, notes[:shown], "Note:"),
        ],
        [
            *finding_blocks(evidence, more, "Note:"),
            _ranks_table(evidence),
            *kernels,
            *details,
            Notes(unseen, "Not seen"),
        ],
        listed(hints),
        facts_of(explanation, arguments),
    )
    return masked_document(document)


def _answer(explanation: Explanation) -> str:
    """With changes to try, the reader has a next step, and the verdict is left to `fix`."""
    if explanation.verdict == "inconclusive" and explanation.could_gain:
        return explanation.conclusion
    return f"Verdict: {explanation.verdict}. {explanation.conclusion}"


def _change_blocks(
    explanation: Explanation, script: str, arguments: Sequence[str]
) -> list[ReportBlock]:
    if not (explanation.could_gain or (explanation.changes and explanation.faults)):
        return []
    rows = [
        (each.title, location(each.site), percent(each.saves) + " of the run" * each.start_up)
        for each in explanation.changes[:_SHOWN_CHANGES]
    ]
    words = [script or "SCRIPT", *(["--", *arguments] if arguments else [])]
    # A shell reads the `~` of a masked path only outside quotes.
    command = re.sub(r"(?<= )'~/", "~/'", f"benchsuite fix {shlex.join(words)}")
    return [
        Table("Changes to try", ("Change", "Where", "Estimated saving"), rows),
        Text("This times them, checks the result, and prints a patch:"),
        Code(command),
    ]


def facts_of(explanation: Explanation, arguments: Sequence[str] = ()) -> dict[str, str]:
    facts, gpu = explanation.evidence.facts, explanation.evidence.gpu
    if explanation.machine is None:
        return gpu_text.trace_facts(gpu) if gpu else {}
    found = machine_facts(explanation.machine)
    if facts.framework and facts.framework_version:
        found[facts.framework] = facts.framework_version
    own = {
        "Python": facts.python_version,
        "Device": facts.device + (f", {count(facts.threads, 'thread')}" if facts.threads else ""),
        "Batch size": str(facts.batch_size or ""),
        "The script's arguments": shlex.join(arguments),
    }
    return found | {name: value for name, value in own.items() if value}


def _script_blocks(evidence: StepEvidence) -> tuple[list[ReportBlock], list[ReportBlock]]:
    """Those that open the report, and its details."""
    bars = [
        ChartRow(PHASE_TITLES[phase], seconds, percent(evidence.steady_share(seconds)))
        for phase, seconds in evidence.phases.items()
        if seconds and phase not in ONE_TIME_PHASES
    ]
    start_up = [interval for interval in evidence.intervals if interval.phase == "start_up"]
    # The kernels' own times replace those of the operators, which had to wait for each.
    operators = _shares(evidence, "Top operators", "Operator", evidence.top_operators())
    opening: list[ReportBlock] = [
        Text(" ".join(_script_summary(evidence))),
        Chart("The time after start-up", bars, "s"),
        _budget_table(evidence),
    ]
    return opening, [
        gpu_text.parts_table(evidence.gpu) if evidence.gpu else operators,
        _shares(evidence, "Top modules", "Module (forward pass)", evidence.top_modules()),
        Drawing(
            "Flame graph, after start-up",
            flame_graph(evidence.steady),
            "Your own lines are orange. Point at a box for its full name and its time.",
        ),
        Drawing("Flame graph of start-up", flame_graph(start_up)),
    ]


def _model_blocks(explanation: Explanation) -> tuple[list[ReportBlock], list[ReportBlock]]:
    devices = (explanation.evidence, *explanation.others)
    sweeps = [dict(each.sweep) for each in devices]
    rows = [
        (f"{size:,}", *(duration(sweep[size]) if size in sweep else None for sweep in sweeps))
        for size in sorted({size for sweep in sweeps for size in sweep})
    ]
    headers = ("Batch size", *(f"A step on {each.facts.device}" for each in devices))
    opening: list[ReportBlock] = [*map(Text, _model_summary(explanation))]
    return [*opening, _bound_table(explanation)], [Table("By batch size", headers, rows)]


def _remedies_table(evidence: StepEvidence) -> Table:
    rows = [(t.remedy.line, speedup(t.ratio), t.ratio.verdict) for t in evidence.tried.values()]
    return Table("Remedies that were timed", ("Remedy", "Speed-up per sample", "Verdict"), rows)


def _model_summary(explanation: Explanation) -> Iterator[str]:
    for each in (explanation.evidence, *explanation.others):
        bound = f" It is bound by {_BOUNDS[each.bound]}." if each.bound else ""
        flop, moved = (sum(operation[n] for operation in each.counted) for n in (0, 1))
        yield (
            f"Measured with {_LIBRARY_NAMES[each.library]} on {each.facts.device}: a step of "
            f"{explanation.name} takes {duration(each.model_seconds)}, and the first "
            f"{duration(each.first_step_seconds)}. It has {len(each.counted):,} operations, with "
            f"{rate(flop, 'FLOP')} and {rate(moved, 'B')}.{bound}"
        )
    if found := against_the_cpu(explanation.evidence, explanation.others):
        size, calls = found["wins_from_batch_size"], found["pays_back_after_calls"]
        wins = f"The GPU wins from batch {size}." if size else "The CPU wins at the largest batch."
        ahead = f"the GPU is ahead after {count(calls, 'call')}" if calls else "the CPU stays ahead"
        yield f"{wins} At this batch size {ahead}."


def _bound_table(explanation: Explanation) -> Table:
    rows = [
        (bound, each.facts.device, duration(seconds), percent(seconds / (each.step_seconds or 1)))
        for each in (explanation.evidence, *explanation.others)
        for bound, seconds in (each.seconds_by_bound or {}).items()
        if seconds
    ]
    return Table("", ("Part", "Device", "Time", "Of a step"), rows)


def _script_summary(budget: StepEvidence) -> Iterator[str]:
    facts = budget.facts
    how = {"stopped": "until it was stopped", "failed": "until it failed"}
    ending = how.get(facts.ending or "", "to its end")
    yield f"Watched for {duration(budget.total_seconds)}, {ending}."
    if failure := facts.failure:
        where = f" at {location(failure.site)}" if failure.site else ""
        yield f"It failed{where}: {failure.message}"
    if not facts.step_count:
        return
    steps = count(facts.step_count, "step" if facts.training else "call")
    if epochs := sum(step.starts_epoch for step in budget.trace.steps):
        steps += f" in {epochs + 1:,} epochs"
    each = f", {duration(budget.step_seconds)} each after the first" if budget.step_seconds else ""
    yield f"{steps} with {_LIBRARY_NAMES[budget.library]} on {facts.device}{each}."
    if len(budget.ranks) > 1:
        yield f"{len(budget.ranks):,} ranks were followed. The times are of rank {budget.rank}."
    if (passes := facts.batches_per_step) > 1:
        yield f"A step is one update of the weights, after {passes} backward passes."


def _seconds(seconds: float) -> str:
    return f"{seconds:,.2f} s"


def _cells(budget: Budget, seconds: float) -> tuple[str, str, str]:
    return (
        _seconds(seconds),
        percent(budget.share(seconds)),
        percent(budget.steady_share(seconds)),
    )


def _budget_table(budget: Budget) -> Table:
    rows = []
    for phase, seconds in filter(lambda pair: pair[1], budget.phases.items()):
        time, of_run, after = _cells(budget, seconds)
        rows.append((PHASE_TITLES[phase], time, of_run, "" if phase in ONE_TIME_PHASES else after))
    rows.append(("Total", _seconds(budget.total_seconds), "100%", "100%"))
    return Table("", ("Phase", *_SHARE_HEADERS), rows)


def _ranks_table(evidence: StepEvidence) -> Table:
    rows = [
        (str(each["rank"]), duration(each["step_seconds"]), duration(each["communication_seconds"]))
        for each in (ranks_json(evidence) if len(evidence.ranks) > 1 else ())
    ]
    return Table("Ranks", ("Rank", "A step", "Of it, all-reduce and waiting"), rows)


def _shares(budget: Budget, title: str, header: str, shares: list[TimeShare]) -> Table:
    large = [each for each in shares if budget.steady_share(each.seconds) >= 0.01]
    rows = [(each.name, *_cells(budget, each.seconds)) for each in large]
    return Table(title, (header, *_SHARE_HEADERS), rows)
