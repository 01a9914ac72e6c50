"""Fields for correcting a bundle. What is typed outlives errors and redrawing."""

import html
from collections.abc import Hashable, Sequence
from typing import Any, get_args

import streamlit as st

from benchsuite_registry.analysis import formatting
from benchsuite_registry.analysis.results.derive import derive_all
from benchsuite_registry.analysis.results.records import title_of
from benchsuite_registry.importers.assign_workload import UNNAMED_WORKLOAD
from benchsuite_registry.importers.corrections import TIMES, Field, fields_of
from benchsuite_registry.web import widgets
from benchsuite_runner.hardware.identity import machine_name
from benchsuite_runner.protocol import Device, Framework
from benchsuite_runner.schema.base import MAX_NAME_LENGTH
from benchsuite_runner.schema.bundle import Bundle
from benchsuite_runner.schema.case import Case
from benchsuite_runner.suite.workloads import WORKLOADS

_MAX_CASES, _SHOWN_RESULTS = 12, 6
_MACHINE = {"label": "Label", "cpu": "CPU", "gpu": "GPU", "gpu_count": "Number of GPUs"}
SETTINGS = {
    "workload": ("Workload", [name for name, each in WORKLOADS.items() if each.network]),
    "framework": ("Framework", get_args(Framework)),
    "device": ("Device", get_args(Device)),
}


def show_results(bundle: Bundle) -> None:
    """The machine's name, and the figures that the registry would hold."""
    title = html.escape(title_of(machine_name(bundle.fingerprint), bundle.label))
    st.html(f"<h4 style='margin: 0; padding: 0; overflow-wrap: anywhere'>{title}</h4>")
    rows = []
    for case, figures in zip(bundle.cases, derive_all(bundle), strict=True):
        times = {
            "an epoch": figures.epoch_seconds,
            "a step": figures.step_seconds,
            "in total": figures.total_seconds,
        }
        known = (f"{formatting.duration(time)} {unit}" for unit, time in times.items() if time)
        time = next(known, "not compared" if case.status == "ok" else case.status)
        rows.append((_job(case), case.device or "unknown", ", ".join([time, *figures.flags])))
    widgets.table(("Job", "Device", "Time"), rows[:_SHOWN_RESULTS])
    if rest := rows[_SHOWN_RESULTS:]:
        st.caption(f"And {formatting.count(len(rest), 'more result')}.")
    elif not rows:
        st.caption("Only hardware, with no timing.")


def _workload_title(name: str) -> str:
    if name.startswith(UNNAMED_WORKLOAD):
        return f"Your own {'evaluation' if '-eval' in name else 'training'}"
    return name


def _job(case: Case) -> str:
    name = _workload_title(case.workload)
    details = [case.framework, case.batch_size and f"batch {case.batch_size}"]
    return ", ".join(str(part) for part in (name, *details) if part)


class Draft:
    """Typed values. Streamlit forgets a widget's as soon as it is not drawn."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._state = st.session_state.setdefault(f"draft {name}", {"values": {}, "cleared": 0})
        self.values: dict[Hashable, str] = self._state["values"]

    def clear(self) -> None:
        self.values.clear()
        self._state["cleared"] += 1

    def text(self, where: Any, label: str, key: Hashable, read: str, **more: Any) -> None:
        where.text_input(label, **self._bound(key, self.values.get(key, read)), **more)

    def area(self, label: str, key: Hashable, **more: Any) -> str:
        return str(st.text_area(label, **self._bound(key, self.values.get(key, "")), **more))

    def choice(
        self, where: Any, label: str, key: Hashable, read: str, options: Sequence[str], **more: Any
    ) -> None:
        value = self.values.get(key, read)
        listed = list(dict.fromkeys([*options, *filter(None, [read, value])]))
        bound = self._bound(key, value or None)
        where.selectbox(label, listed, None, _workload_title, **bound, **more)

    def _bound(self, key: Hashable, value: str | None) -> dict[str, Any]:
        widget = f"{self._name} {self._state['cleared']} {hash(key)}"
        # Setting it at every redraw would erase what is being typed meanwhile.
        st.session_state.setdefault(widget, value)

        def save() -> None:
            self.values[key] = st.session_state[widget] or ""

        return {"key": widget, "on_change": save}


class CorrectionForm:
    """A correction holds while the value that was read there stays the same."""

    def __init__(self, draft: Draft, identity: Hashable, bundle: Bundle) -> None:
        self._draft, self._bundle, self._read = draft, bundle, fields_of(bundle)
        self._keys = {field: (identity, field, read) for field, read in self._read.items()}
        self._disabled = False

    def typed(self) -> dict[Field, str]:
        values = self._draft.values
        return {field: values[key] for field, key in self._keys.items() if key in values}

    def draw(self, box: Any, *, with_settings: bool, disabled: bool = False) -> None:
        self._disabled = disabled
        is_reported = self._bundle.origin == "reported"
        row = box.container(horizontal=True)
        for name, label in _MACHINE.items():
            if is_reported or name == "label":
                self._text(row, label, (None, name), max_chars=MAX_NAME_LENGTH)
        cases = self._bundle.cases if is_reported else []
        for number in range(min(len(cases), _MAX_CASES)):
            log = f"Log {number + 1}. " if len(cases) > 1 else ""
            box.caption(f"{log}Times are in seconds, with spaces between them.")
            if with_settings:
                self._settings(box, number)
            self._times(box, number)
        if len(cases) > _MAX_CASES:
            box.caption(f"The first {_MAX_CASES} of {len(cases):,} logs can be corrected here.")

    def _settings(self, box: Any, number: int) -> None:
        row = box.container(horizontal=True)
        for name, (label, options) in SETTINGS.items():
            key, read = self._keys[number, name], self._read[number, name]
            more = {"accept_new_options": name == "workload", "disabled": self._disabled}
            self._draft.choice(row, label, key, read, options, placeholder="unknown", **more)
        self._text(row, "Batch size", (number, "batch_size"))

    def _times(self, box: Any, number: int) -> None:
        kinds = [k for k in TIMES if self._read[number, k] or k in ("epoch", "mean_epoch", "total")]
        row = box.container(horizontal=True)
        for kind in kinds:
            self._text(
                row, TIMES[kind], (number, kind), width=320 if kind == "epoch" else "stretch"
            )
        self._text(row, "Steps per epoch", (number, "steps_per_epoch"))

    def _text(self, where: Any, label: str, field: Field, **more: Any) -> None:
        key, read = self._keys[field], self._read[field]
        self._draft.text(where, label, key, read, disabled=self._disabled, **more)
