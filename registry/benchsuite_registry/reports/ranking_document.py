"""The report of `rank`."""

from collections.abc import Sequence

from benchsuite_registry.analysis import formatting
from benchsuite_registry.analysis.compare.overall import estimated_ratio
from benchsuite_registry.analysis.formatting import rough_duration
from benchsuite_registry.analysis.scale.ranking import Ranking
from benchsuite_registry.analysis.scale.score import REFERENCE_GPU, SpeedScore
from benchsuite_registry.reports import scale_text
from benchsuite_registry.reports.document import Chart, ChartRow, Document, Notes, Table, Text
from benchsuite_runner.suite.workloads import WORKLOADS

_ADD_YOURS = "`benchsuite run` adds your machine."
OWN_MARK = " ◀ this machine"
_MOST_BARS, _MOST_SOURCES, _NAMED = 250, 200, 4


def ranking_document(
    whole: Ranking, shown: Sequence[SpeedScore], found: Sequence[SpeedScore] = (), hint: str = ""
) -> Document:
    """`shown` are the rows to draw, among them those that a search `found`.

    `hint` says how to see the other rows.
    """
    known = [score for score in shown if score.is_known]
    marked = {id(score) for score in found} if len(found) < len(shown) else set()
    bars = [_bar(whole, score, id(score) in marked) for score in known[: _MOST_BARS + 1]]
    title = " ".join([scale_text.heading(whole), scale_text.HOW_TO_READ, *_epoch(whole)])
    sources = [(s.device.title, ", ".join(s.device.sources)) for s in shown if s.device.sources]
    return Document(
        "Machines in order of training speed",
        _answer(whole, known, found),
        [
            Chart(title, bars if len(bars) <= _MOST_BARS else []),
            ranking_table(whole, shown),
            Text(hint),
            Notes(scale_text.notes(whole, shown)),
        ],
        [Table("Sources", ("Machine", "Its speed rests on"), sources[:_MOST_SOURCES])],
        "the sources",
        {"Precision": whole.precision}
        | ({"Job": formatting.job_name(whole.job)} if whole.job else {}),
    )


def _answer(whole: Ranking, known: Sequence[SpeedScore], found: Sequence[SpeedScore]) -> str:
    if (own := " ".join(scale_text.own_sentences(whole))) and not found:
        return own
    if not (scores := [score for score in found if score.is_known] if found else known):
        return "Too little is known to give any of these a speed."
    best, others = scores[0], scores[1:]
    speed, interval = scale_text.speed_cells(best)
    if not found and whole.number_of(best) == 1:
        rivals = [each for each in whole.scores[1:2] if estimated_ratio(each, best).low < 1]
        close = "".join(f", with {each.device.title} too close to tell apart" for each in rivals)
        return (
            f"{best.device.title} is first of {len(whole.scores):,}{close}: about {speed}× the "
            f"speed of a {REFERENCE_GPU} ({interval}). {_ADD_YOURS}"
        )
    is_listed = bool(found) and len(scores) <= _NAMED
    name = best.device.title
    sentences = [
        f"{name if is_listed else f'The fastest of these, {name},'} is number "
        f"{whole.number_of(best):,} of {len(whole.scores):,}, with about {speed}× the speed of a "
        f"{REFERENCE_GPU} ({interval})."
    ]
    sentences += [
        f"{score.device.title} is number {whole.number_of(score):,}."
        for score in (others if is_listed else ())
    ]
    return " ".join(sentences if found else [*sentences, _ADD_YOURS])


def _steps_per_epoch(whole: Ranking) -> int | None:
    return whole.job and WORKLOADS[whole.job.workload].steps_per_epoch(whole.job.batch_size)


def _epoch(whole: Ranking) -> list[str]:
    if whole.job is None:
        return []
    steps = _steps_per_epoch(whole)
    return [f"Times are for an epoch of {steps:,} steps." if steps else "Times are for a step."]


def _bar(whole: Ranking, score: SpeedScore, is_found: bool) -> ChartRow:
    mark = OWN_MARK * whole.is_own(score)
    bar = speed_bar(f"{whole.number_of(score):,}. {score.device.title}{mark}", score)
    if seconds := score.step_seconds:
        steps = _steps_per_epoch(whole)
        is_timed = score.basis in ("measured", "reported")
        time = (formatting.duration if is_timed else rough_duration)(seconds * (steps or 1))
        bar = bar._replace(label=f"{bar.label} ({'about ' * (not is_timed)}{time})")
    return bar._replace(marked=is_found or whole.is_own(score))


def speed_bar(name: str, score: SpeedScore) -> ChartRow:
    label = formatting.rough(score.speed)
    return ChartRow(name, score.speed, label, score.low, score.high, score.basis)


def ranking_table(whole: Ranking, shown: Sequence[SpeedScore]) -> Table:
    rows = [
        (
            whole.number_of(score) if score.is_known else None,
            score.device.title,
            *scale_text.speed_cells(score),
            formatting.duration(score.step_seconds if score.is_known else None)
            if whole.job
            else scale_text.memory(score),
            score.basis,
        )
        for score in shown
    ]
    headers = (
        "#",
        "Machine",
        "Speed",
        "90% interval",
        "A step" if whole.job else "Memory",
        "Basis",
    )
    own = [number for number, score in enumerate(shown) if whole.is_own(score)]
    title = scale_text.heading(whole).removesuffix(".")
    return Table(title, headers, rows, marked=own).without_empty_columns()
