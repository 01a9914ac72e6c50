"""The answer of `predict --on`."""

from collections.abc import Iterator, Sequence

from benchsuite.render.terminal import paragraph, table
from benchsuite_registry.analysis.predict.counted import Question
from benchsuite_registry.analysis.predict.prediction import Prediction
from benchsuite_registry.reports import prediction_tables
from benchsuite_runner.schema.case import CUSTOM_PREFIX


def counted_lines(
    workload: str, question: Question, found: Sequence[Prediction], warnings: Sequence[str]
) -> Iterator[str]:
    yield f"Estimates for {workload.removeprefix(CUSTOM_PREFIX)}"
    yield from paragraph(prediction_tables.description(question))
    for each in (prediction_tables.speed_table(found), prediction_tables.memory_table(found)):
        yield ""
        yield from table(each.headers, each.rows, each.headers[1:], wrap=True)
    yield ""
    hints = [] if question.samples else ["--samples N gives an epoch's time and cost."]
    for note in (*warnings, *prediction_tables.notes(found), *hints):
        yield from paragraph(note, "- ")
