"""Renaming, correcting and withdrawing one's own runs, with undo."""

from collections.abc import Callable
from functools import partial
from urllib.parse import urlencode

import streamlit as st

from benchsuite_registry.analysis.results.records import title_of
from benchsuite_registry.importers.corrections import corrected
from benchsuite_registry.store import editing
from benchsuite_registry.store.store import Store
from benchsuite_registry.web import context, visitor, widgets
from benchsuite_registry.web.correction_form import CorrectionForm, Draft
from benchsuite_runner.hardware.identity import machine_name
from benchsuite_runner.schema.bundle import Bundle
from benchsuite_runner.schema.reading import read_bundle_file

_LISTED, _LISTED_WITHDRAWN = 200, 20
Reversal = Callable[[], object]


def edit() -> None:
    st.title("Your results")
    if not visitor.may_write():
        return
    store, own = context.store(), visitor.own_runs()
    _last_change()
    everything = store.reader().added_runs()
    runs = {run[0]: run[1:] for run in everything if own is None or run[0] in own}
    if runs:
        listed = [
            *list(runs)[:_LISTED],
            *(run for run in st.query_params.get_all("run") if run in runs),
        ]
        names = {run: f"{title_of(*runs[run][2:])} · {run[:20]}" for run in listed}
        run_id = widgets.choice("Run", "run", names)
        bundle_id, machine_id, _, label = runs[run_id]
        st.link_button(
            "Open the result", f"machine?{urlencode({'machine': machine_id, 'run': run_id})}"
        )
        _one_run(store, store.bundle(bundle_id), label)
    elif own is None:
        st.info("Nothing has been added to this registry yet.")
    else:
        st.info("To change a result, open the link that you were given when you stored it.")
    _withdrawn(store, own, {run[0] for run in everything})


def _last_change() -> None:
    if "last change" in st.session_state:
        text, undo = st.session_state["last change"]
        st.success(text)
        if undo and st.button("Undo"):
            visitor.check_rate_limit()
            undo()
            _changed("Undone.", None)


def _changed(text: str, undo: Reversal | None) -> None:
    st.session_state["last change"] = text, undo
    Draft("stored").clear()
    st.rerun()


def _one_run(store: Store, bundle: Bundle, label: str | None) -> None:
    run_id, shown = bundle.run_id, bundle.model_copy(update={"label": label})
    form = CorrectionForm(Draft("stored"), run_id, shown)
    form.draw(st.container(border=True), with_settings=True)
    if bundle.origin == "measured":
        st.caption("A measured run can be renamed or withdrawn, but not corrected.")
    buttons = st.container(horizontal=True)
    if buttons.button("Save changes", type="primary"):
        visitor.check_rate_limit()
        _changed("Saved.", _save(store, bundle, label, corrected(shown, form.typed())))
    if buttons.button("Withdraw"):
        visitor.check_rate_limit()
        editing.remove(store, [run_id])
        _changed("Withdrawn.", partial(editing.restore, store, [run_id]))
    if run_id in store.folder.corrected_runs() and buttons.button("Go back one correction"):
        visitor.check_rate_limit()
        editing.undo_correction(store, run_id)
        _changed("The earlier figures are back.", partial(editing.correct, store, bundle))


def _save(store: Store, bundle: Bundle, label: str | None, new: Bundle) -> Reversal | None:
    steps: list[Reversal] = []
    if (figures := new.model_copy(update={"label": bundle.label})) != bundle:
        editing.correct(store, figures)
        steps.append(partial(editing.undo_correction, store, bundle.run_id))
    if new.label != label:
        editing.relabel(store, bundle.run_id, new.label or "")
        steps.append(partial(editing.relabel, store, bundle.run_id, label or ""))
    return (lambda: [step() for step in steps]) if steps else None


def _withdrawn(store: Store, own: set[str] | None, stored: set[str]) -> None:
    removed = store.folder.removed_runs()
    run_ids = [run for run in removed if run not in stored and (own is None or run in own)]
    if run_ids:
        st.subheader("Withdrawn")
    for run_id in reversed(run_ids[-_LISTED_WITHDRAWN:]):
        bundle, (text, button) = read_bundle_file(removed[run_id]).bundle, st.columns([4, 1])
        text.text(f"{title_of(machine_name(bundle.fingerprint), bundle.label)} · {run_id[:20]}")
        if button.button("Restore", key=f"restore {run_id}"):
            visitor.check_rate_limit()
            editing.restore(store, [run_id])
            _changed("Restored.", partial(editing.remove, store, [run_id]))
    if len(run_ids) > _LISTED_WITHDRAWN:
        st.caption(f"The latest {_LISTED_WITHDRAWN} of {len(run_ids):,}.")
