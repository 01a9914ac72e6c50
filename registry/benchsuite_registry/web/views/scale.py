"""Every machine on one scale."""

from urllib.parse import urlencode

import streamlit as st

from benchsuite_registry import placing
from benchsuite_registry.analysis.results.records import title_of
from benchsuite_registry.analysis.scale.ranking import Ranking
from benchsuite_registry.reports import scale_text
from benchsuite_registry.store.queries import Reader
from benchsuite_registry.web import charts, context, widgets
from benchsuite_runner.suite.workloads import WORKLOADS

_SHOWN, _LISTED = 200, 10
_ALL = "all"


def scale() -> None:
    st.title("How fast does each machine train?")
    reader = context.store().reader()
    first, second = st.columns([2, 1])
    with first:
        wanted = widgets.text("Find a machine or any GPU, such as 4060 laptop", "find").strip()
    with second:
        networks = {name: name for name, workload in WORKLOADS.items() if workload.network}
        workload = widgets.choice("Workload", "workload", {_ALL: "training in general", **networks})
    whole = placing.ranking_of(
        reader, context.own_host_id(), None if workload == _ALL else workload
    )
    own = [place for place in whole.places if place.machine_id in whole.own]
    _own_places(whole)
    found = placing.search(reader, whole, wanted).places if wanted else whole.places
    has_others = wanted and _without_a_place(reader, wanted, {p.machine_id for p in whole.places})
    if not found:
        if not has_others:
            st.info("No machine or GPU has that in its name. Try a part of it.")
        return
    shown = [*found[:_SHOWN], *(place for place in own if place not in found[:_SHOWN])]
    st.caption(f"{scale_text.heading(whole)} All are estimates, with 90% intervals.")
    charts.places(whole, sorted(shown, key=whole.number_of))
    if len(found) > _SHOWN:
        st.caption(f"The fastest {_SHOWN} of {len(found):,}. Search to see the others.")
    st.caption("  \n".join(scale_text.basis_notes(shown)))


def _without_a_place(reader: Reader, wanted: str, placed: set[str]) -> bool:
    """Lists the stored machines of that name that are not on the scale, if there are any."""
    candidates = (c for c in reader.candidates(wanted[:200]) if not c.is_newer_reference)
    found = {c.machine_id: title_of(c.machine, c.label) for c in candidates}
    others = [(key, title) for key, title in found.items() if key not in placed]
    if others:
        st.caption("Stored, but with no job that places it on the scale:")
    for key, title in others[:_LISTED]:
        row = st.container(horizontal=True, vertical_alignment="center")
        row.link_button("Open", f"machine?{urlencode({'machine': key})}")
        row.text(title)
    if len(others) > _LISTED:
        st.caption(f"The first {_LISTED} of {len(others):,}. Type more of the name.")
    return bool(others)


def _own_places(ranking: Ranking) -> None:
    own = [place for place in ranking.places if place.machine_id in ranking.own]
    for place in own:
        st.text(scale_text.own_place(ranking, place))
    if not own:
        st.caption("Your own machine appears here once you have measured it with `benchsuite run`.")
