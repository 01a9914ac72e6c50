"""The report of `predict` for a counted model."""

from collections.abc import Iterator, Sequence

from benchsuite_registry.analysis import formatting
from benchsuite_registry.analysis.predict.answer import Answer, NoAnswer
from benchsuite_registry.analysis.predict.prediction import Prediction
from benchsuite_registry.analysis.predict.target import Target
from benchsuite_registry.reports import prediction_tables, prediction_text
from benchsuite_registry.reports.document import Chart, ChartRow, Document, Notes, Text
from benchsuite_registry.reports.prediction_tables import amount
from benchsuite_runner.wording import listed

_MOST_ADVICE = 3


def prediction_document(answer: Answer, name: str = "") -> Document:
    job = f"{name}. " * bool(name) + prediction_text.description(answer)
    advice = [
        Notes(ways, heading) if ways else Text(heading)
        for heading, ways in prediction_text.ways_to_fit(answer)
    ]
    typed, stored = no_answer_texts(answer.targets.no_answer)
    hint = ["rates", "the parts of memory", "the largest batch"]
    hint += ["the other ways to fit"] * (len(advice) > _MOST_ADVICE)
    hint += [f"{formatting.count(len(stored), 'stored machine')} with no answer"] * bool(stored)
    return Document(
        f"Estimates for {name or 'a model'}",
        prediction_text.headline(answer),
        [
            _chart(answer),
            prediction_tables.main_table(answer),
            Text(job),
            *advice[:_MOST_ADVICE],
            *map(Text, typed),
            Notes(prediction_text.notes(answer)),
        ],
        [
            *advice[_MOST_ADVICE:],
            *prediction_tables.detail_tables(answer),
            Notes(prediction_text.basis_meanings(answer.predictions)),
            Notes(stored),
        ],
        listed(hint),
        {
            "Job": job,
            **({"Samples in an epoch": f"{answer.job.samples:,}"} if answer.job.samples else {}),
            **price_facts(answer.shown),
        },
    )


def no_answer_texts(missing: Sequence[NoAnswer]) -> tuple[list[str], list[str]]:
    """For the names that the user typed, and for stored machines."""
    typed, stored = (
        [
            f"No answer for {each.machine}: {each.reason.rstrip('.')}."
            for each in missing
            if (each.machine_id is None) == is_typed
        ]
        for is_typed in (True, False)
    )
    return typed, stored


def price_facts(targets: Sequence[Target]) -> dict[str, str]:
    prices = [
        f"{target.device.title}: {price:,.10g} {unit}"
        for target in targets
        for price, unit in ((target.price_per_hour, "an hour"), (target.purchase_price, "to buy"))
        if price is not None
    ]
    return {"Prices": "; ".join(prices)} if prices else {}


def _chart(answer: Answer) -> Chart:
    usable = [each for each in answer.predictions if each.fits_in_memory is not False]
    own = {target.device.title for target in answer.shown if target.is_here}
    if answer.job.model.task == "generate":
        title = "Estimated tokens a second (more is faster), with 90% intervals"
        return Chart(title, [row._replace(marked=row.name in own) for row in _rate_rows(usable)])
    rows = [
        ChartRow(
            each.machine,
            each.step_seconds * steps,
            prediction_tables.main_unit(answer).text(each.step_seconds * steps)
            + (f", costs {amount(each.epoch_cost)}" if each.epoch_cost is not None else ""),
            each.low * steps,
            each.high * steps,
            each.basis,
            each.machine in own,
        )
        for each in usable
        for steps in [(each.epoch_seconds or each.step_seconds) / each.step_seconds]
    ]
    unit = "an epoch" if answer.job.samples else "a step"
    return Chart(f"Estimated time of {unit} (less is faster), with 90% intervals", rows, "s")


def _rate_rows(predictions: Sequence[Prediction]) -> Iterator[ChartRow]:
    """An engine's rates, or PyTorch's where no device has one."""
    has_engine = any(each.engine_tokens_per_second for each in predictions)
    for each in predictions:
        if rate := each.engine_tokens_per_second:
            ends = each.engine_low, each.engine_high
            yield ChartRow(each.machine, rate, formatting.rough(rate), *ends, "in an engine")
        elif not has_engine and (rate := each.tokens_per_second):
            ends = rate * each.step_seconds / each.high, rate * each.step_seconds / each.low
            yield ChartRow(each.machine, rate, formatting.rough(rate), *ends, "in PyTorch")
