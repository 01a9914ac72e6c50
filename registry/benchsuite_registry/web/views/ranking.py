"""Every machine and device in order of speed: in general, or on one job."""

from collections.abc import Sequence
from functools import lru_cache

import streamlit as st

from benchsuite_registry.analysis import formatting
from benchsuite_registry.analysis.compare.naming import normalize
from benchsuite_registry.analysis.compare.ranking import ranked
from benchsuite_registry.analysis.explain.neighbours import with_neighbours
from benchsuite_registry.analysis.results.records import Timing
from benchsuite_registry.analysis.scale.jobs import networks
from benchsuite_registry.analysis.scale.ranking import Ranking, job_named
from benchsuite_registry.analysis.scale.score import PRECISIONS, SpeedScore
from benchsuite_registry.catalogue.devices import device_named
from benchsuite_registry.reports.ranking_document import ranking_document
from benchsuite_registry.reports.timings_document import timings_document
from benchsuite_registry.services import scoring
from benchsuite_registry.services.lookup import machines_by_id
from benchsuite_registry.store.queries import Reader
from benchsuite_registry.web import context, layout, navigation, widgets
from benchsuite_registry.web.notices import notice
from benchsuite_runner.errors import InputError
from benchsuite_runner.schema.series import Job
from benchsuite_runner.suite.workloads import WORKLOADS

MOST_ROWS = 200
_GENERAL, _ANY, _USUAL = "all", "any", "usual"
_MOST_NAMES, _MOST_MATCHES, _MOST_LINKS, _LONGEST_SEARCH = 8, 3, 10, 200


def ranking() -> None:
    st.title("How fast does each machine train?")
    reader, parts = context.store().reader(), layout.page_parts(controls_above=True)
    jobs = _jobs(reader)
    with parts.controls, st.container(horizontal=True):
        with st.container(width=340):
            typed = widgets.text("Find devices or machines", "find", example="4060 laptop, m3, t4")
        with st.container(width=340):
            labels = {key: _label(key, job) for key, job in jobs.items()}
            key = widgets.choice("Job", "workload", {_GENERAL: "Training in general", **labels})
        job = jobs.get(key)
        timings = _job_timings(reader, job) if job else []
        variant = _filter("Variant", timings, _USUAL if key in networks() else _ANY)
        has_scores = job is None or (key in networks() and variant is None)
        if has_scores:
            with st.container(width=120):
                precision = widgets.choice("Precision", "precision", {p: p for p in PRECISIONS})
        else:
            stated = _filter("Precision", timings, _ANY)
    names = [name.strip() for name in typed[:_LONGEST_SEARCH].split(",") if normalize(name)]
    if job and (about := _about(job)):
        parts.controls.caption(about)
    if job is None or has_scores:
        whole = scoring.ranking_of(reader, context.own_host_id(), job and job.workload, precision)
        _scores(reader, whole, names[:_MOST_NAMES], parts)
    else:
        rows = ranked(timings, {"variant": variant, "precision": stated})
        _timings(reader, job, rows, names, parts)


def _jobs(reader: Reader) -> dict[str, Job]:
    """By their value in the URL. The suite's networks come first, as `rank --workload` has them."""
    scored = {name: job_named(name) for name in networks()}
    others = (job for job in context.jobs(reader) if job not in scored.values())
    return scored | {f"{j.workload} {j.framework} {j.batch_size}": j for j in others}


def _label(key: str, job: Job) -> str:
    return formatting.job_name(job) + ("" if key in networks() else ", stored times only")


@lru_cache(1)
def _job_timings(reader: Reader, job: Job) -> list[Timing]:
    return reader.job_timings(job)


def _filter(label: str, timings: Sequence[Timing], unset: str) -> str | None:
    """A menu of the values that results state, if they differ. It keeps only those that do."""
    key = label.lower()
    values = {getattr(timing, key) for timing in timings}
    stated = sorted(values - {None, "stock" if unset == _USUAL else None})
    asked = navigation.values(key)
    if asked and asked[-1] not in (*stated, unset, _GENERAL, "stock", ""):
        stated.append(asked[-1][:20])
    elif len(values) < 2 or not stated:
        return None
    with st.container(width=150):
        chosen = widgets.choice(label, key, {value: value for value in (unset, *stated)})
    return None if chosen == unset else chosen


