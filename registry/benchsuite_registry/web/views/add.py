"""Adding bundles and pasted text, under the same rules as the upload route."""

import contextlib
from collections.abc import Sequence
from typing import Any

import streamlit as st

from benchsuite_registry.analysis import formatting
from benchsuite_registry.analysis.results.records import machine_of
from benchsuite_registry.importers.decoding import lines_of
from benchsuite_registry.services import importing
from benchsuite_registry.store.file_kinds import kind_of
from benchsuite_registry.store.sources import items_in, posted_runs
from benchsuite_registry.store.transaction import Receipt
from benchsuite_registry.web import context, visitor, widgets
from benchsuite_registry.web.correction_form import Draft
from benchsuite_registry.web.notices import notice
from benchsuite_registry.web.outcomes import show_outcomes
from benchsuite_registry.web.paste_form import paste_form
from benchsuite_runner.errors import InputError
from benchsuite_runner.schema.reading import Received

_MAX_PASTE_CHARACTERS = 2_000_000
_EXAMPLE = "CPU: AMD Ryzen 7 7840U\nEpoch 1 took 630 s\nEpoch 2 took 540 s"


def add() -> None:
    st.title("Add results")
    st.write(
        "Add your machine to the rankings: upload a benchmark's file, or paste a training log."
    )
    if not visitor.may_write():
        return
    for section in (_bundles, _paste):
        with st.container(), visitor.page_lock():
            try:
                section()
            except InputError as error:
                notice("error", str(error))


def _bundles() -> None:
    st.markdown("#### Upload a bundle")
    files = st.file_uploader(
        "The .json files from `benchsuite run`, or a zip of them", accept_multiple_files=True
    )
    if not files:
        return
    file_ids = [file.file_id for file in files]
    if st.button(f"Store {formatting.count(len(files), 'file')}", type="primary"):
        _store_once("stored files", file_ids, lambda own: _store_files(files, own))
    if (receipts := _stored("stored files", file_ids)) is None:
        return
    show_outcomes(receipts)
    if not receipts:
        is_shared = visitor.own_runs() is not None
        what = "are ignored on a shared app" if is_shared else "are applied to the stored runs"
        notice("info", f"there is no bundle in this. An export's labels and removals {what}")
    if text := _text_in(files):
        st.button("Read it as pasted text", on_click=_fill_in, args=(text,))


def _store_files(files: Sequence[Any], own: set[str] | None) -> list[Receipt]:
    store = context.store()
    items = (item for file in files for item in items_in(file.name, file.getvalue()))
    return store.ingest(items) if own is None else importing.store_uploaded(store, items, own)


def _store_once(name: str, ids: Sequence[str], write: visitor.Write) -> None:
    """The second click of a double click does not turn `stored` into `already there`."""
    earlier = {r.bundle_id: r for r in _stored(name, ids) or () if r.action == "stored"}
    outcome = st.session_state.setdefault(name, {})
    receipts = [
        earlier.get(r.bundle_id, r) if r.action == "already_there" and not r.note else r
        for r in visitor.store_as_own(write)
    ]
    outcome.update(ids=ids, receipts=receipts)


def _stored(name: str, ids: Sequence[str]) -> list[Receipt] | None:
    outcome = st.session_state.get(name, {})
    return list(outcome["receipts"]) if outcome.get("ids") == ids else None


def _text_in(files: Sequence[Any]) -> str:
    """That of the files which are not bundles, but may be dumps and logs."""
    lines: list[str] = []
    for content in (file.getvalue() for file in files if file.size <= _MAX_PASTE_CHARACTERS):
        if kind_of(content) in ("plain text", "a notebook") and not posted_runs(content):
            with contextlib.suppress(InputError):
                lines += (line.text for line in lines_of(content))
    text = "\n".join(lines)
    return text if len(text) <= _MAX_PASTE_CHARACTERS else ""


def _fill_in(text: str) -> None:
    Draft("text").clear()
    Draft("text").values["text"] = text


def _paste() -> None:
    st.markdown("#### Or paste what you have")
    text = Draft("text").area(
        "The output of lscpu or nvidia-smi with a training log, or a page with a shared run",
        "text",
        height=170,
        placeholder=_EXAMPLE,
    )
    clicked = st.button("Read it")
    if not clicked and not text.strip():
        return
    if len(text) > _MAX_PASTE_CHARACTERS:
        raise InputError(
            f"the text has over {_MAX_PASTE_CHARACTERS:,} characters; "
            "`benchsuite import` reads a longer one"
        )
    if not text.strip():
        raise InputError("paste some text into the box first")
    content = text.encode(errors="replace")
    if posts := importing.posts_in_paste(content):
        _posts(posts)
    else:
        paste_form(content, read_again=clicked)


def _posts(posts: list[Received]) -> None:
    machines = [machine_of(post.bundle) for post in posts]
    rows = [(machine.title, machine.origin, machine.results) for machine in machines]
    widgets.table(("A shared run of", "Origin", "Results"), rows)
    store, ids = context.store(), [post.bundle_id for post in posts]
    label = f"Store {formatting.count(len(posts), 'run')}"
    if st.button(label, type="primary", key=f"store {hash(tuple(ids))}"):
        _store_once(
            "stored posts", ids, lambda own: importing.store_posted(store, posts, None, own)
        )
    show_outcomes(_stored("stored posts", ids) or [])
