"""A model's time, cost and memory on any devices. No model is run."""

import dataclasses
import itertools
from collections.abc import Sequence
from functools import lru_cache

import streamlit as st

from benchsuite_registry.analysis.predict.answer import Answer, Targets
from benchsuite_registry.analysis.predict.target import Target
from benchsuite_registry.reports.prediction_document import prediction_document
from benchsuite_registry.services.targets import ANY, targets_named
from benchsuite_registry.store.queries import Reader
from benchsuite_registry.web import context, device_list, layout, model_form, navigation, widgets
from benchsuite_registry.web.notices import notice
from benchsuite_runner.errors import InputError
from benchsuite_runner.options import MAX_BATCH

_USUAL_DEVICES = ("rtx 4060", "m3", "t4", "rtx 4090", "a100")
_MAX_DEVICES, _MAX_SAMPLES = 20, 10**12


def predict(count: model_form.ConfigurationCounter) -> None:
    st.title("How long will it take, and will it fit?")
    reader, parts = context.store().reader(), layout.page_parts()
    with parts.controls:
        model, sizes = st.container(), st.container(horizontal=True, wrap=False)
        more = widgets.fold(
            "LoRA, quantisation and other options", "options", model_form.OPTION_KEYS
        )
        with model:
            name, answer_on = model_form.chosen_model(count, more)
        with sizes:
            batch = widgets.number(
                "Batch size", "batch", most=MAX_BATCH, whole=True, example="usual"
            )
            samples = widgets.number(
                "Samples in an epoch", "samples", "50,000", most=_MAX_SAMPLES, whole=True
            )
        extra = {ANY: "Every common device that fits"}
        names = device_list.chosen_names(reader, "on", _USUAL_DEVICES, _MAX_DEVICES, extra)
        if ANY not in names:
            st.button("List every device that fits", on_click=_set, args=({"on": [ANY]},))
    if not (answer_on and names):
        with parts.answer:
            layout.sentence(
                "Add a device." if answer_on else "Paste or upload the model's config.json."
            )
        return
    size = (int(batch) if batch else None, int(samples) if samples else None)
    try:
        targets = _targets(reader, tuple(names))
        with parts.answer:
            shown = answer_on(*size, targets).shown
        with parts.controls:
            priced = _with_prices(targets, shown)
        answer = answer_on(*size, priced)
    except InputError as error:
        with parts.answer:
            notice("warning", str(error))
        return
    document = prediction_document(answer, name)
    if name != model_form.OWN_MODEL and document.answer.startswith("It "):
        document = dataclasses.replace(document, answer=document.answer.replace("It", name, 1))
    layout.show(document, parts, folds_table=False)
    with parts.chart:
        _ways_to_fit(answer)
    if len(sides := [name for name in names if name != ANY]) > 1:
        with parts.controls:
            navigation.link("compare", "Compare these devices", side=sides)


@lru_cache(1)
def _targets(reader: Reader, names: tuple[str, ...]) -> Targets:
    return dataclasses.replace(targets_named(reader, names), keeps_order=False)


def _set(values: dict[str, list[str]]) -> None:
    st.query_params.update(values)


def _ways_to_fit(answer: Answer) -> None:
    """A button for each, which sets those options."""
    ways = dict.fromkeys(
        tuple(way.options) for each in answer.predictions for way in each.fit_options
    )
    row = st.container(horizontal=True) if ways else st
    for words in ways:
        values = {
            model_form.url_key(word): ["on" if following.startswith("--") else following]
            for word, following in itertools.pairwise([*words, "--"])
            if word.startswith("--")
        }
        row.button(f"Try `{' '.join(words)}`", on_click=_set, args=(values,))


def _with_prices(targets: Targets, shown: Sequence[Target]) -> Targets:
    prices: dict[str, tuple[float | None, float | None]] = {}
    devices = {device_list.price_key("price", target.device): target.device for target in shown}
    keys = [
        device_list.price_key(k, each) for each in devices.values() for k in ("price", "purchase")
    ]
    with widgets.fold("Which is cheapest? Enter prices", "prices", keys):
        for key, device in devices.items():
            name, once = widgets.as_label(device.title), device_list.price_key("purchase", device)
            with st.container(horizontal=True, wrap=False, vertical_alignment="bottom"):
                with st.container():
                    rent = widgets.number(f"{name}, an hour", key)
                with st.container():
                    prices[key] = rent, widgets.number(f"{name}, to buy", once, large=True)

    def priced(target: Target) -> Target:
        rent, once = prices.get(device_list.price_key("price", target.device), (None, None))
        return dataclasses.replace(target, price_per_hour=rent, purchase_price=once)

    named, searched = ([*map(priced, each)] for each in (targets.named, targets.searched))
    return dataclasses.replace(targets, named=named, searched=searched)
