"""Machines side by side."""

import dataclasses

import streamlit as st

from benchsuite_registry import service
from benchsuite_registry.analysis import formatting
from benchsuite_registry.analysis.compare.comparison import Comparison
from benchsuite_registry.analysis.compare.ranking import epoch_watt_hours
from benchsuite_registry.analysis.compare.sides import split_side
from benchsuite_registry.analysis.predict.prediction import cost, read_price
from benchsuite_registry.lookup import side_of
from benchsuite_registry.reports import html_page, markdown, tables
from benchsuite_registry.reports.spec_sheet import spec_sheet
from benchsuite_registry.web import charts, context, widgets

_DEFAULT_MACHINES = ("Intel N100", "Intel Core i7-14650HX")
_CHARTED_JOBS = 3


def compare() -> None:
    st.title("Compare machines")
    reader = context.store().reader()
    names = context.side_names(reader)
    default = [key for title in _DEFAULT_MACHINES for key, name in names.items() if name == title]
    chosen = widgets.choices("Machines: the first is A", "side", names, default, service.MAX_SIDES)
    st.caption("Or type any GPU's name, or a side such as `11370h@variant=ipex`.")
    if len(chosen) < 2:
        st.info("Choose two machines or more.")
        return
    sides = (side_of(reader, text) for text in chosen)
    lettered = [dataclasses.replace(side, name=chr(ord("A") + n)) for n, side in enumerate(sides)]
    result = service.comparison_of_sides(reader, lettered)

    summary = tables.sides(result), tables.estimates(result)
    for table in (*summary, *tables.speedups(result), tables.overall(result)):
        widgets.table(table.title, table.headers, table.rows)
    _charts(result)
    for table in (tables.times(result), tables.why(result), tables.notes(result)):
        widgets.table(table.title, table.headers, table.rows)
    _costs(result)
    _hardware(result, chosen)
    st.subheader("Share it")
    st.caption("This page's URL links to this view.")
    st.download_button("Download as HTML", html_page.page(result), "comparison.html", "text/html")
    with st.popover("Markdown for a forum post"):
        st.code(markdown.post(result), language=None)


def _charts(result: Comparison) -> None:
    titles = {result.letter(side): side.machine.title for side in result.sides}
    shared = [
        (job, timings)
        for job, timings in tables.chartable(result).items()
        if all(t.epoch_seconds for t in timings.values())
    ]
    if shared:
        st.subheader("Time for an epoch")
    shared.sort(key=lambda pair: (-len(pair[1]), "resnet" not in pair[0].workload))
    for job, timings in shared[:_CHARTED_JOBS]:
        st.text(formatting.job_name(job))
        charts.dots([(f"{letter}: {titles[letter]}", timing) for letter, timing in timings.items()])


def _costs(result: Comparison) -> None:
    st.subheader("Cost and energy")
    prices: dict[str, float | None] = {}
    for column, side in zip(st.columns(len(result.sides)), result.sides, strict=True):
        with column:
            key = f"price-{side.machine.machine_id[:8]}-{side.name}"
            typed = widgets.text(f"{side.name}'s price per hour", key)
            prices[side.name] = read_price(typed)
            if typed and prices[side.name] is None:
                st.warning("Enter a number, such as 1.25")
    rows = []
    for job, timings in tables.by_job(result).items():
        for letter, timing in timings.items():
            money, energy = cost(timing.epoch_seconds, prices[letter]), epoch_watt_hours(timing)
            if money or energy:
                cells = (
                    money and formatting.figure(money),
                    energy and f"{formatting.figure(energy)} Wh",
                )
                rows.append((formatting.job_name(job), letter, *cells))
    widgets.table("", ("Job", "Side", "Cost per epoch", "Energy per epoch"), rows)
    if not any(row[3] for row in rows):
        st.caption("No machine recorded its power. Enter a price to see the cost per epoch.")


def _hardware(result: Comparison, chosen: list[str]) -> None:
    sheets = [
        {"GPU 0": f"{side.card.name}, {formatting.specifications(side.card)}"}
        if side.card
        else spec_sheet(service.latest_bundle(context.store(), split_side(text)[0]).fingerprint)
        for side, text in zip(result.sides, chosen, strict=True)
    ]
    labels = dict.fromkeys(key for sheet in sheets for key in sheet if key != "Instruction sets")
    rows = [(label, *(sheet.get(label, "") for sheet in sheets)) for label in labels]
    headers = ("", *(side.name for side in result.sides))
    widgets.table("How they differ", headers, [row for row in rows if len(set(row[1:])) > 1])
