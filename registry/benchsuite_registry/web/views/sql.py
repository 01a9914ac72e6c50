"""The SQL console."""

import io
import threading

import streamlit as st

from benchsuite_registry.analysis import formatting
from benchsuite_registry.services import read_operations
from benchsuite_registry.store.examples import EXAMPLES
from benchsuite_registry.store.sandbox import QueryResult
from benchsuite_registry.store.spreadsheet import write_csv
from benchsuite_registry.web import context, navigation, widgets
from benchsuite_registry.web.notices import notice
from benchsuite_runner.errors import InputError

# Each query may use 1 GiB of memory.
_QUERY_SLOTS = threading.Semaphore(2)


def sql() -> None:
    st.title("SQL")
    if not context.access().allows_sql:
        st.info("The console is off on a shared app, unless whoever runs the app turns it on.")
        return
    st.write("Ask your own question of the views `results`, `runs` and `machines`, or try one:")
    query, store = _query(), context.store()
    try:
        with _QUERY_SLOTS:
            result = read_operations.answer_of(store, query)
    except InputError as error:
        first, _, rest = str(error).partition("\n")
        notice("error", first)
        if rest.strip():
            st.code(rest.strip("\n"), language=None)
    else:
        _answer(result)
    with st.expander("The views' columns"):
        reader = store.reader()
        rows = [
            (view, ", ".join(f"{name} {kind.lower()}" for name, kind in reader.columns(view)))
            for view in ("results", "runs", "machines")
        ]
        widgets.table(("View", "Columns"), rows)


def _query() -> str:
    """The one that was last run. In a form, typing changes neither the rows nor their download."""
    examples = st.container(horizontal=True)
    for title, example in EXAMPLES.items():
        if examples.button(title):
            st.query_params["query"] = example
            st.session_state["query text"] = example

    def run() -> None:
        st.query_params["query"] = st.session_state["query text"]

    query = next(reversed(navigation.values("query")), next(iter(EXAMPLES.values())))
    if st.session_state.get("query text") != query:
        st.session_state["query text"] = query
    with st.form("query", border=False):
        st.text_area("One SELECT statement", key="query text", height=160)
        st.form_submit_button("Run", type="primary", on_click=run)
    return query


def _answer(result: QueryResult) -> None:
    if not result.rows:
        st.info("The query ran, and found no rows.")
        st.text(f"Columns: {', '.join(result.columns)}")
        return
    rows = formatting.count(len(result.rows), "row")
    write_csv(text := io.StringIO(), result.columns, result.rows)
    content = text.getvalue().encode("utf-8-sig")
    label = f"Download the {rows} below as CSV"
    st.download_button(label, content, "query.csv", "text/csv", on_click="ignore")
    shown = [[f"{v:.15g}" if isinstance(v, float) else v for v in row] for row in result.rows]
    widgets.table(result.columns, shown)
