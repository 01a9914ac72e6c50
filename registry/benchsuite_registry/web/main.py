"""The app: its pages, and their shared origin check and error handling."""

import functools
import importlib
import json
from importlib import resources

import streamlit as st

from benchsuite_registry.reports.html import STYLE
from benchsuite_registry.web import context, navigation
from benchsuite_registry.web.model_form import ConfigurationCounter
from benchsuite_registry.web.views import (
    add,
    compare,
    devices,
    edit,
    machine,
    predict,
    ranking,
    sql,
)
from benchsuite_runner.errors import BenchsuiteError

# Streamlit would import these in the middle of a page. Altair uses them once they are in
# `sys.modules`, so a page in another thread could see them partly imported.
for _name in ("pandas", "pyarrow"):
    importlib.import_module(_name)

_FILES = resources.files("benchsuite_registry.web")
_STYLE = STYLE + (_FILES / "style.css").read_text("utf-8")
_THEME_SCRIPT = (_FILES / "theme.js").read_text("utf-8")


def main(count_configuration: ConfigurationCounter) -> None:
    st.set_page_config("benchsuite", layout="wide")
    # Under `streamlit run` there is no middleware to check the origin.
    headers = {name.lower(): value for name, value in st.context.headers.items()}
    if headers and (reason := context.access().origin_denied(headers)):
        st.error(reason)
        return
    prediction = functools.partial(predict.predict, count_configuration)
    pages = [
        st.Page(ranking.ranking, title="Ranking", url_path="home", default=True),
        st.Page(compare.compare, title="Compare"),
        st.Page(prediction, title="Predict", url_path="predict"),
        st.Page(machine.machine, title="Machine"),
        st.Page(devices.devices, title="CPU or GPU?"),
        st.Page(add.add, title="Add results"),
        st.Page(edit.edit, title="Your results"),
        st.Page(sql.sql, title="SQL"),
        # The first page has the empty path, and answers at its own name too.
        st.Page(ranking.ranking, title="Ranking", url_path="ranking", visibility="hidden"),
    ]
    page = navigation.start(pages)
    st.html(f"<style>{_STYLE}</style>")
    try:
        page.run()
    except BenchsuiteError as error:
        st.error("That did not work.")
        st.text(str(error))
    script = _THEME_SCRIPT.replace("PAGE_PATHS", json.dumps([each.url_path for each in pages]))
    st.html(f"<script>{script}</script>", unsafe_allow_javascript=True)
    # Lets a program that drives the page wait for the end of a redraw.
    runs = st.session_state["page runs"] = st.session_state.get("page runs", 0) + 1
    st.html(f"<span data-page-runs='{runs}'></span>")
