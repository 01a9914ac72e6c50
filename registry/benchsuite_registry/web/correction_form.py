"""Fields for correcting a bundle. What is typed outlives errors and redrawing."""

from collections.abc import Hashable, Sequence
from typing import Any, get_args

import streamlit as st

from benchsuite_registry.importers.corrections import TIMES, Field, fields_of
from benchsuite_runner.protocol import Device, Framework
from benchsuite_runner.schema.base import MAX_NAME_LENGTH
from benchsuite_runner.schema.bundle import Bundle
from benchsuite_runner.suite.workloads import WORKLOADS

_MAX_CASES = 12
_MACHINE = {"label": "Label", "cpu": "CPU", "gpu": "GPU", "gpu_count": "GPUs"}
SETTINGS = {
    "workload": ("Workload", [name for name, each in WORKLOADS.items() if each.network]),
    "framework": ("Framework", get_args(Framework)),
    "device": ("Device", get_args(Device)),
}


class Draft:
    """Typed values. Streamlit forgets a widget's as soon as it is not drawn."""

    def __init__(self, name: str) -> None:
        self._name = name
        self.values: dict[Hashable, str] = st.session_state.setdefault(f"draft {name}", {})

    def clear(self) -> None:
        self.values.clear()

    def text(self, where: Any, label: str, key: Hashable, read: str, **more: Any) -> None:
        where.text_input(label, **self._bound(key, self.values.get(key, read)), **more)

    def choice(
        self, where: Any, label: str, key: Hashable, read: str, options: Sequence[str], **more: Any
    ) -> None:
        value = self.values.get(key, read)
        listed = list(dict.fromkeys([*options, *filter(None, [value])]))
        where.selectbox(label, listed, None, **self._bound(key, value or None), **more)

    def _bound(self, key: Hashable, value: str | None) -> dict[str, Any]:
        widget = f"{self._name} {hash(key)}"
        st.session_state[widget] = value

        def save() -> None:
            self.values[key] = st.session_state[widget] or ""

        return {"key": widget, "on_change": save}


class CorrectionForm:
    """A correction holds while the value that was read there stays the same."""

    def __init__(self, draft: Draft, identity: Hashable, bundle: Bundle) -> None:
        self._draft, self._bundle, self._read = draft, bundle, fields_of(bundle)
        self._keys = {field: (identity, field, read) for field, read in self._read.items()}

    def typed(self) -> dict[Field, str]:
        values = self._draft.values
        return {field: values[key] for field, key in self._keys.items() if key in values}

    def draw(self, box: Any, *, with_settings: bool) -> None:
        is_reported = self._bundle.origin == "reported"
        columns = box.columns([3, 3, 3, 1] if is_reported else 1)
        for column, (name, label) in zip(columns, _MACHINE.items(), strict=False):
            self._text(column, label, (None, name), max_chars=MAX_NAME_LENGTH)
        cases = self._bundle.cases if is_reported else []
        for number in range(min(len(cases), _MAX_CASES)):
            box.caption(f"Log {number + 1}. Times are in seconds, with spaces between them.")
            if with_settings:
                self._settings(box, number)
            self._times(box, number)
        if len(cases) > _MAX_CASES:
            box.caption(f"The first {_MAX_CASES} of {len(cases):,} logs can be corrected here.")

    def _settings(self, box: Any, number: int) -> None:
        *columns, last = box.columns(len(SETTINGS) + 1)
        for column, (name, (label, options)) in zip(columns, SETTINGS.items(), strict=True):
            key, read = self._keys[number, name], self._read[number, name]
            self._draft.choice(
                column, label, key, read, options, accept_new_options=name == "workload"
            )
        self._text(last, "Batch size", (number, "batch_size"))

    def _times(self, box: Any, number: int) -> None:
        kinds = [k for k in TIMES if self._read[number, k] or k in ("epoch", "mean_epoch", "total")]
        *columns, last = box.columns([3, *[1] * len(kinds)])
        for column, kind in zip(columns, kinds, strict=True):
            self._text(column, TIMES[kind], (number, kind))
        self._text(last, "Steps per epoch", (number, "steps_per_epoch"))

    def _text(self, where: Any, label: str, field: Field, **more: Any) -> None:
        self._draft.text(where, label, self._keys[field], self._read[field], **more)
