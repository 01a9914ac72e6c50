"""What the person at a page may write, and which runs are theirs."""

import secrets
from collections.abc import Callable
from urllib.parse import urlencode

import streamlit as st

from benchsuite_registry.store import owners
from benchsuite_registry.store.transaction import Receipt
from benchsuite_registry.web import context
from benchsuite_registry.web.rate import WRITES
from benchsuite_runner.errors import InputError

_LOCK_SECONDS, _KEY_BYTES = 20, 18


def may_write() -> bool:
    """Asks for the token, if there is one, once in a visit."""
    access, token = context.access(), st.session_state.get("token")
    if access.token and access.write_denied(token):
        token = st.text_input("This registry's token", type="password")
        if token and access.write_denied(token):
            check_rate_limit()
    if reason := access.write_denied(token):
        st.warning(f"{reason[0].upper()}{reason[1:]}.")
        return False
    st.session_state["token"] = token
    return True


def check_rate_limit() -> None:
    if wait := WRITES.wait_seconds(st.context.ip_address or "127.0.0.1"):
        raise InputError(f"too many writes; try again in {wait} s")


def _own_key() -> str:
    """Never one from a link, whose sender could then change what this visitor stores."""
    return str(st.session_state.setdefault("key", secrets.token_urlsafe(_KEY_BYTES)))


def own_runs() -> set[str] | None:
    """None on an app that is not shared, where every run is the user's."""
    if not context.access().is_public:
        return None
    return {run for key in _keys() for run in owners.runs_of(context.store().folder, key)}


def _keys() -> list[str]:
    from_links = st.session_state.setdefault("keys from links", set())
    from_links.update(st.query_params.get_all("key")[:1])
    return [_own_key(), *from_links]


def store_as_own(write: Callable[[set[str] | None], list[Receipt]]) -> list[Receipt]:
    check_rate_limit()
    store = context.store()
    with store.locked(_LOCK_SECONDS):
        receipts = write(own := own_runs())
        if own is not None:
            new = (r.run_id for r in receipts if r.run_id and r.action == "stored")
            owners.record_owner(store.folder, _own_key(), new)
    return receipts


def edit_link(run_id: str) -> str:
    folder, keys = context.store().folder, _keys() if context.access().is_public else ()
    fitting = [key for key in keys if run_id in owners.runs_of(folder, key)]
    return f"edit?{urlencode({'run': run_id, 'key': fitting[:1]}, doseq=True)}"
