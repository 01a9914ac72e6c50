"""Widgets whose state is the address bar, and ways to show text that keep it text.

Streamlit reads Markdown in headings, captions, alerts and labels. A user's words go only into
`table`, `st.text`, a menu's entries or a chart's data.
"""

from collections.abc import Callable, Mapping, Sequence

import streamlit as st

from benchsuite_registry.reports.html_page import table_html
from benchsuite_registry.reports.tables import Table

_MAX_ROWS = 300


def _save_to_url(key: str) -> Callable[[], None]:
    def write() -> None:
        value = st.session_state[f"widget {key}"]
        st.query_params[key] = value if isinstance(value, (str, list)) else str(value or "")

    return write


def choice(label: str, key: str, options: Mapping[str, str], default: str | None = None) -> str:
    """`options` maps what goes into the address to what is shown."""
    fallback = default if default in options else next(iter(options))
    asked = st.query_params.get(key)
    st.session_state[f"widget {key}"] = asked if asked in options else fallback
    chosen = st.selectbox(
        label,
        list(options),
        format_func=options.__getitem__,
        key=f"widget {key}",
        on_change=_save_to_url(key),
    )
    return str(chosen)


def choices(
    label: str, key: str, options: Mapping[str, str], default: Sequence[str], most: int
) -> list[str]:
    """Also takes what is typed, or is in the address, without being an option."""
    asked = list(dict.fromkeys(st.query_params.get_all(key) or default))
    st.session_state[f"widget {key}"] = asked = [text for text in asked if text][:most]

    def write() -> None:
        st.query_params[key] = st.session_state[f"widget {key}"] or [""]

    return st.multiselect(
        label,
        [*(text for text in asked if text not in options), *options],
        format_func=lambda text: options.get(text, text),
        key=f"widget {key}",
        on_change=write,
        max_selections=most,
        accept_new_options=True,
    )


def text(label: str, key: str, default: str = "", *, lines: bool = False) -> str:
    st.session_state[f"widget {key}"] = st.query_params.get(key, default)
    if lines:
        return (
            st.text_area(label, key=f"widget {key}", on_change=_save_to_url(key), height=180) or ""
        )
    return st.text_input(label, key=f"widget {key}", on_change=_save_to_url(key)) or ""


def table(content: Table, *, heading: bool = True) -> None:
    if not content.rows:
        return
    if heading:
        st.subheader(content.title)
    st.html(table_html(content._replace(rows=content.rows[:_MAX_ROWS])))
    if len(content.rows) > _MAX_ROWS:
        st.caption(f"The first {_MAX_ROWS} of {len(content.rows):,} rows.")


def problem(error: object) -> None:
    st.error("That did not work.")
    st.text(str(error))


def missing(what: str, command: str) -> None:
    st.info(f"{what} This command measures it:")
    st.code(command, language=None, wrap_lines=True)