def _about(job: Job) -> str:
    if not (known := WORKLOADS.get(job.workload)):
        return ""
    size = f" An epoch is {known.epoch_samples:,} samples." if known.epoch_samples else ""
    return f"{known.summary}.{size}"


def _scores(reader: Reader, whole: Ranking, names: Sequence[str], parts: layout.PageParts) -> None:
    found: list[SpeedScore] = []
    others: list[SpeedScore] = []
    for name in names:
        with parts.controls:
            best, more = _search(reader, whole, name)
        found, others = found + best, others + more
    if found:
        shown = with_neighbours(whole, found, others[:MOST_ROWS])
        hint = f"The fastest {MOST_ROWS} of {len(others):,} other matches." * (
            len(others) > MOST_ROWS
        )
    else:
        shown = _without_search(reader, whole, parts)
        hint = f"{len(shown):,} of {len(whole.scores):,} rows. Search for any other."
    layout.show(ranking_document(whole, shown, found, hint), parts)
    with parts.chart:
        _links(reader, found or whole.own_scores())


def _without_search(reader: Reader, whole: Ranking, parts: layout.PageParts) -> list[SpeedScore]:
    with parts.below:
        every = widgets.switch(f"Show all, up to the fastest {MOST_ROWS}", "every")
    if every:
        return with_neighbours(whole, [], whole.scores[:MOST_ROWS])
    return scoring.usual_rows(reader, whole)


def _search(reader: Reader, whole: Ranking, name: str) -> tuple[list[SpeedScore], list[SpeedScore]]:
    """The rows that the name means, and its other matches. Says so where it finds nothing."""
    try:
        matches, meant = scoring.search(reader, whole, name), device_named(name)
    except InputError as error:
        notice("warning", str(error))
        return [], []
    rows = [*matches.scores, *matches.unknown]
    best = [s for s in rows if meant and s.device.machine_id == meant.machine_id]
    exact = [s for s in rows if normalize(s.device.title) == normalize(name)]
    best = best or exact or rows[:_MOST_MATCHES]
    if not _list_unscored(reader, whole, name) and not rows:
        notice("warning", str(scoring.nothing_found(name)))
    for note in meant.notes if meant else ():
        st.caption(widgets.as_label(note))
    return best, [score for score in rows if not any(score is each for each in best)]


def _list_unscored(reader: Reader, whole: Ranking, name: str) -> bool:
    """The added machines of that name that have no row, if there are any."""
    machines, scored = machines_by_id(reader), {score.device.machine_id for score in whole.scores}
    found = dict.fromkeys(each.machine_id for each in reader.candidates(name))
    unscored = [key for key in found if key not in scored and not machines[key].is_reference]
    if unscored:
        st.caption(
            "Stored, but with no job that gives it a speed. Choose its job above, or open it:"
        )
    for key in unscored[:_MOST_LINKS]:
        navigation.link("machine", widgets.as_label(machines[key].title), machine=key)
    return bool(unscored)


def _links(reader: Reader, scores: Sequence[SpeedScore]) -> None:
    names = list(dict.fromkeys(score.device.machine_id for score in scores))
    if not names:
        return
    with st.container(horizontal=True):
        if len(names) > 1:
            navigation.link("compare", "Compare these", side=names)
        navigation.link("predict", "Predict a model's time there", on=names)
        for score in scores[:_MOST_MATCHES]:
            if (key := score.device.machine_id) in machines_by_id(reader):
                navigation.link("machine", widgets.as_label(score.device.title), machine=key)


def _timings(
    reader: Reader, job: Job, rows: Sequence[Timing], names: Sequence[str], parts: layout.PageParts
) -> None:
    machines, found = machines_by_id(reader), set[str]()
    titles = {t.machine_id: normalize(machines[t.machine_id].title) for t in rows if names}
    for name in names:
        matches = {key for key, title in titles.items() if normalize(name) in title}
        found |= matches
        if not matches:
            with parts.controls:
                notice("warning", f"No machine with {name!r} in its name has such a result.")
                navigation.link("", "See its estimated speed", find=name, workload=_GENERAL)
    if not rows:
        with parts.answer:
            layout.sentence("No result of this job states that variant and precision.")
        return
    own = reader.machines_of_host(context.own_host_id())
    layout.show(timings_document(job, rows, machines, own, found), parts)
