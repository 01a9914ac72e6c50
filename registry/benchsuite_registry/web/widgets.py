"""Widgets that keep their state in the URL, and tables that escape their cells.

Streamlit reads Markdown in headings, captions, alerts and labels. User text may go only into
`table`, `layout`, `st.text`, a menu's entries or a chart's data, or else through `as_label`.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import streamlit as st

from benchsuite_registry.reports.document import Table, plain
from benchsuite_registry.web import layout, navigation
from benchsuite_runner.options import read_number

_MAX_ROWS = 300


def _bound_to_url(key: str, value: str | list[str] | bool) -> dict[str, Any]:
    """Sets a widget's value, and returns the arguments that make it save changes to the URL."""
    st.session_state[f"widget {key}"] = value

    def save() -> None:
        # An empty value is saved too, or the default would come back.
        new = st.session_state[f"widget {key}"]
        st.query_params[key] = "on" if new is True else new or ""

    return {"key": f"widget {key}", "on_change": save}


def as_label(text: str) -> str:
    """As code, in which Streamlit reads neither Markdown nor addresses, emoji or colours."""
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    is_plain = re.fullmatch(r"[^\W_]+(?:[ ,()×+-]+[^\W_]+)*\)?", text)
    return text if is_plain else f"{fence} {plain(text)} {fence}"


def asked(key: str, default: str = "") -> str:
    """The value that the URL has, or that the visitor left."""
    return next(reversed(navigation.values(key)), default)


def choice(label: str, key: str, options: Mapping[str, str], default: str | None = None) -> str:
    """`options` maps each value in the URL to its label."""
    fallback = default if default in options else next(iter(options))
    state = _bound_to_url(
        key, value if (value := asked(key)) and value in options else fallback or ""
    )
    return str(st.selectbox(label, list(options), format_func=options.__getitem__, **state))


def choices(
    label: str, key: str, options: Mapping[str, str], chosen: list[str], most: int
) -> list[str]:
    """It takes no typing, since Enter would add the first loose match."""
    return st.multiselect(
        label,
        list(options),
        format_func=options.__getitem__,
        max_selections=most,
        filter_mode=None,
        select_all=False,
        wrap=True,
        **_bound_to_url(key, chosen),
    )


def switch(label: str, key: str) -> bool:
    return st.toggle(label, **_bound_to_url(key, bool(asked(key))))


def fold(label: str, name: str, keys: Iterable[str] = (), *, is_lazy: bool = False) -> Any:
    """It starts open if the URL has one of the `keys` of its fields.

    The `open` of a lazy one says whether its content needs drawing.
    """
    has_value = any(asked(key) for key in keys)
    # A change of `expanded` would close it under the visitor's hand, so it only ever turns on.
    opened = st.session_state.setdefault("opened folds", set())
    place = (st.session_state["page"], name)
    if has_value:
        opened.add(place)
    return st.expander(
        label, place in opened, key=f"fold {name}", on_change="rerun" if is_lazy else "ignore"
    )


def text(label: str, key: str, default: str = "", *, example: str | None = None) -> str:
    state = _bound_to_url(key, asked(key, default))
    return st.text_input(label, placeholder=example, **state) or ""


def number(
    label: str,
    key: str,
    default: str = "",
    *,
    most: float = 1e12,
    whole: bool = False,
    large: bool = False,
    example: str | None = None,
) -> float | None:
    """None if the field is empty, or holds no such number, which a message under it then says.

    A `whole` number starts at 1. `large` is that of `read_number`.
    """
    typed = text(label, key, default, example=example)
    if not typed.strip():
        return None
    value = read_number(typed, large=large or whole)
    if value is not None and value <= most and (not whole or (value >= 1 and value.is_integer())):
        return value
    if whole:
        st.warning(f"Enter a whole number from 1 to {most:,.0f}.")
    elif value is None and read_number(typed, large=True) is not None:
        st.warning("That comma could mark thousands or decimals. Write 1200 or 1.2, for example.")
    else:
        st.warning(f"Enter a number from 0 to {most:,.0f}, such as 1.25.")
    return None


def table(headers: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Draws nothing if there are no rows."""
    if not rows:
        return
    layout.blocks(Table("", headers, rows[:_MAX_ROWS]))
    if len(rows) > _MAX_ROWS:
        st.caption(f"The first {_MAX_ROWS} of {len(rows):,} rows.")
