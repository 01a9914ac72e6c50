"""The answer of `predict` in words and tables, the same in a terminal and a page."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from benchsuite_registry.analysis import formatting
from benchsuite_registry.analysis.formatting import rough, rough_duration
from benchsuite_registry.analysis.predict.answer import Answer
from benchsuite_registry.analysis.predict.memory import job_memory, usable_on
from benchsuite_registry.analysis.predict.prediction import (
    Prediction,
    PricedTime,
    gib_text,
    seconds_per_unit,
)
from benchsuite_registry.analysis.predict.prices import cost
from benchsuite_registry.analysis.predict.target import Target
from benchsuite_registry.reports.document import Table
from benchsuite_runner.suite.memory import GIB

_TASKS = {"train": "Training", "infer": "Inference", "generate": "Generating"}
_PARTS = {"optimizer": "optimiser state", "key_value_cache": "key-value cache"}
_BASES = {
    "measured here": "timed now, on this machine",
    "measured there": "that machine has run this very model",
    "predicted": "estimated from that machine's own timings of other networks",
    "reported": "estimated from published timings of other networks on that device",
    "linked": "estimated from timings of other machines with that device",
    "specifications": "estimated from specifications alone",
}
_UNIT_SECONDS = {"h": 3600, "min": 60, "s": 1, "ms": 1e-3, "µs": 1e-6, "ns": 1e-9}
_ENGINE = "an engine such as llama.cpp"
# Times that differ by less than this are called equal.
_EQUAL = 1.05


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


def headline(answer: Answer) -> str:
    found, job = answer.predictions, answer.job
    usable = [each for each in found if each.fits_in_memory is not False]
    if not found:
        largest = max(answer.targets, key=lambda target: usable_on(target) or 0)
        needed = job_memory(job.model, job.batch_size, largest).needed / GIB
        return (
            f"It fits on no common device: it needs {gib_text(needed)} GiB. For ways to make it "
            "fit, name one device, such as the RTX 4090."
        )
    if not usable:
        where = found[0].machine if len(found) == 1 else f"any of the {len(found)} devices"
        return f"It does not fit on {where}: it needs {_needs(found)} GiB."
    best, fitting = min(usable, key=seconds_per_unit), sum(bool(e.fits_in_memory) for e in found)
    fastest = [e for e in usable if seconds_per_unit(e) < _EQUAL * seconds_per_unit(best)]
    if here := next((each for each in found if each.basis == "measured here"), None):
        name = f"the fastest, {best.machine},"
        name = f"each of the {len(fastest)} fastest" if len(fastest) > 1 else name
        other = "" if best is here else f", and {name} {_speed(best)}"
        return f"This machine {_speed(here)}{other}."
    if len(found) == 1:
        fits = "it fits" if fitting else "whether it fits is unknown"
        return f"{best.machine} {_speed(best)}, and {fits}."
    unknown = len(usable) - fitting
    devices = f"{fitting} of the {len(found)} devices" + f", and may fit on {unknown}" * bool(
        unknown
    )
    if answer.targets.searched and fitting == len(found):
        devices = formatting.count(fitting, "common device")
    elif fitting == len(found):
        devices = "both devices" if fitting == 2 else f"all {fitting} devices"
    equals = f", with {formatting.count(len(fastest) - 1, 'other')} about as fast" * (
        len(fastest) > 1
    )
    sentence = f"It fits on {devices}. " * (unknown < len(found))
    sentence += f"{best.machine} is the fastest{equals}, and {_speed(best)}"
    priced = [each for each in usable if each.price_per_hour is not None]
    cheapest = [each.machine for each in priced if each.is_cheapest and len(priced) > 1]
    return f"{sentence}; {cheapest[0]} is the cheapest." if cheapest else f"{sentence}."


def _needs(found: Sequence[Prediction]) -> str:
    sizes = [each.memory_gib for each in found]
    return " to ".join(dict.fromkeys(map(gib_text, (min(sizes), max(sizes)))))


def _speed(each: Prediction) -> str:
    if each.engine_tokens_per_second and each.basis != "measured here":
        return (
            f"generates about {rough(each.engine_tokens_per_second)} tokens a second in {_ENGINE}"
        )
    about = "" if each.basis.startswith("measured") else "about "
    if each.epoch_seconds:
        return f"takes {about}{rough_duration(each.epoch_seconds)} an epoch"
    if each.tokens_per_second:
        return f"does {about}{rough(each.tokens_per_second)} tokens a second"
    return f"takes {about}{rough_duration(each.step_seconds)} a step"


def description(answer: Answer) -> str:
    model = answer.job.model
    is_mixed = model.task == "train" and model.precision in ("bf16", "fp16")
    is_mixed &= next(iter(model.steps.values())).weight_bytes >= 4 * model.weights
    parts = (
        f"batch {answer.job.batch_size}",
        model.tokens and f"{model.tokens:,} tokens" + (" of prompt" if model.new_tokens else ""),
        model.new_tokens and f"{model.new_tokens:,} new tokens",
        model.image_size and f"{model.image_size}×{model.image_size} images",
        0 < model.trained_weights < model.weights and f"{_millions(model.trained_weights)} trained",
        "lora_rank" in model.settings and f"as LoRA of rank {model.settings['lora_rank']}",
    )
    bits = f" in {model.weight_bits} bits" if model.weight_bits else ""
    return (
        f"{_TASKS[model.task]} in {'mixed ' * is_mixed}{model.precision}: "
        f"{model.architecture or 'a model'} with {_millions(model.weights)} weights{bits}, "
        f"{', '.join(str(part) for part in parts if part)}."
    )


def _millions(count: int) -> str:
    return formatting.rate(count, "").replace(" ", "").replace("G", "B")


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


def ways_to_fit(answer: Answer) -> list[tuple[str, Sequence[str]]]:
    """A heading and its options, for each group of devices with the same ones."""
    groups: dict[tuple[str, tuple[str, ...]], list[str]] = {}
    for target, each in zip(answer.shown, answer.predictions, strict=True):
        if each.fits_in_memory is False:
            ways = tuple(each.ways_to_fit)
            if ways:
                heading = f"To fit on {{}}, add{' one of these' * (len(ways) > 1)}:"
            else:
                heading = f"No option makes it fit on {{}}.{_nearest(answer, target)}"
            groups.setdefault((heading, ways), []).append(each.machine)
    return [(heading.format(", ".join(names)), ways) for (heading, ways), names in groups.items()]


def _nearest(answer: Answer, target: Target) -> str:
    way = answer.smallest[target.device.title]
    if not way.changes:
        return ""
    parts = job_memory(way.job.model, 1, target).parts
    lasting = parts.weights + parts.gradients + parts.optimizer
    is_near = way.job.model.tokens and lasting < (usable_on(target) or 0)
    least = f" It needs {gib_text(sum(parts) / GIB)} GiB even with {' '.join(way.arguments)}"
    return f"{least}; try fewer tokens too." if is_near else f"{least}."


def notes(answer: Answer) -> list[str]:
    """At most three: on prices, on what was assumed, and on what the estimates rest on."""
    has_cost = bool(answer.job.samples) or answer.job.model.task == "generate"
    prices = price_sentences(answer.shown, answer.predictions, has_cost)
    groups = (prices, _assumptions(answer), _evidence(answer))
    return [text for group in groups if (text := " ".join(dict.fromkeys(group)))]


def price_sentences(
    targets: Sequence[Target], predictions: Sequence[PricedTime], has_cost: bool
) -> Iterator[str]:
    rows = list(zip(targets, predictions, strict=True))
    if any(each.is_cheapest for _, each in rows):
        yield (
            "* marks the cheapest."
            if has_cost
            else "For an epoch's cost, give its number of samples."
        )
    for target, each in rows:
        if each.break_even_hours is not None:
            rented = "it" if target.price_per_hour is not None else each.break_even_against
            hours = rough(each.break_even_hours) if each.break_even_hours else "0"
            yield f"Buying {each.machine} beats renting {rented} after about {hours} hours of work."
        elif each.break_even_against:
            yield f"Buying {each.machine} never beats {each.break_even_against}, which is free."
    bought = (e for t, e in rows if t.purchase_price and t.price_per_hour is None)
    if any(each.fits_in_memory is not False for each in bought):
        yield "A cost spreads a purchase over three years of 8 hours a day, without electricity."


def _assumptions(answer: Answer) -> Iterator[str]:
    job, model = answer.job, answer.job.model
    for target in answer.shown:
        yield from (*target.notes, *target.memory_notes)
    if model.precision == "bf16" and any(t.half_precision == "fp16" for t in answer.shown):
        yield "For a GPU without bf16, choose the precision fp16."
    rows = list(zip(answer.shown, answer.predictions, strict=True))
    too_small = [target for target, each in rows if each.fits_in_memory is False]
    if unfused := [
        t.device.title for t in too_small if model.steps[t.kernels].has_unfused_attention
    ]:
        yield f"Attention needs more memory on {', '.join(unfused)}, where it is not fused."
    for target, each in rows:
        if each.fits_in_memory and job_memory(model, job.batch_size, target).is_split:
            yield f"The cards of {each.machine} share the layers, and are as fast as one."
    if answer.waits_for_host:
        yield (
            "At this batch size the fastest GPUs mostly wait for their host, so they gain little; "
            "a larger batch would fill them."
        )
    yield from model.notes


def _evidence(answer: Answer) -> Iterator[str]:
    usable = [each for each in answer.predictions if each.fits_in_memory is not False]
    if any(each.engine_tokens_per_second for each in usable):
        checked = "was checked on published rates, at batch 1 and mostly in 4 bits"
        yield f"The rate of {_ENGINE} is estimated from memory bandwidth, and {checked}."
    elif any(not each.basis.startswith("measured") for each in usable):
        yield "Times are estimates for eager PyTorch, unless their basis is a measurement."
    yield from answer.unchecked
    yield (
        "Memory is set against the part that tensors may use, and was checked only on published "
        "fine-tuning on NVIDIA's cards."
    )


def basis_meanings(predictions: Sequence[PricedTime]) -> list[str]:
    used = {each.basis for each in predictions}
    return [f"{basis}: {meaning}." for basis, meaning in _BASES.items() if basis in used]
