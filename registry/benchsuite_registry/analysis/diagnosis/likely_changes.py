"""Joins the changes that `fix` would try with the findings, so that both say the same."""

import dataclasses
import math
from collections.abc import Sequence

from benchsuite_registry.analysis.changes.proposal import EditConflict, Proposal
from benchsuite_registry.analysis.changes.proposals import propose
from benchsuite_registry.analysis.diagnosis.evidence import StepEvidence
from benchsuite_registry.analysis.finding import Finding
from benchsuite_runner.script_spec import Change

_LEAST_LISTED = 0.03
# A change on a finding's line that saves less of that finding is about something else.
_OF_THE_FINDING = 0.25
# These know only what the line calls. The other findings know their cause, and say how to fix it.
_GENERAL_FINDINGS = ("slow-line", "slow-loader", "slow-start-up", "unexplained-slowness")


def proposals_for(evidence: StepEvidence) -> list[Proposal]:
    """Of a watched script, without those that need `--allow-precision`."""
    if not (evidence.is_sampled and evidence.facts.step_count) or evidence.facts.failure:
        return []
    return [each for each in propose(evidence.trace.sources, evidence) if each.kind != "precision"]


def proposal_of(finding: Finding, proposals: Sequence[Proposal]) -> Proposal | None:
    """The most promising one that is about the finding's line."""
    if (site := finding._site) is None:
        return None
    for each in proposals:
        spans = (rewrite.span for rewrite in each.rewrites if rewrite.action != "wrap")
        is_there = each.site == site or any(
            span.source == site.file and span.line == site.line for span in spans
        )
        size = finding.share if each.start_up else finding.share_after_start_up or 0
        if is_there and each.saves >= _OF_THE_FINDING * size:
            return each
    return None


def with_its_change(finding: Finding, proposal: Proposal | None, evidence: StepEvidence) -> Finding:
    if proposal is None:
        return finding
    # LibCST is slow to import, and most reports need no edit.
    from benchsuite_registry.analysis.changes.editing import line_edits

    try:
        change = Change(line_edits(evidence.trace.sources, proposal))
    except EditConflict:
        return finding
    is_specific = proposal.kind == "preserving" and finding.code in _GENERAL_FINDINGS
    fix = proposal.reason if is_specific else finding.fix
    return dataclasses.replace(finding, fix=fix, change=change)


def likely_changes(proposals: Sequence[Proposal], evidence: StepEvidence) -> list[Proposal]:
    """Those that keep the result, each with what it saves after its one-off cost.

    A script that was stopped is taken to run long enough to pay that cost back.
    """
    is_short = evidence.facts.ending == "finished"
    found = []
    for each in proposals:
        cost = evidence.steady_share(each.one_off_seconds) if is_short else 0
        if each.kind == "preserving" and each.saves - cost >= _LEAST_LISTED:
            found.append(dataclasses.replace(each, saves=each.saves - cost))
    return sorted(found, key=lambda each: -each.saves)


def joint_saving(changes: Sequence[Proposal]) -> float:
    """Of the time after start-up. Changes of one line may be alternatives, so the best counts."""
    best = {each.site: each.saves for each in reversed(changes) if not each.start_up}
    return 1 - math.prod(1 - saves for saves in best.values())
