"""Reads pasted text, shows what it would store, and takes corrections before saving."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import streamlit as st

from benchsuite_registry.analysis import formatting
from benchsuite_registry.analysis.results.records import title_of
from benchsuite_registry.importers.assign_workload import Overrides, assign_workloads
from benchsuite_registry.importers.corrections import corrected, doubts
from benchsuite_registry.importers.model_names import models_of
from benchsuite_registry.importers.parse import Paste, read_paste
from benchsuite_registry.importers.parsed import PasteRecord
from benchsuite_registry.importers.summary import record_lines
from benchsuite_registry.importers.to_bundle import bundles_by_record, source_name
from benchsuite_registry.services import editing, importing
from benchsuite_registry.services.paste_scores import scores_of_paste
from benchsuite_registry.store.own_runs import RunState, states_of, unchanged
from benchsuite_registry.store.transaction import Receipt
from benchsuite_registry.web import context, visitor, widgets
from benchsuite_registry.web.correction_form import SETTINGS, CorrectionForm, Draft, show_results
from benchsuite_registry.web.notices import notice
from benchsuite_registry.web.outcomes import show_outcomes
from benchsuite_runner.errors import InputError
from benchsuite_runner.hardware.identity import machine_name
from benchsuite_runner.options import MAX_BATCH, whole_number
from benchsuite_runner.schema.bundle import Bundle

_PAGE_SIZE, _OPEN_NOTES = 10, 3


class PastedMachine(NamedTuple):
    record: PasteRecord
    read: Bundle
    corrected: Bundle


def paste_form(content: bytes, read_again: bool) -> None:
    """It only adds runs. One that is stored already is changed on the page Your results."""
    paste, draft, saved = read_paste(content), Draft("paste"), _saved()
    if _is_another_paste(paste):
        draft.clear()
        saved.clear()
    # The outcome of saving stays until the text changes, or is read again.
    if saved.get("text") == content and not read_again:
        show_outcomes(saved["receipts"])
        return
    saved.pop("text", None)
    try:
        assign_workloads(paste, _overrides(draft))
    except InputError as error:
        _settings(draft)
        notice("error", str(error))
        return
    found = list(bundles_by_record(paste, None))
    known = importing.known_imports(context.store(), [bundle for _, bundle in found])
    if new := [(record, bundle) for record, bundle in found if bundle.run_id not in known]:
        st.markdown(f"#### Found {formatting.count(len(new), 'new result')}")
        _settings(draft)
        machines = _machines(new, draft)
        if len(machines) == len(new):
            _offer_to_save(content, paste, machines, _saved_before(found))
    else:
        st.markdown("#### Nothing new in this text")
    show_outcomes(list(known.values()))


def _is_another_paste(paste: Paste) -> bool:
    """An edited paste keeps some of its hardware and most of its times."""
    timings = [timing for record in paste.records for timing in record.timings]
    times = {one.seconds for timing in timings for one in timing.epochs}
    times |= {one.seconds for timing in timings for one in timing.durations}
    models = {model for record in paste.records for model in models_of(record.fingerprint) if model}
    old_times, old_models = st.session_state.get("last paste", (set(), set()))
    st.session_state["last paste"] = times, models
    is_other_hardware = bool(models and old_models and not models & old_models)
    return is_other_hardware or 2 * len(times & old_times) < len(old_times)


def _overrides(draft: Draft) -> Overrides:
    workload, framework, device, batch = (
        draft.values.get(name, "").strip() or None for name in (*SETTINGS, "batch")
    )
    size = whole_number(batch, "the batch size", MAX_BATCH) if batch else None
    return Overrides(workload, framework, device, size)


def _settings(draft: Draft) -> None:
    st.caption("If the log ran one of the suite's workloads, choose it to compare it with others.")
    row = st.container(horizontal=True)
    for name, (label, options) in SETTINGS.items():
        is_workload = name == "workload"
        hint = "your own" if is_workload else "from the text"
        draft.choice(
            row, label, name, "", options, placeholder=hint, accept_new_options=is_workload
        )
    draft.text(row, "Training batch size", "batch", "", placeholder="from the steps", max_chars=9)


def _machines(found: Sequence[tuple[PasteRecord, Bundle]], draft: Draft) -> list[PastedMachine]:
    """Those whose corrections are valid. Each of the others shows its error."""
    first = 0
    if len(found) > _PAGE_SIZE:
        pages = {
            start: f"{start + 1} to {min(start + _PAGE_SIZE, len(found))} of {len(found)}"
            for start in range(0, len(found), _PAGE_SIZE)
        }
        first = st.selectbox("Machines shown", list(pages), format_func=pages.__getitem__)
    machines, seen = [], Counter[str]()
    for number, (record, read) in enumerate(found):
        seen[models := str((record.fingerprint.cpu.model, record.fingerprint.gpus[:1]))] += 1
        form, error = CorrectionForm(draft, (models, seen[models]), read), None
        try:
            machines.append(PastedMachine(record, read, bundle := corrected(read, form.typed())))
        except InputError as refusal:
            bundle, error = read, str(refusal)
        if first <= number < first + _PAGE_SIZE:
            with st.container(border=True):
                show_results(bundle)
                form.draw(st.container(), with_settings=False)
                with st.expander("What was read from the text"):
                    st.text("\n".join(record_lines(record)))
        if error:
            notice("error", error, machine_name(read.fingerprint))
    return machines


def _offer_to_save(
    content: bytes, paste: Paste, machines: Sequence[PastedMachine], earlier: Sequence[RunState]
) -> None:
    _scores_and_notes(paste, machines)
    found = [
        (doubt, title_of(machine_name(bundle.fingerprint), bundle.label))
        for _, read, bundle in machines
        for doubt in doubts(bundle, read)
    ]
    for doubt, name in found[:_OPEN_NOTES]:
        notice("warning", doubt, name)
    if found[_OPEN_NOTES:]:
        with st.expander(formatting.count(len(found) - _OPEN_NOTES, "more warning")):
            widgets.table(("Machine", "Warning"), [(n, d) for d, n in found[_OPEN_NOTES:]])
    source, replaced = source_name(paste), []
    if earlier:
        names = ", ".join(state.title for state in earlier)
        notice("info", "saved from this text before you edited it", names)
        if st.checkbox("Withdraw the earlier result", key=f"replace {hash((source, *earlier))}"):
            replaced = list(earlier)
    # A click counts only for the text and the warnings that the page showed with the button.
    key = f"save {hash((source, *(doubt for doubt, _ in found)))}"
    if st.button(f"Save {formatting.count(len(machines), 'result')}", type="primary", key=key):
        bundles = [machine.corrected for machine in machines]
        # Streamlit may stop a page at any use of its state, so the result goes into a plain dict.
        saved = _saved()
        receipts = visitor.store_as_own(lambda own: _save(bundles, own, replaced))
        saved.update(text=content, receipts=receipts)
        st.rerun()
    st.caption("It is marked as reported, since benchsuite did not measure it.")


def _scores_and_notes(paste: Paste, machines: Sequence[PastedMachine]) -> None:
    records = [replace(m.record, fingerprint=m.corrected.fingerprint) for m in machines]
    scores = scores_of_paste(context.store().reader(), replace(paste, records=records))
    for score in scores[:_OPEN_NOTES]:
        notice("info", str(score))
    # These are checked again on the corrected figures.
    checked = {doubt for machine in machines for doubt in doubts(machine.read)}
    notes = [*map(str, scores[_OPEN_NOTES:]), *(w for w in paste.warnings if w not in checked)]
    notes += [f"{finding.evidence}. {finding.fix}" for finding in paste.findings]
    if notes:
        with st.expander(f"{formatting.count(len(notes), 'note')} on this text"):
            for note in notes:
                notice("info", note)


def _saved() -> dict[str, Any]:
    saved: dict[str, Any] = st.session_state.setdefault("saved paste", {})
    return saved


def _saved_before(found: Sequence[tuple[PasteRecord, Bundle]]) -> list[RunState]:
    """The runs that were saved from this text before it was edited."""
    run_ids = {r.run_id for r in _saved().get("receipts", []) if r.action == "stored"}
    states = states_of(context.store(), run_ids - {bundle.run_id for _, bundle in found})
    return sorted(state for state in states.values() if not state.is_withdrawn)


def _save(
    bundles: Sequence[Bundle], own: set[str] | None, replaced: Sequence[RunState]
) -> list[Receipt]:
    store = context.store()
    with unchanged(store, replaced, visitor.LOCK_SECONDS):
        receipts = importing.store_imported(store, bundles, own)
        if replaced:
            editing.remove(store, [state.run_id for state in replaced])
    return receipts + [Receipt(s.title, "removed", s.run_id) for s in replaced]
