"""Whether two sides compute the same: `identical`, `close` or `different`.

A difference is `close` if the first side differs from itself about as much: when its first weights
are off by a rounding error, or, where the sides draw other random numbers for a known reason, under
another seed. Early steps weigh most, since training makes any small difference grow.
"""

import itertools
import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from benchsuite_registry.analysis.compare.printed import TextComparison, TextScatter, compare_text
from benchsuite_registry.analysis.formatting import count
from benchsuite_runner.protocol import Computed, Variation
from benchsuite_runner.wording import listed

Sameness = Literal["identical", "close", "different"]
# A run and its repetition with a variation, or None if there is no time for one.
Rerun = Callable[[Variation], tuple[Computed, Computed] | None]

# A relative difference that float32 arithmetic gives in another order, without any training.
_PLAIN_ROUNDING = 2e-5
# The least error for the first weights. It is above float32's, so that its effect grows sooner.
_LEAST_ERROR = 2**-18
# For a difference that begins as plain rounding. It jumps when one unit's sign flips by chance, and
# with this error such a flip is sure to come sooner.
_LATER_ERROR = 2**-15
_FACTORS = {"rounding": 10.0, "seed": 4.0}
_FIRST_STEPS, _IDENTICAL_STEPS, _REPEATED_INPUTS = 4, 8, 0.1


@dataclass(frozen=True)
class SameResult:
    """None: nothing could be compared. `reason` is a sentence without its full stop."""

    verdict: Sameness | None
    reason: str
    by_seed: bool = False


class _Distance(NamedTuple):
    """The root mean square of a difference, as a share of the values' own."""

    kind: str
    step: int
    size: float
    name: str


class _Scatter(NamedTuple):
    first: Computed
    second: Computed
    factor: float


def same_result(a_runs: Sequence[Computed], b: Computed, rerun: Rerun) -> SameResult:
    """`rerun` is called only if the answer depends on it."""
    a = a_runs[0]
    if b.failure and not a.failure:
        return SameResult("different", f"B does not reach its end: {b.failure}")
    if a.ended and b.ended and a.steps != b.steps and a.draws == b.draws:
        return SameResult("different", f"A trains for {count(a.steps, 'step')}, B for {b.steps:,}")
    if reason := _other_training(a, b):
        return SameResult("different", reason)
    distances = list(_distances(a, b))
    repeats = [_Scatter(a, other, math.inf) for other in a_runs[1:]]
    causes = [name for name in {**a.draws, **b.draws} if a.draws.get(name) != b.draws.get(name)]
    scatters: list[_Scatter] = []
    variations = _variations(a, b, distances, bool(causes))
    while True:
        reason = _too_far(distances, scatters)
        text = _compare_texts(a, b, distances, scatters + repeats)
        if not (reason or text.difference):
            break
        variation = next(variations, None)
        # Only a plain repetition shows which of its printed numbers are times.
        if variation is None and (reason or any(each.second.ended == a.ended for each in repeats)):
            return SameResult("different", reason or text.difference or "")
        if (runs := rerun(variation or {})) is None:
            unknown = "there was no time to see whether A differs from itself as much"
            return SameResult(None, f"{reason or text.difference}, and {unknown}")
        if variation:
            scatters.append(_Scatter(*runs, _FACTORS[next(iter(variation))]))
        else:
            repeats.append(_Scatter(*runs, math.inf))
            if runs[1].ended != a.ended:
                return SameResult("different", text.difference or "")
    if not (what := _what_was_compared(a, b, distances, text)):
        return SameResult(None, "No loss, weight, output or printed number was seen on both sides")
    if text.is_identical and not any(each.size for each in distances):
        return SameResult("identical", f"{what} are identical")
    if any(each.factor == _FACTORS["seed"] for each in scatters):
        why = f"other random numbers are drawn ({', '.join(causes)})"
        return SameResult("close", f"{what} differ no more than with another seed; {why}", True)
    return SameResult("close", f"{what} differ no more than by rounding")


