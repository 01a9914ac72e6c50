"""Machines side by side."""

import dataclasses

import streamlit as st

from benchsuite_registry import service
from benchsuite_registry.analysis import formatting
from benchsuite_registry.analysis.compare import comparison as comparing
from benchsuite_registry.analysis.compare.comparison import Comparison
from benchsuite_registry.analysis.compare.ranking import epoch_watt_hours
from benchsuite_registry.analysis.compare.sides import split_side
from benchsuite_registry.analysis.predict.prediction import cost, read_price
from benchsuite_registry.reports import html_page, markdown, tables
from benchsuite_registry.reports.spec_sheet import spec_sheet
from benchsuite_registry.reports.tables import Table
from benchsuite_registry.web import charts, context, widgets

_FIRST_VIEW = ("Intel N100", "Intel Core i7-14650HX")
_CHARTED_JOBS = 3


def compare() -> None:
    st.title("Compare machines")
    reader = context.store().reader()
    machines, names = context.machines(reader), dict(context.machine_names(reader))
    for key, machine in machines.items():
        if machine.gpu_models and machine.origin == "measured":
            names[f"{key}@device=cpu"] = f"{names[key]}, on its CPU"
    default = [key for title in _FIRST_VIEW for key, name in names.items() if name == title]
    chosen = widgets.choices("Machines: the first is A", "side", names, default, service.MAX_SIDES)
    st.caption("Or type a side as on the command line, such as `11370h@variant=ipex`.")
    if len(chosen) < 2:
        st.info("Choose two machines or more.")
        return
    sides = (service.side_of(reader, text) for text in chosen)
    result = comparing.compare(
        [dataclasses.replace(s, name=chr(ord("A") + n)) for n, s in enumerate(sides)]
    )

    widgets.table(tables.sides(result), heading=False)
    for table in tables.speedups(result):
        widgets.table(table)
    widgets.table(tables.overall(result))
    _charts(result)
    widgets.table(tables.times(result))
    widgets.table(tables.why(result))
    _costs(result)
    _hardware(result, chosen)
    widgets.table(tables.notes(result))
    st.subheader("Share it")
    st.caption("The address bar holds this view.")
    st.download_button(
        "Download as one HTML page", html_page.page(result), "comparison.html", "text/html"
    )
    with st.popover("Markdown for a forum post"):
        st.code(markdown.post(result), language=None)


def _charts(result: Comparison) -> None:
    titles = {result.letter(side): side.machine.title for side in result.sides}
    shared = [
        (job, have)
        for job, have in tables.chartable(result).items()
        if all(t.epoch_seconds for t in have.values())
    ]
    if shared:
        st.subheader("Time for an epoch")
    for job, have in sorted(
        shared, key=lambda pair: (-len(pair[1]), "resnet" not in pair[0].workload)
    )[:_CHARTED_JOBS]:
        st.text(formatting.job_name(job))
        charts.dots([(f"{letter}: {titles[letter]}", timing) for letter, timing in have.items()])


def _costs(result: Comparison) -> None:
    st.subheader("Cost and energy")
    prices: dict[str, float | None] = {}
    for column, side in zip(st.columns(len(result.sides)), result.sides, strict=True):
        with column:
            typed = widgets.text(
                f"{side.name}'s price an hour", f"price-{side.machine.machine_id[:8]}-{side.name}"
            )
            prices[side.name] = read_price(typed)
            if typed and prices[side.name] is None:
                st.warning("Write it like 1.25")
    rows = [
        (
            formatting.job_name(job),
            letter,
            money and formatting.figure(money),
            energy and f"{formatting.figure(energy)} Wh",
        )
        for job, have in tables.by_job(result).items()
        for letter, timing in have.items()
        for money, energy in [
            (cost(timing.epoch_seconds, prices[letter]), epoch_watt_hours(timing))
        ]
        if money or energy
    ]
    widgets.table(
        Table("", ("Job", "Side", "Cost of an epoch", "Energy of an epoch"), rows), heading=False
    )
    if not any(row[3] for row in rows):
        st.caption(
            "None of these machines recorded its power. Enter a price to see what an epoch costs."
        )


def _hardware(result: Comparison, chosen: list[str]) -> None:
    bundles = (service.latest_bundle(context.store(), split_side(text)[0]) for text in chosen)
    sheets = [spec_sheet(bundle.fingerprint) for bundle in bundles]
    labels = dict.fromkeys(
        label for sheet in sheets for label in sheet if label != "Instruction sets"
    )
    rows = [(label, *(sheet.get(label, "") for sheet in sheets)) for label in labels]
    headers = ("", *(side.name for side in result.sides))
    widgets.table(Table("How they differ", headers, [row for row in rows if len(set(row[1:])) > 1]))
