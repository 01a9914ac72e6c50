"""The opening of a comparison in words: who is fastest, and where a shared job says otherwise."""

from collections.abc import Container, Iterator, Mapping

from benchsuite_registry.analysis import formatting
from benchsuite_registry.analysis.compare.comparison import Comparison, job_order
from benchsuite_registry.analysis.compare.costs import equal_work_costs
from benchsuite_registry.analysis.compare.overall import (
    OrderReversal,
    SideScore,
    estimated_ratio,
    timing_pairs,
)
from benchsuite_runner.schema.series import Job
from benchsuite_runner.stats.ratio import MIN_RATIO

# Scores that differ by less than this are called close.
_CLOSE = 1.15
_CAUSES = {
    "shared batch": "a small batch does not fill several cards, which must also exchange weights",
    "small batch": "this batch is too small to fill it, so it waits for its host",
    "waiting": "it took far longer than its hardware needs, as with a slow loader or host",
    "job": "this one job, or that machine's software, suits it less than training in general",
}


def opening(comparison: Comparison) -> str:
    known = [each for each in comparison.overall if each.known]
    if len(known) < 2:
        names = " and ".join(each.title for each in comparison.overall if not each.known)
        rest = _clearest_job(comparison) or ", so only shared jobs compare"
        return f"Too little is known of {names} for a speed score{rest}."
    best, second, last = known[0], known[1], known[-1]
    if _gain(best, last) < MIN_RATIO:
        is_guess = any(each.known and each.known.basis != "measured" for each in known)
        rest = "; the shared jobs may tell them apart" if is_guess and comparison.rows else ""
        return f"{_names(known)} train about equally fast{_clearest_job(comparison) or rest}."
    if len(known) == 2:
        close = ", which is within the uncertainty" * _is_close(best, second)
        return f"{best.title} trains about {_times(best, second)} as fast as {second.title}{close}."
    slowest = f"about {_times(best, last)} as fast as the slowest, {last.title}"
    if _is_close(best, second):
        return (
            f"{best.title} trains fastest, with {second.title} too close to tell apart: {slowest}."
        )
    lead = f"about {_times(best, second)} as fast as {second.title}"
    return f"{best.title} trains fastest: {lead}, and {slowest}."


def _clearest_job(comparison: Comparison) -> str:
    """Such as a user's own model, which no speed score counts."""
    clear = [row for row in comparison.rows if row.ratio.verdict in ("faster", "slower")]
    if not clear or len(comparison.sides) > 2:
        return ""
    row = max(clear, key=lambda row: max(row.ratio.speedup, 1 / row.ratio.speedup))
    gain = row.ratio.speedup
    slower, faster = comparison.sides[:: 1 if gain > 1 else -1]
    factor, job = formatting.times(max(gain, 1 / gain)), formatting.job_name(row.job)
    return f", but on {job} {faster.name} is {factor} as fast as {slower.name}"


def cost_sentences(comparison: Comparison, prices: Mapping[str, float]) -> Iterator[str]:
    """Which is cheaper, or why that cannot be said."""
    costs = equal_work_costs(comparison.overall, prices)
    for each in comparison.overall:
        if each.side.name in prices and not each.known:
            yield f"Without a speed score, {each.title} has no cost."
    if len(costs) < 2:
        yield from ["A second price would show which is cheaper."] * (len(prices) == 1)
        return
    best, second = costs[:2]
    names = best.side.title, second.side.title
    if second.cost <= best.cost * MIN_RATIO:
        yield "For the same training, {} and {} cost about the same.".format(*names)
    elif best.cost == 0:
        yield f"{names[0]} is the cheapest, since it is free."
    else:
        assert best.side.score and second.side.score
        ratio, saving = estimated_ratio(second.side.score, best.side.score), second.cost / best.cost
        close = ", which is within the uncertainty" * (saving < ratio.speedup / ratio.low)
        cheaper = "the cheapest of those with a price" if costs[2:] else "cheaper"
        yield (
            f"{names[0]} is {cheaper}: the same training costs about "
            f"{formatting.rough(saving)}× as much on {names[1]}{close}."
        )


def _names(sides: list[SideScore]) -> str:
    return " and ".join(each.title for each in sides) if len(sides) == 2 else "All of these"


def _gain(faster: SideScore, slower: SideScore) -> float:
    assert faster.score and slower.score
    return faster.score.speed / slower.score.speed


def _times(faster: SideScore, slower: SideScore) -> str:
    return f"{formatting.rough(_gain(faster, slower))}×"


def _is_close(faster: SideScore, slower: SideScore) -> bool:
    assert faster.score and slower.score
    # Most of the doubt of two measured scores is the model's, and cancels where they share jobs.
    if any(a.is_measured and b.is_measured for *_, a, b in timing_pairs([faster, slower])):
        return _gain(faster, slower) < _CLOSE
    return estimated_ratio(slower.score, faster.score).low < 1


def reversal_sentences(comparison: Comparison, jobs: Container[Job] | None = None) -> Iterator[str]:
    """One for each side and cause, since a side that waits loses to several for one reason."""
    found: dict[tuple[str, str], list[OrderReversal]] = {}
    for each in sorted(comparison.reversals(), key=lambda each: job_order(each.timing.job)):
        if jobs is None or each.timing.job in jobs:
            found.setdefault((each.faster.title, each.cause), []).append(each)
    for (title, cause), same in found.items():
        job = same[0].timing.job
        winners = " and ".join(each.slower.title for each in same if each.timing.job == job)
        others = len({each.timing.job for each in same}) - 1
        more = f" and {formatting.count(others, 'other job')}" if others else ""
        yield (
            f"On {formatting.job_name(job)}{more}, {title} is slower than {winners}: "
            f"{_CAUSES[cause]}."
        )