def _variations(
    a: Computed, b: Computed, distances: list[_Distance], draws_differ: bool
) -> Iterator[Variation]:
    sizes = [each.size for each in distances if each.kind != "outputs"]
    precision = max(a.rounding, b.rounding)
    # After the same training, what is evaluated must be the same too.
    if not distances or (sizes and not any(sizes) and a.rounding == b.rounding):
        return
    is_beyond_rounding = _first_difference(a, b) > max(100 * _PLAIN_ROUNDING, 10 * precision)
    if not ((is_beyond_rounding and draws_differ) or _diverges_suddenly(a, b)):
        first = [each.size for each in distances if 0 < each.step <= _FIRST_STEPS]
        error = _LATER_ERROR if first and max(first) < _PLAIN_ROUNDING else _LEAST_ERROR
        yield Variation(rounding=max(precision, error))
    if draws_differ:
        yield from (Variation(seed=seed) for seed in (1, 2))


def _paired_losses(a: Computed, b: Computed) -> list[tuple[float, float]]:
    return [(a.losses[step], b.losses[step]) for step in sorted(a.losses.keys() & b.losses.keys())]


def _first_difference(a: Computed, b: Computed) -> float:
    return next(filter(None, (_size([x], [y]) for x, y in _paired_losses(a, b))), 0.0)


def _diverges_suddenly(a: Computed, b: Computed) -> bool:
    """Rounding shows from the first steps on, and begins small."""
    same = list(itertools.takewhile(lambda pair: pair[0] == pair[1], _paired_losses(a, b)))
    least = max(5 * _PLAIN_ROUNDING, a.rounding, b.rounding)
    return len(same) >= _IDENTICAL_STEPS and _first_difference(a, b) > least


def _other_training(a: Computed, b: Computed) -> str | None:
    """A difference that scatter cannot explain. Some do not show in the losses: once TensorFlow is
    seeded, a random `map` draws the same numbers in every epoch, as if it were cached.
    """
    if a.shapes and b.shapes and sorted(a.shapes) != sorted(b.shapes):
        first, second = (sum(map(math.prod, each.shapes)) for each in (a, b))
        if first == second:
            return "The weights have other shapes"
        return f"A trains {count(first, 'weight')}, and B {second:,}"
    for name, value in a.settings.items():
        if b.settings.get(name, value) != value:
            return f"{name.capitalize()} is {value} in A, and {b.settings[name]} in B"
    if a.draws != b.draws and a.layers and b.layers and a.layers != b.layers:
        return "The models have other layers"
    for first_share, second_share in zip(a.repeated_inputs, b.repeated_inputs, strict=False):
        if abs(first_share - second_share) > _REPEATED_INPUTS:
            return (
                f"{first_share:.0%} of A's samples are exact repetitions, and {second_share:.0%} "
                "of B's, as when augmentation is frozen"
            )
    return None


def _size(first: Sequence[float], second: Sequence[float]) -> float:
    if len(first) != len(second):
        return math.inf
    difference = scale = 0.0
    for x, y in zip(first, second, strict=True):
        if math.isfinite(x) and math.isfinite(y):
            difference, scale = difference + (x - y) * (x - y), scale + max(x * x, y * y)
        elif str(x) != str(y):
            return math.inf
    return math.sqrt(difference / scale) if difference else 0.0


def _distances(a: Computed, b: Computed) -> Iterator[_Distance]:
    steps = sorted(a.losses.keys() & b.losses.keys())
    for _, group in itertools.groupby(steps, lambda n: (max(n, _FIRST_STEPS) - 1).bit_length()):
        window = list(group)
        size = _size(*([each.losses[step] for step in window] for each in (a, b)))
        name = f"the losses of steps {window[0]} to {window[-1]}"
        yield _Distance("losses", window[-1], size, name)
    for step in sorted(a.weights.keys() & b.weights.keys()):
        name = f"the weights after {count(step, 'step')}"
        yield _Distance("weights", step, _size(a.weights[step], b.weights[step]), name)
    for name, first in a.outputs.items():
        second = b.outputs.get(name)
        # Sides that call a model more or less often, as with a cache, have no rows to match.
        is_cut_short = not (a.ended and b.ended) and first.step in (a.steps, b.steps)
        if second and (first.rows == second.rows or is_cut_short):
            rows = zip(*zip(first.values, second.values, strict=False), strict=True)
            size = _size(*([x for row in side for x in row] for side in rows))
            shown = re.sub(r" of a model.*?(?= after)", "", name).removesuffix(" after 0 steps")
            yield _Distance("outputs", first.step, size, shown)


