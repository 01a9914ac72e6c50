"""The SQL console."""

import io
import threading

import streamlit as st

from benchsuite_registry import service
from benchsuite_registry.reports.tables import Table
from benchsuite_registry.store.examples import EXAMPLES
from benchsuite_registry.store.spreadsheet import write_csv
from benchsuite_registry.web import context, widgets

# Each query may take a gibibyte.
_QUERY_SLOTS = threading.Semaphore(2)


def sql() -> None:
    st.title("SQL")
    if not context.access().allows_sql:
        st.info(
            "The console is off on a public address. Start the app with `--allow-sql` to "
            "turn it on."
        )
        return
    store = context.store()
    for column, (title, example) in zip(st.columns(len(EXAMPLES)), EXAMPLES.items(), strict=True):
        if column.button(title, width="stretch"):
            st.query_params["query"] = example
    query = widgets.text(
        "One SELECT over results, runs and machines",
        "query",
        next(iter(EXAMPLES.values())),
        lines=True,
    )
    st.button("Run", type="primary")
    with st.expander("The views' columns"):
        reader = store.reader()
        rows = [
            (view, ", ".join(f"{name} {kind.lower()}" for name, kind in reader.columns(view)))
            for view in ("results", "runs", "machines")
        ]
        widgets.table(Table("", ("View", "Columns"), rows), heading=False)
    with _QUERY_SLOTS:
        answer = service.answer_of(store, query)
    write_csv(text := io.StringIO(), answer.columns, answer.rows)
    label = f"Download {len(answer.rows):,} rows as CSV"
    st.download_button(
        label, text.getvalue().encode("utf-8-sig"), "query.csv", "text/csv", on_click="ignore"
    )
    shown = [[f"{v:.6g}" if isinstance(v, float) else v for v in row] for row in answer.rows]
    widgets.table(Table("", answer.columns, shown), heading=False)
