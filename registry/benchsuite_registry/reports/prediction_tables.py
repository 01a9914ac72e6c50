"""The tables of `predict`, with their units."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from benchsuite_registry.analysis import formatting
from benchsuite_registry.analysis.formatting import rough
from benchsuite_registry.analysis.predict.answer import Answer
from benchsuite_registry.analysis.predict.prediction import (
    Prediction,
    PricedTime,
    gib_text,
    seconds_per_unit,
)
from benchsuite_registry.analysis.predict.prices import cost
from benchsuite_registry.reports.document import Table

_PARTS = {"optimizer": "optimiser state", "key_value_cache": "key-value cache"}
_UNIT_SECONDS = {"h": 3600, "min": 60, "s": 1, "ms": 1e-3, "µs": 1e-6, "ns": 1e-9}


class TimeUnit(NamedTuple):
    """One unit for a whole column, so that its figures compare at a glance."""

    name: str
    seconds: float

    def text(self, seconds: float | None) -> str:
        return f"{rough(seconds / self.seconds)} {self.name}" if seconds else ""

    def interval(self, low: float, high: float) -> str:
        return f"{rough(low / self.seconds)} to {self.text(high)}"


def unit_for(times: Iterable[float | None]) -> TimeUnit:
    known = [seconds for seconds in times if seconds] or [1.0]
    name = formatting.duration(math.sqrt(min(known) * max(known))).split()[1]
    return TimeUnit(name, _UNIT_SECONDS[name])


def amount(value: float | None) -> str:
    """Of money. A cost of 0 is a cost."""
    if value is None or value == 0:
        return "" if value is None else "0"
    return f"{value:,.2f}" if value >= 0.1 else rough(value)


def main_unit(answer: Answer) -> TimeUnit:
    usable = (each for each in answer.predictions if each.fits_in_memory is not False)
    return unit_for(each.epoch_seconds or each.step_seconds for each in usable)


def main_table(answer: Answer) -> Table:
    """A device that the job does not fit has no time. Columns that no device has are left out."""
    generates, unit = answer.job.model.task == "generate", main_unit(answer)
    rows = [
        {
            "Device": each.machine,
            **{
                name: "" if each.fits_in_memory is False else cell
                for name, cell in (
                    _rate_cells(each) if generates else _time_cells(each, unit)
                ).items()
            },
            "Needs GiB": " of ".join(
                gib_text(gib)
                for gib in (each.memory_gib, each.usable_memory_gib)
                if gib is not None
            ),
            "Fits": {True: "yes", False: "no", None: "unknown"}[each.fits_in_memory],
            "Basis": "" if generates or each.fits_in_memory is False else each.basis,
        }
        for each in answer.predictions
    ]
    own = [number for number, target in enumerate(answer.shown) if target.is_here]
    return table_of("", rows)._replace(marked=own)


def _time_cells(each: Prediction, unit: TimeUnit) -> dict[str, str]:
    """An epoch where its size is known, and else a step."""
    seconds = each.epoch_seconds or each.step_seconds
    low, high = (end * seconds / each.step_seconds for end in (each.low, each.high))
    return {
        "Epoch" if each.epoch_seconds else "Step": unit.text(seconds),
        "90% interval": unit.interval(low, high),
        "Cost": marked_cost(each, each.epoch_cost),
    }


def _rate_cells(each: Prediction) -> dict[str, str]:
    rate, low, high = each.engine_tokens_per_second, each.engine_low, each.engine_high
    return {
        "Engine tokens/s": f"{rough(rate)} ({rough(low)} to {rough(high)})"
        if rate and low and high
        else "",
        "PyTorch": rough(each.tokens_per_second or each.samples_per_second),
        "Cost/1M": marked_cost(each, cost(1e6 * seconds_per_unit(each), each.price_per_hour)),
    }


def marked_cost(each: PricedTime, money: float | None) -> str:
    return amount(money) + " *" * (each.is_cheapest and money is not None)


def detail_tables(answer: Answer) -> list[Table]:
    step = unit_for(each.step_seconds for each in answer.predictions)
    first = unit_for(each.first_token_seconds for each in answer.predictions)
    speeds = [
        {
            "Device": each.machine,
            "Step": step.text(each.step_seconds),
            "90% interval": step.interval(each.low, each.high),
            "Tokens/s" if each.tokens_per_second else "Samples/s": rough(
                each.tokens_per_second or each.samples_per_second
            ),
            "First token": first.text(each.first_token_seconds),
            "Basis": each.basis,
        }
        for each in answer.predictions
    ]
    memory = [
        {
            "Device": each.machine,
            **{
                _PARTS.get(name, name).capitalize(): gib_text(gib) if gib else ""
                for name, gib in each.memory_parts_gib.items()
            },
            "Has": f"{each.device_memory_gib:.3g}" if each.device_memory_gib else "",
            "Max batch": "" if each.largest_batch is None else f"{each.largest_batch:,}",
        }
        for each in answer.predictions
    ]
    return [table_of("Speed in PyTorch", speeds), table_of("Memory, in GiB", memory)]


def table_of(title: str, rows: Sequence[dict[str, str]]) -> Table:
    """Without the columns that are empty."""
    kept = [name for name in next(iter(rows), ()) if any(row[name] for row in rows)]
    return Table(title, kept, [[row[name] for name in kept] for row in rows])
