"""The report of `predict` for a watched script or a trace."""

from collections.abc import Iterator, Mapping

from benchsuite_registry.analysis.formatting import rough, rough_duration
from benchsuite_registry.analysis.predict.prices import cost
from benchsuite_registry.analysis.predict.recorded_answer import RecordedAnswer, RecordedPrediction
from benchsuite_registry.analysis.predict.recorded_job import HostWork
from benchsuite_registry.reports import prediction_text
from benchsuite_registry.reports.document import Chart, ChartRow, Document, Notes, Table, Text
from benchsuite_registry.reports.prediction_document import no_answer_texts, price_facts
from benchsuite_registry.reports.prediction_tables import (
    marked_cost,
    table_of,
    unit_for,
)
from benchsuite_runner.stats.ratio import MIN_RATIO

# Times that differ by less than this are called near.
_NEAR = 1.25
_PRICED_STEPS = 100_000
_LIMITS: dict[HostWork, str] = {
    "loader": "until the loader is fixed",
    "preprocessing": "until the preprocessing is faster",
    "launches": "because the host cannot launch its operations any faster",
    "communication": "because of the communication between ranks",
    "copies": "because of the copies between the host and the GPU",
    "other": "because of the work outside the model",
}
_HOST_WORK: dict[HostWork, str] = {
    "loader": "The loader",
    "preprocessing": "Preprocessing",
    "launches": "Launches and synchronisation",
    "communication": "Communication between ranks",
    "copies": "Copies",
    "other": "Other work on the host",
}


def recorded_document(answer: RecordedAnswer, facts: Mapping[str, str]) -> Document:
    job = answer.job
    parts = [("The model", job.model_seconds)]
    parts += sorted(((_HOST_WORK[k], s) for k, s in job.host.items()), key=lambda pair: -pair[1])
    rows = [(name, rough_duration(s)) for name, s in parts if s > 0.005 * job.step_seconds]
    return Document(
        f"Estimates for {job.name}",
        headline(answer),
        [
            _chart(answer),
            _table(answer),
            *map(Text, no_answer_texts(answer.targets.no_answer)[0]),
            Notes(notes(answer)),
        ],
        [
            Table("The recorded step", ("Part", "Time"), rows),
            Notes(prediction_text.basis_meanings(answer.predictions)),
        ],
        "the parts of the recorded step",
        {"Job": job.name, "Recorded on": job.device.title, **facts, **price_facts(answer.shown)},
    )


def headline(answer: RecordedAnswer) -> str:
    found = answer.predictions
    best = min(found, key=lambda each: (each.step_seconds, each.model_seconds))
    name = best.machine + f", the fastest of the {len(found)}," * (len(found) > 1)
    priced = [each for each in found if each.price_per_hour is not None]
    cheapest = next((each for each in priced if each.is_cheapest and len(priced) > 1), None)
    end = f"; {cheapest.machine} is the cheapest." if cheapest else "."
    return f"{name} would make this {_gain(best)}{end}"


def _gain(each: RecordedPrediction) -> str:
    if each.speedup < 1 / MIN_RATIO:
        return f"{rough(1 / each.speedup)}× slower"
    is_held_back = each.model_speedup > _NEAR * each.speedup
    alone, limit = f"{rough(each.model_speedup)}×", _LIMITS[each.limit]
    if each.speedup < MIN_RATIO:
        held_back = f"{',' * limit.startswith('because')} {limit}; the model alone gains {alone}"
        return "no faster" + held_back * is_held_back
    return f"{rough(each.speedup)}× faster" + f", not {alone}, {limit}" * is_held_back


def _recorded_name(answer: RecordedAnswer) -> str:
    return f"{answer.job.device.title}, as recorded"


def _chart(answer: RecordedAnswer) -> Chart:
    step = answer.job.step_seconds
    rows = [
        ChartRow(_recorded_name(answer), step, rough_duration(step), None, None, "measured", True)
    ]
    rows += [
        ChartRow(e.machine, e.step_seconds, rough_duration(e.step_seconds), e.low, e.high, e.basis)
        for e in answer.predictions
    ]
    return Chart("Estimated time of a step (less is faster), with 90% intervals", rows, "s")


def _table(answer: RecordedAnswer) -> Table:
    job, steps = answer.job, answer.steps_per_epoch
    times = [job.step_seconds, *(each.step_seconds for each in answer.predictions)]
    step, epoch = unit_for(times), unit_for(seconds * (steps or 0) for seconds in times)
    rows = [
        {
            "Device": each.machine,
            "Step": step.text(each.step_seconds),
            "90% interval": step.interval(each.low, each.high),
            "Speed-up": f"{rough(each.speedup)}×",
            "Model": step.text(each.model_seconds),
            "Epoch": epoch.text(each.epoch_seconds),
            "Cost" if steps else "Cost/100k steps": marked_cost(
                each, cost(each.step_seconds * (steps or _PRICED_STEPS), each.price_per_hour)
            ),
        }
        for each in answer.predictions
    ]
    recorded = dict.fromkeys(rows[0], "") | {
        "Device": _recorded_name(answer),
        "Step": step.text(job.step_seconds),
        "Model": step.text(job.model_seconds),
        "Epoch": epoch.text(job.step_seconds * steps if steps else None),
    }
    return table_of("", [recorded, *rows])


def notes(answer: RecordedAnswer) -> list[str]:
    """At most three: on the host, on names and prices, and on what the estimates rest on."""
    names = (note for target in answer.shown for note in target.notes)
    prices = prediction_text.price_sentences(answer.shown, answer.predictions, has_cost=True)
    groups = (_host_sentences(answer), (*prices, *names), _evidence(answer))
    return [text for group in groups if (text := " ".join(dict.fromkeys(group)))]


def _host_sentences(answer: RecordedAnswer) -> Iterator[str]:
    job = answer.job
    if job.host_seconds > 0.01 * job.step_seconds:
        yield (
            f"{rough_duration(job.host_seconds)} of the step is loading and other work of the "
            "host. That does not shrink on another device, and the host is taken to be the same."
        )
    if any(each.step_seconds == job.floor.seconds for each in answer.predictions):
        who = "The loader's workers need" if job.floor.is_in_workers else "The host needs"
        yield f"{who} {rough_duration(job.floor.seconds)} for each step, so no step is shorter."
    if any(each.model_speedup > _NEAR * each.speedup > 1 for each in answer.predictions):
        yield "`benchsuite explain` says how to shorten that work."
    yield from job.notes


def _evidence(answer: RecordedAnswer) -> Iterator[str]:
    work = "the times of its kernels" if answer.job.has_kernels else "its counted operators"
    yield (
        f"The model's part is estimated from {work}. No data checks the estimate of a whole "
        "recorded job, and it does not say whether the job fits in memory."
    )
    yield from answer.unchecked
