"""Speed scores in words, the same in a terminal, a page and a post."""

from collections.abc import Iterable, Iterator, Sequence

from benchsuite_registry.analysis import formatting
from benchsuite_registry.analysis.scale.ranking import LEFT_OUT_REASONS, Ranking
from benchsuite_registry.analysis.scale.score import REFERENCE_GPU, SpeedScore
from benchsuite_registry.analysis.scale.unchecked import unchecked_subjects
from benchsuite_registry.catalogue.spec import GpuSpec
from benchsuite_runner.wording import listed

_BASES = {
    "measured": "benchsuite's own runs",
    "reported": "other people's timings",
    "linked": "timings of one such card, or of other work",
    "specifications": "no timing of this device",
}
_LISTED = 3
UNKNOWN = "unknown"
HOW_TO_READ = "Higher is faster, and a line is the 90% interval."


def unit(precision: str) -> str:
    return f"in {precision}, where a {REFERENCE_GPU} has 1"


def heading(ranking: Ranking) -> str:
    what = f"Speed on {formatting.job_name(ranking.job)}" if ranking.job else "Training speed"
    return f"{what} {unit(ranking.precision)}."


def speed_cells(score: SpeedScore | None) -> tuple[str, str]:
    """The speed and its interval."""
    if not (score and score.is_known):
        return UNKNOWN, ""
    return formatting.rough(score.speed), formatting.speed_range(score.low, score.high)


def memory(score: SpeedScore) -> str:
    device = score.device
    gib, count, spec = device.memory_gib, device.count, device.spec
    is_model = spec and device.machine_id == spec.machine_id
    if is_model and isinstance(spec, GpuSpec) and spec.shares_memory and spec.memory_sizes[1:]:
        return f"{min(spec.memory_sizes):g}-{max(spec.memory_sizes):g} GB"
    return f"{f'{count}× ' * (count > 1)}{round(gib, 0 if gib >= 2 else 1):g} GB" if gib else ""


def basis_note(scores: Iterable[SpeedScore]) -> str:
    used = {score.basis for score in scores}
    meanings = [f"{basis} ({meaning})" for basis, meaning in _BASES.items() if basis in used]
    return f"Basis: {'; '.join(meanings)}."


def unchecked_note(scores: Sequence[SpeedScore]) -> list[str]:
    subjects = unchecked_subjects([(s.device, s.precision) for s in scores if s.is_known])
    return [f"No data checks {listed(subjects, 'or')}."] if subjects else []


def left_out_note(ranking: Ranking) -> list[str]:
    """This computer comes first."""
    ordered = sorted(ranking.left_out, key=lambda each: each.machine_id not in ranking.own)
    names = [f"{each.title} ({LEFT_OUT_REASONS[each.reason]})" for each in ordered[:_LISTED]]
    more = [f"{len(ordered) - _LISTED:,} more"] if len(ordered) > _LISTED else []
    return [f"Left out: runs of {listed(names + more)}."] if names else []


def notes(ranking: Ranking, shown: Sequence[SpeedScore]) -> list[str]:
    return [*left_out_note(ranking), *unchecked_note(shown), basis_note(shown)]


def own_sentences(ranking: Ranking) -> Iterator[str]:
    """Where each device of this computer stands."""
    for score in ranking.own_scores():
        device = "CPU" if score.device.device == "cpu" else "GPU"
        device = f"set of {score.device.count} GPUs" if score.device.count > 1 else device
        speed, interval = speed_cells(score)
        if not score.is_known:
            yield f"Too little is known to score this machine's {device}; run the whole suite."
            continue
        yield (
            f"This machine's {device} is number {ranking.number_of(score):,} of "
            f"{len(ranking.scores):,}, with about {speed}× the speed of a {REFERENCE_GPU} "
            f"({interval})."
        )


def run_sentences(ranking: Ranking) -> list[str]:
    """Where one run's machine stands, or why the run does not count."""
    own = [each for each in ranking.left_out if each.machine_id in ranking.own]
    reasons = [
        f"Results of this run are not ranked: {LEFT_OUT_REASONS[each.reason]}." for each in own
    ]
    return [*reasons, *own_sentences(ranking)]
