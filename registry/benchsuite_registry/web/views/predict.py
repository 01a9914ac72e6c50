"""A well-known model's time, cost and memory on any devices. No model is loaded or run."""

import dataclasses

import streamlit as st

from benchsuite_registry.analysis.predict.counted import (
    Question,
    TargetDevice,
    device_warnings,
    predict_on,
)
from benchsuite_registry.analysis.predict.known_models import known_models, task_of
from benchsuite_registry.analysis.predict.prediction import read_price
from benchsuite_registry.reports import prediction_tables
from benchsuite_registry.targets import target_named
from benchsuite_registry.web import charts, context, widgets
from benchsuite_runner.options import MAX_BATCH, whole_number

_TASKS = {"train": "train", "lora": "train with LoRA", "infer": "infer", "generate": "generate"}
_DEFAULT_DEVICES = ("rtx 4060", "m3", "a100")
_MAX_DEVICES, _MAX_SAMPLES = 8, 10**12


def predict() -> None:
    st.title("How long on that GPU, and will it fit?")
    question, reader = _question(), context.store().reader()
    names = widgets.choices(
        "Devices: choose, or type any GPU's name",
        "on",
        context.side_names(reader),
        _DEFAULT_DEVICES,
        _MAX_DEVICES,
    )
    if not names:
        st.info("Choose a device.")
        return
    targets = [target_named(reader, name, "torch") for name in names]
    for number, column in enumerate(st.columns(len(targets))):
        with column:
            targets[number] = _with_price(targets[number], number)
    found = [predict_on(question, target) for target in targets]
    st.text(prediction_tables.description(question))
    charts.predictions(found)
    st.caption("All of these are estimates. Lines are 90% intervals.")
    for table in (prediction_tables.speed_table(found), prediction_tables.memory_table(found)):
        widgets.table(table.title, table.headers, table.rows)
    notes = (
        *device_warnings(targets, question.model.precision),
        *prediction_tables.notes(found),
    )
    widgets.table("Notes", ("",), [(note,) for note in notes])
    st.caption("For any other model, length or image size:")
    st.code('benchsuite predict --model hf:NAME --on "rtx 4060" m3 a100', language=None)


def _question() -> Question:
    columns = iter(st.columns([3, 3, 2, 2, 3]))
    with next(columns):
        counts = known_models()[
            widgets.choice("Model", "model", {name: name for name in known_models()})
        ]
    with next(columns):
        task = widgets.choice("Task", "task", {task_of(c): _TASKS[task_of(c)] for c in counts})
    by_precision = {count.precision: count for count in counts if task_of(count) == task}
    with next(columns):
        model = by_precision[widgets.choice("Precision", "precision", {p: p for p in by_precision})]
    with next(columns):
        batch_size = _number_field("Batch size", "batch", model.batch_size, MAX_BATCH)
    with next(columns):
        samples = _number_field("Samples in an epoch", "samples", 50_000, _MAX_SAMPLES)
    return Question(model, batch_size, samples)


def _number_field(label: str, key: str, default: int, most: int) -> int:
    return whole_number(widgets.text(label, key, str(default)).strip() or str(default), label, most)


def _with_price(target: TargetDevice, number: int) -> TargetDevice:
    typed = widgets.text(
        f"Device {number + 1}'s price per hour", f"price-{target.machine_id}-{number}"
    )
    if typed and read_price(typed) is None:
        st.warning("Enter a number, such as 1.25")
    return dataclasses.replace(target, price_per_hour=read_price(typed))
