"""What became of each file or pasted machine, with links to what is stored."""

from collections import Counter
from collections.abc import Sequence

import streamlit as st

from benchsuite_registry.store.own_runs import states_of
from benchsuite_registry.store.transaction import Receipt
from benchsuite_registry.web import context, navigation, visitor, widgets
from benchsuite_registry.web.notices import NoticeKind, notice

_SHOWN = 10
# The gravest first.
_OUTCOMES: dict[str, tuple[NoticeKind, str]] = {
    "refused": ("error", "refused"),
    "removed": ("warning", "withdrawn"),
    "withdrawn": ("warning", "still withdrawn"),
    "stored": ("success", "stored"),
    "superseded": ("success", "stored in place of an earlier part of the run"),
    "already_there": ("info", "already there"),
}


def show_outcomes(receipts: Sequence[Receipt]) -> None:
    receipts = sorted(receipts, key=lambda receipt: list(_OUTCOMES).index(receipt.action))
    shown, folded = receipts[:_SHOWN], receipts[_SHOWN:]
    if folded:
        counts = Counter(_OUTCOMES[receipt.action][1] for receipt in receipts)
        notice("info", ", ".join(f"{count:,} {outcome}" for outcome, count in counts.items()))
    states = states_of(context.store(), {r.run_id for r in shown if r.run_id})
    own = visitor.own_runs()
    for receipt in shown:
        state = states.get(receipt.run_id or "")
        is_own = state is not None and (own is None or state.run_id in own)
        name = receipt.name
        if state and name != state.title:
            is_file = receipt.name != state.machine and receipt.action != "removed"
            name = f"{state.title} ({name})" if is_file else state.title
        notice(_OUTCOMES[receipt.action][0], _outcome(receipt, is_own), name)
        if state is None:
            continue
        with st.container(horizontal=True):
            if state.machine_id:
                view = {"machine": state.machine_id, "run": state.run_id}
                navigation.link("machine", "Open the result", **view)
            if is_own:
                label = "Restore it" if state.is_withdrawn else "Correct or withdraw"
                navigation.link("edit", label, **visitor.edit_query(state.run_id))
    if folded:
        with st.expander(f"The other {len(folded):,}"):
            rows = [(r.name, _outcome(r, False).replace("`", "")) for r in folded]
            widgets.table(("What", "Outcome"), rows)
    if own is not None and (new := [r.run_id for r in receipts if r.action == "stored"]):
        visitor.show_private_link(new[0] or "")


def _outcome(receipt: Receipt, is_own: bool) -> str:
    outcome = _OUTCOMES[receipt.action][1]
    # The notes of these name a command, where the page has a link.
    if receipt.action == "removed":
        return f"{outcome}, as it is in the export" if receipt.note else outcome
    if receipt.action == "withdrawn" and is_own:
        return f"{outcome}. Adding a run again does not bring it back"
    why = receipt.error or receipt.note
    return f"{outcome}; {why}" if why else outcome
