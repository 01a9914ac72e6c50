"""The SQL console."""

import io
import threading

import streamlit as st

from benchsuite_registry import service
from benchsuite_registry.store.examples import EXAMPLES
from benchsuite_registry.store.spreadsheet import write_csv
from benchsuite_registry.web import context, widgets

# Each query may use 1 GiB of memory.
_QUERY_SLOTS = threading.Semaphore(2)


def sql() -> None:
    st.title("SQL")
    if not context.access().allows_sql:
        st.info("The console is off on a shared app, unless whoever runs the app turns it on.")
        return
    store = context.store()
    for column, (title, example) in zip(st.columns(len(EXAMPLES)), EXAMPLES.items(), strict=True):
        if column.button(title, width="stretch"):
            st.query_params["query"] = example
    example = next(iter(EXAMPLES.values()))
    query = widgets.text("One SELECT over results, runs and machines", "query", example, lines=True)
    st.button("Run", type="primary")
    with st.expander("The views' columns"):
        reader = store.reader()
        rows = [
            (view, ", ".join(f"{name} {kind.lower()}" for name, kind in reader.columns(view)))
            for view in ("results", "runs", "machines")
        ]
        widgets.table("", ("View", "Columns"), rows)
    with _QUERY_SLOTS:
        result = service.answer_of(store, query)
    write_csv(text := io.StringIO(), result.columns, result.rows)
    label = f"Download {len(result.rows):,} rows as CSV"
    content = text.getvalue().encode("utf-8-sig")
    st.download_button(label, content, "query.csv", "text/csv", on_click="ignore")
    shown = [[f"{v:.15g}" if isinstance(v, float) else v for v in row] for row in result.rows]
    widgets.table("", result.columns, shown)
    if not shown:
        st.info("The query ran, and found no rows.")
        st.text(f"Columns: {', '.join(result.columns)}")
