"""Adding bundles and pasted text, under the same rules as the upload route."""

from typing import Any, get_args

import streamlit as st

from benchsuite_registry.analysis import formatting
from benchsuite_registry.analysis.results.records import machine_of
from benchsuite_registry.importers import values
from benchsuite_registry.importers.assign_workload import Overrides, assign_workloads
from benchsuite_registry.importers.parse import read_paste
from benchsuite_registry.importers.parsed import PasteRecord
from benchsuite_registry.importers.summary import record_lines
from benchsuite_registry.importers.to_bundle import bundles_of
from benchsuite_registry.store.importing import posts_in_paste, store_imported, store_posted
from benchsuite_registry.store.sources import items_in
from benchsuite_registry.store.transaction import Receipt
from benchsuite_registry.web import context, widgets
from benchsuite_registry.web.rate import WRITES
from benchsuite_runner.errors import InputError
from benchsuite_runner.protocol import Device, Framework
from benchsuite_runner.schema.base import MAX_NAME_LENGTH
from benchsuite_runner.schema.reading import Received
from benchsuite_runner.suite.workloads import WORKLOADS

_MAX_PASTE_CHARACTERS = 2_000_000
_EDITED_RECORDS = 20
_KINDS = {"unknown": "unknown", "mean_epoch": "one epoch", "total": "the whole run"}


def add() -> None:
    st.title("Add results")
    access, token = context.access(), None
    if access.token:
        token = st.text_input("This registry's token", type="password")
        if token and access.write_denied(token):
            _check_rate_limit()
    if reason := access.write_denied(token):
        st.warning(f"{reason[0].upper()}{reason[1:]}.")
        return
    _bundles()
    _paste()


def _check_rate_limit() -> None:
    if wait := WRITES.wait_seconds(st.context.ip_address or "127.0.0.1"):
        raise InputError(f"too many writes; try again in {wait} s")


def _outcomes(receipts: list[Receipt]) -> None:
    rows = [(r.name, r.action.replace("_", " "), r.error or f"run {r.run_id}") for r in receipts]
    widgets.table("", ("What", "Outcome", ""), rows)


def _bundles() -> None:
    st.subheader("Bundles")
    files = st.file_uploader("Files from `benchsuite run`, or a zip", accept_multiple_files=True)
    if files and st.button("Store these files", type="primary"):
        _check_rate_limit()
        items = (item for file in files for item in items_in(file.name, file.getvalue()))
        _outcomes(context.store().ingest(items, wait_seconds=20))


def _paste() -> None:
    st.subheader("Or paste what you have")
    text = st.text_area(
        "lscpu, nvidia-smi and a training log, or a page with a shared run",
        height=200,
        max_chars=_MAX_PASTE_CHARACTERS,
    )
    if not st.button("Read it") and not text.strip():
        return
    content = text.encode(errors="replace")
    if posts := posts_in_paste(content):
        _posts(posts)
        return
    paste = read_paste(content)
    first, second, third, fourth = st.columns(4)
    networks = [name for name, workload in WORKLOADS.items() if workload.network]
    workload = first.selectbox(
        "Workload", networks, None, placeholder="custom", accept_new_options=True
    )
    overrides = Overrides(
        workload,
        second.selectbox("Framework", get_args(Framework), None, placeholder="from the text"),
        third.selectbox("Device", get_args(Device), None, placeholder="from the text"),
        fourth.number_input("Training batch size", 1, 2**20, None, placeholder="from the steps"),
    )
    boxes = [st.container(border=True) for _ in paste.records[:_EDITED_RECORDS]]
    for number, (box, record) in enumerate(zip(boxes, paste.records, strict=False)):
        _edit_record(box, record, f"{hash(text)} {number}")
    assign_workloads(paste, overrides)
    for box, record in zip(boxes, paste.records, strict=False):
        box.text("\n".join(record_lines(record)))
    widgets.table("Warnings", ("",), [(warning,) for warning in paste.warnings])
    if st.button(f"Save {len(paste.records)} as reported", type="primary"):
        _check_rate_limit()
        _outcomes(store_imported(context.store(), bundles_of(paste, None)))


def _posts(posts: list[Received]) -> None:
    machines = [machine_of(post.bundle) for post in posts]
    rows = [(machine.title, machine.origin, machine.results) for machine in machines]
    widgets.table("", ("A shared run of", "Origin", "Results"), rows)
    if st.button(f"Store {formatting.count(len(posts), 'run')}", type="primary"):
        _check_rate_limit()
        _outcomes(store_posted(context.store(), posts, None))


def _edit_record(box: Any, record: PasteRecord, key: str) -> None:
    hardware, (first, second, third) = record.fingerprint, box.columns(3)
    label = first.text_input("Label", record.label or "", MAX_NAME_LENGTH, f"label {key}")
    cpu = second.text_input("CPU", hardware.cpu.model or "", key=f"cpu {key}")
    record.label, hardware.cpu.model = label or None, values.name(cpu)
    if hardware.gpus:
        read = hardware.gpus[0].model
        typed = values.name(third.text_input("GPU", read or "", key=f"gpu {key}"))
        hardware.gpus = [
            g.model_copy(update={"model": typed}) if g.model == read else g for g in hardware.gpus
        ]
    for duration in (d for timing in record.timings for d in timing.durations):
        if duration.kind == "unknown":
            label, box_key = f"The time on line {duration.line} covers", f"{duration.line} {key}"
            duration.kind = box.selectbox(label, list(_KINDS), format_func=_KINDS.get, key=box_key)
