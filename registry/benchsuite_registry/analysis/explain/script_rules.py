"""Causes that only show when a whole script is watched."""

import statistics

from benchsuite_registry.analysis import formatting
from benchsuite_registry.analysis.explain.model_rules import ProfileContext
from benchsuite_registry.analysis.finding import Finding

_MANY = 10
_NOTICEABLE = 0.2


def predict_per_sample(context: ProfileContext) -> Finding | None:
    watch = context.watch
    if not (watch and watch.predict_calls >= _MANY and watch.direct_call_seconds):
        return None
    each = watch.predict_seconds / (watch.predict_calls - 1)
    if each < 2 * watch.direct_call_seconds:
        return None
    return Finding(
        "predict-per-sample",
        f"predict was called {watch.predict_calls:,} times on a few rows, at "
        f"{formatting.duration(each)} "
        f"a call; predict_on_batch takes {formatting.duration(watch.direct_call_seconds)} "
        "for the same input.",
        "Call predict once on all the rows, or model.predict_on_batch(x) in the loop.",
        saves=watch.predict_seconds * (1 - watch.direct_call_seconds / each) / watch.ended,
    )


def retracing(context: ProfileContext) -> Finding | None:
    watch = context.watch
    if not watch or watch.retraces < _MANY:
        return None
    return Finding(
        "retracing",
        f"A tf.function was traced {watch.retraces:,} more times after its warm-up, in calls "
        f"that took {formatting.duration(watch.retrace_seconds)}.",
        "Pass tensors of one shape, not Python numbers, and make the function once, "
        "outside the loop.",
        saves=watch.retrace_seconds / watch.ended,
    )


def new_shapes(context: ProfileContext) -> Finding | None:
    shapes = context.timeline.by_shape() if context.timeline else {}
    if context.timeline is None or len(shapes) < _MANY:
        return None
    fix = "Pad or bucket the inputs to a few shapes, and leave cudnn.benchmark off."
    repeated = [(first, statistics.median(later)) for first, *later in shapes.values() if later]
    if 2 * len(repeated) < _MANY:
        evidence = (
            f"{len(shapes):,} input shapes were seen, too few of them twice to time the cost."
        )
        return Finding("new-shapes", evidence, fix, fault=False)
    factor = statistics.median(first / later for first, later in repeated)
    if factor < 1.5:
        return None
    lost = statistics.median(first - later for first, later in repeated) * len(shapes)
    return Finding(
        "new-shapes",
        f"{len(shapes):,} input shapes were seen, and a shape's first step takes "
        f"{formatting.times(factor)} as long as its later ones: kernels are chosen anew for each.",
        fix,
        saves=lost / context.timeline.total_seconds,
    )


def slow_epoch_boundary(context: ProfileContext) -> Finding | None:
    timeline = context.timeline
    extra = timeline.boundary_seconds if timeline else []
    if not (timeline and extra and min(extra) > 0.1):
        return None
    if (share := sum(extra) / (sum(extra) + timeline.steady_seconds)) < _NOTICEABLE:
        return None
    loading = sum(step.waited for step in timeline.of_kind("boundary")) > sum(extra) / 2
    return Finding(
        "slow-epoch-boundary",
        f"Each new epoch costs {formatting.duration(statistics.median(extra))} more than a "
        f"step, {share:.0%} "
        f"of the training, mostly {'in' if loading else 'outside'} the loaders.",
        "Use persistent_workers=True." if loading else "Validate and save less often.",
        saves=sum(extra) / timeline.total_seconds,
    )
