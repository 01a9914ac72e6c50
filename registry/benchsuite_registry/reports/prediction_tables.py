"""A counted model's predictions in words and tables, the same in a terminal and a page."""

from collections.abc import Iterator, Sequence

from benchsuite_registry.analysis import formatting
from benchsuite_registry.analysis.formatting import rough
from benchsuite_registry.analysis.predict.counted import Question
from benchsuite_registry.analysis.predict.prediction import Prediction
from benchsuite_registry.reports.tables import Table

_TASKS = {"train": "Training", "infer": "Inference", "generate": "Generating"}
_PARTS = {"optimizer": "optimiser state", "key_value_cache": "key-value cache"}
_BASES = {
    "measured there": "that machine has run this very model.",
    "predicted": "from that machine's own timings of other networks.",
    "reported": "from published timings of other networks on that GPU.",
    "linked": "from other timings of that GPU, joined through other machines.",
    "specifications": "from specifications alone.",
}


def rough_duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    amount, unit = formatting.duration(seconds).split()
    return f"{rough(float(amount.replace(',', '')))} {unit}"


def description(question: Question) -> str:
    model = question.model
    parts = (
        f"batch {question.batch_size}",
        model.tokens and f"{model.tokens:,} tokens" + (" of prompt" if model.new_tokens else ""),
        model.new_tokens and f"{model.new_tokens:,} new tokens",
        model.image_size and f"{model.image_size}×{model.image_size} images",
        0 < model.trained_weights < model.weights and f"{_millions(model.trained_weights)} trained",
    )
    return (
        f"{_TASKS[model.task]} in {model.precision}: {model.architecture or 'a model'} with "
        f"{_millions(model.weights)} weights, {', '.join(str(part) for part in parts if part)}."
    )


def _millions(count: int) -> str:
    return formatting.rate(count, "").replace(" ", "").replace("G", "B")


def speed_table(found: Sequence[Prediction]) -> Table:
    """Columns that no device has are left out."""
    rate = "Tokens/s" if found[0].tokens_per_second else "Samples/s"
    columns: dict[str, list[str]] = {
        "Device": [e.machine + " (does not fit)" * (e.fits_in_memory is False) for e in found],
        rate: [rough(each.tokens_per_second or each.samples_per_second or 0) for each in found],
        "First token": [rough_duration(each.first_token_seconds) for each in found],
        "Step": [rough_duration(each.step_seconds) for each in found],
        "90% interval": [f"{rough_duration(e.low)} to {rough_duration(e.high)}" for e in found],
        "Epoch": [rough_duration(each.epoch_seconds) for each in found],
        "Cost": [rough(each.epoch_cost) if each.epoch_cost else "" for each in found],
    }
    kept = {name: cells for name, cells in columns.items() if any(cells)}
    return Table("Estimated speed", list(kept), list(zip(*kept.values(), strict=True)))


def memory_table(found: Sequence[Prediction]) -> Table:
    rows = [
        (
            each.machine,
            f"{rough(each.memory_gib or 0)} GiB",
            f"{each.device_memory_gib:.0f} GiB" if each.device_memory_gib else "",
            {True: "yes", False: "no", None: "unknown"}[each.fits_in_memory],
            "" if each.largest_batch is None else f"{each.largest_batch:,}",
            each.basis,
        )
        for each in found
    ]
    return Table("Memory", ("Device", "Needs", "Has", "Fits", "Max batch", "Speed's basis"), rows)


def notes(found: Sequence[Prediction]) -> Iterator[str]:
    for each in found:
        if each.ways_to_fit:
            yield f"To fit on {each.machine}: {'; or '.join(each.ways_to_fit)}."
    parts = (found[0].memory_parts_gib or {}).items()
    listed = ", ".join(
        f"{_PARTS.get(name, name)} {rough(gib)}" for name, gib in parts if gib > 1e-3
    )
    if listed:
        yield f"Memory on {found[0].machine}, in GiB: {listed}."
    for basis, meaning in _BASES.items():
        if any(each.basis == basis for each in found):
            yield f"{basis}: {meaning}"
