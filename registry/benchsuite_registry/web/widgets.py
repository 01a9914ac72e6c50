"""Widgets that keep their state in the URL, and tables that escape their cells.

Streamlit reads Markdown in headings, captions, alerts and labels. User text may go only into
`table`, `st.text`, a menu's entries or a chart's data.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import streamlit as st

from benchsuite_registry.reports.html_page import table_html
from benchsuite_registry.reports.tables import Table

_MAX_ROWS = 300


def _bound_to_url(key: str, value: str | list[str]) -> dict[str, Any]:
    """Sets a widget's value, and returns the arguments that make it save changes to the URL."""
    st.session_state[f"widget {key}"] = value

    def save() -> None:
        # An empty value is saved too, or the default would come back.
        st.query_params[key] = st.session_state[f"widget {key}"] or ""

    return {"key": f"widget {key}", "on_change": save}


def choice(label: str, key: str, options: Mapping[str, str], default: str | None = None) -> str:
    """`options` maps each value in the URL to its label."""
    fallback = default if default in options else next(iter(options))
    asked = st.query_params.get(key)
    state = _bound_to_url(key, asked if asked and asked in options else fallback or "")
    return str(st.selectbox(label, list(options), format_func=options.__getitem__, **state))


def choices(
    label: str, key: str, options: Mapping[str, str], default: Sequence[str], most: int
) -> list[str]:
    """Also accepts values, typed or from the URL, that are not among the options."""
    asked = [text for text in dict.fromkeys(st.query_params.get_all(key) or default) if text][:most]
    return st.multiselect(
        label,
        [*(text for text in asked if text not in options), *options],
        format_func=lambda text: options.get(text, text),
        max_selections=most,
        accept_new_options=True,
        **_bound_to_url(key, asked),
    )


def text(label: str, key: str, default: str = "", *, lines: bool = False) -> str:
    state = _bound_to_url(key, st.query_params.get(key, default))
    typed = st.text_area(label, height=180, **state) if lines else st.text_input(label, **state)
    return typed or ""


def table(title: str, headers: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Draws nothing if there are no rows. The title may be empty."""
    if not rows:
        return
    if title:
        st.subheader(title)
    st.html(table_html(Table(title, headers, rows[:_MAX_ROWS])))
    if len(rows) > _MAX_ROWS:
        st.caption(f"The first {_MAX_ROWS} of {len(rows):,} rows.")


def missing(what: str, command: str) -> None:
    st.info(f"{what} This command measures it:")
    st.code(command, language=None, wrap_lines=True)
