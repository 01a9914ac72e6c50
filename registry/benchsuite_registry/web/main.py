"""The app: its pages, and the guard and error handling that they share."""

import importlib

import streamlit as st

from benchsuite_registry.reports.html_page import TABLE_STYLE
from benchsuite_registry.web import context, widgets
from benchsuite_registry.web.views import add, compare, devices, machine, ranking, sql
from benchsuite_runner.errors import BenchsuiteError

# Streamlit would import these in the middle of a page. Altair uses them once they are in
# `sys.modules`, so a page in another thread could meet them half imported.
for _name in ("pandas", "pyarrow"):
    importlib.import_module(_name)

_PAGES = (
    ("Ranking", ranking.ranking),
    ("Compare", compare.compare),
    ("Machine", machine.machine),
    ("CPU or GPU?", devices.devices),
    ("Add results", add.add),
    ("SQL", sql.sql),
)


def main() -> None:
    st.set_page_config("benchsuite", layout="wide")
    # Under `streamlit run` there is no middleware to do this.
    headers = {name.lower(): value for name, value in st.context.headers.items()}
    if headers and (reason := context.access().origin_denied(headers)):
        st.error(reason)
        return
    pages = [st.Page(draw, title=title, url_path=draw.__name__) for title, draw in _PAGES]
    page = st.navigation(pages, position="top")
    st.html(
        f"<style>{TABLE_STYLE} .stMainBlockContainer "
        f"{{ max-width: 75rem; padding-top: 4.5rem; }}</style>"
    )
    try:
        page.run()
    except BenchsuiteError as error:
        widgets.problem(error)