def _too_far(distances: list[_Distance], scatters: list[_Scatter]) -> str | None:
    own = [(d, each.factor) for each in scatters for d in _distances(each.first, each.second)]
    for distance in sorted(distances, key=lambda each: each.step):
        # A difference can begin to grow some steps sooner in one run than in another.
        limits = [
            factor * each.size
            for each, factor in own
            if each.kind == distance.kind and each.step <= max(2 * distance.step, _FIRST_STEPS)
        ]
        if distance.size > _PLAIN_ROUNDING + max(limits, default=0.0):
            by = f" by {100 * distance.size:.2g}%" if distance.size < 1 else ""
            verb = "differs" if distance.name.startswith("the result") else "differ"
            return f"{distance.name.capitalize()} {verb}{by}"
    return None


def _texts(run: Computed, exactly: bool) -> dict[str, list[str]]:
    """A digest says nothing about files that may differ by rounding, so only `exactly` uses it."""
    texts = {"metrics": run.metrics, "printed": run.printed}
    for name, file in sorted(run.files.items()):
        lines = texts.setdefault(f"the file {re.sub(r'[0-9]+', 'N', name)}", [])
        lines += file.lines or []
        if values := file.values:
            # Two numbers stand for them all. They change with a value's place and its sign.
            weighted = [value * (1 + place % 7) for place, value in enumerate(values)]
            above = math.hypot(*(value for value in weighted if value > 0))
            lines.append(f"values of size {math.hypot(*weighted)!r}, {above!r} above zero")
        if file.digest is not None and exactly:
            lines.append(f"content with the checksum {file.digest}")
    return texts


def _compare_texts(
    a: Computed, b: Computed, distances: list[_Distance], scatters: list[_Scatter]
) -> TextComparison:
    """Printed numbers follow from the losses and outputs, so they may differ as those do."""
    drift = max((each.size for each in distances), default=0.0)
    least = 5 * _PLAIN_ROUNDING + min(_FACTORS["seed"] * drift, 0.5)
    whole, others, found = a.ended and b.ended, _texts(b, not drift), TextComparison()
    repetitions = [(s, _texts(s.first, not drift), _texts(s.second, not drift)) for s in scatters]
    for name, lines in _texts(a, not drift).items():
        scatter = TextScatter()
        for each, first, second in repetitions:
            is_whole = each.first.ended and each.second.ended
            scatter.add(first.get(name, []), second.get(name, []), each.factor, is_whole)
        if whole and name not in others:
            if all(name in second or not each.second.ended for each, _, second in repetitions):
                return TextComparison(difference=f"B does not write {name}")
            continue
        part = compare_text(lines, others.get(name, []), scatter, least, whole)
        if part.difference:
            where = f"In {name}, " if name.startswith("the file") else ""
            return TextComparison(difference=f"{where}{part.difference}")
        found.compared += part.compared
        found.is_identical &= part.is_identical
    return found


def _what_was_compared(
    a: Computed, b: Computed, distances: list[_Distance], text: TextComparison
) -> str:
    kinds = {each.kind for each in distances}
    parts: list[str] = [kind for kind in ("losses", "weights", "outputs") if kind in kinds]
    if not (parts := parts + ["reported numbers"] * bool(text.compared)):
        return ""
    what = listed(parts)
    if a.ended and b.ended:
        return f"The {what} of the whole run"
    steps = max((each.step for each in distances), default=0)
    return f"The {what} of {count(steps, 'step')}" if steps else f"The first {what}"
