"""Reports every large part outside the model's arithmetic, whether or not its cause is known."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterator, Sequence

from benchsuite_registry.analysis.formatting import count, duration
from benchsuite_registry.analysis.script import advice
from benchsuite_registry.analysis.script.budget import Budget, claim, unclaimed
from benchsuite_registry.analysis.script.cost import (
    LEAST_SECONDS,
    NOTICEABLE,
    Cost,
    busiest_line,
    library_of,
    occurrences,
    seconds_by_line,
)
from benchsuite_registry.analysis.script.groups import CodeGrouper, Group, is_ordinary_loading
from benchsuite_registry.analysis.script.intervals import Interval, seconds_of
from benchsuite_registry.analysis.script.sources import place
from benchsuite_runner.script_trace import (
    GARBAGE_COLLECTION,
    PYTHON_CODE,
    TENSOR_CODE,
    CallSite,
    Frame,
)

# Work that every script has is a fault only when it is most of the steps, or a third of the run.
_ORDINARY_STEADY_SHARE, _ORDINARY_RUN_SHARE = 2 / 3, 1 / 3
_EVALUATION_SHARE = 0.3
_ONCE_SHARE, _ONCE_SECONDS = 0.3, 1.5
# Beside a far larger fault, a smaller one is still reported down to this share.
_LEAST_SHARE = 0.02
_WORTH_AN_ASIDE, _ASIDE_SECONDS = 0.25, 0.5


def slow_code(budget: Budget) -> Iterator[Cost]:
    grouper = CodeGrouper(budget)
    outside = [i for i in budget.steady if not i.arithmetic and i.unclaimed > 0]
    groups = grouper.groups(outside)
    evaluation = _evaluation(budget, groups)
    passed_over = []
    # Each part is weighed against what the larger findings leave, so that none hides another.
    for group in sorted([*groups, evaluation], key=lambda group: -group.seconds):
        if not _is_fault(budget, group, is_evaluation=group is evaluation):
            passed_over.append(group)
            continue
        cost = _evaluation_cost(budget, group) if group is evaluation else _cost(budget, group)
        if budget.is_at_epoch_boundaries(group.intervals) and occurrences(group.intervals) > 1:
            evidence = f"{cost.evidence} It happens between epochs."
            cost = dataclasses.replace(cost, code="slow-epoch-boundary", evidence=evidence)
        yield dataclasses.replace(cost, seconds=claim(group.intervals))
    for group in passed_over:
        if budget.steady_share(group.seconds) > _WORTH_AN_ASIDE and group.seconds > _ASIDE_SECONDS:
            cost = _evaluation_cost(budget, group) if group is evaluation else _cost(budget, group)
            yield dataclasses.replace(cost, seconds=group.seconds, kind="aside")
    yield from _slow_start_up(budget, grouper)


def _evaluation(budget: Budget, groups: list[Group]) -> Group:
    """Its arithmetic and its ordinary work. A slow line inside it stays a group of its own."""
    intervals = [i for i in budget.steady if i.evaluating and i.arithmetic]
    whole = unclaimed(i for i in budget.steady if i.phase == "evaluation")
    for group in groups:
        inside = [i for i in group.intervals if i.phase == "evaluation"]
        is_small = unclaimed(inside) < whole / 4 and unclaimed(inside) > group.seconds / 2
        if group.in_library or is_ordinary_loading(group) or is_small:
            intervals += inside
            group.intervals = [i for i in group.intervals if i.phase != "evaluation"]
    return Group("other", False, intervals)


def _is_fault(budget: Budget, group: Group, *, is_evaluation: bool) -> bool:
    seconds = group.seconds
    if seconds < LEAST_SECONDS or budget.steady_share(seconds) < _LEAST_SHARE:
        return False
    share = seconds / unclaimed(budget.steady)
    if occurrences(group.intervals) <= 1:
        is_expected = is_evaluation or group.activity == "checkpoints"
        return not is_expected and seconds > _ONCE_SECONDS and share > _ONCE_SHARE
    if is_evaluation:
        return share > _EVALUATION_SHARE
    # Beside an accelerator, loading could overlap with the step, so none of it need be waited for.
    is_ordinary = is_ordinary_loading(group) and budget.facts.device == "cpu"
    if is_ordinary or (group.in_library and group.activity == "other"):
        is_most = budget.steady_share(seconds) > _ORDINARY_STEADY_SHARE
        return seconds > _ONCE_SECONDS and (is_most or budget.share(seconds) > _ORDINARY_RUN_SHARE)
    return share > NOTICEABLE


def _cost(budget: Budget, group: Group) -> Cost:
    library, site = library_of(budget), busiest_line(group.intervals)
    evidence = _evidence(budget, group)
    if group.activity == "checkpoints":
        times = count(occurrences(group.intervals), "step")
        evidence = f"Saving was seen after {times} of {budget.facts.step_count:,}."
        setting = advice.setting(budget, "checkpoints") if group.in_library else None
        fix = advice.CHECKPOINTS[library]
        return Cost("frequent-checkpoints", "Checkpoints", evidence, fix, setting or site)
    if group.activity == "data":
        return _data_cost(budget, group, evidence, site)
    if group.activity == "logging":
        setting = advice.setting(budget, "logging") if group.in_library else None
        return Cost("slow-logging", "Logging", evidence, advice.LOGGING[library], setting or site)
    if group.in_library:
        title, fix = "The training library's own overhead", advice.OVERHEAD[library]
        return Cost("loop-overhead", title, evidence, fix, site)
    return Cost("slow-line", group.cause.title, evidence, group.cause.fix, site)


def _data_cost(budget: Budget, group: Group, evidence: str, site: CallSite | None) -> Cost:
    general = advice.loading(budget, group)
    if group.in_library:
        site = advice.loader_line(budget) or site
        if operators := advice.pipeline_operators(budget):
            evidence += f" In the input pipeline, the most time goes to {operators}."
        return Cost("slow-loader", "Waiting for data", evidence, general, site)
    title = f"Waiting for data: {advice.in_a_sentence(group.cause.title)}"
    return Cost("slow-loader", title, evidence, f"{group.cause.fix} {general}".strip(), site)


def _evaluation_cost(budget: Budget, group: Group) -> Cost:
    times = count(occurrences(group.intervals), "step")
    evidence = (
        f"The model ran without training after at least {times} of {budget.facts.step_count:,}."
    )
    site = advice.setting(budget, "evaluation") or _evaluation_line(budget, group.intervals)
    fix = advice.EVALUATION[library_of(budget)]
    return Cost("frequent-evaluation", "Evaluation", evidence, fix, site)


def _evaluation_line(budget: Budget, intervals: Sequence[Interval]) -> CallSite | None:
    """The outermost line that training does not pass through: the call of the evaluation."""
    training: dict[Frame, float] = defaultdict(float)
    for interval in budget.model:
        for frame in {frame for frame in interval.stack if frame.is_user}:
            training[frame] += interval.seconds
    # A sample at the edge of an evaluation can be taken for training.
    few = seconds_of(budget.model) / 4
    seconds: dict[CallSite, float] = defaultdict(float)
    for interval in intervals:
        if own := next((f for f in interval.stack if f.is_user and training[f] < few), None):
            seconds[CallSite(own.file, own.line)] += interval.seconds
    return max(seconds, key=seconds.__getitem__, default=None) or busiest_line(intervals)


def _slow_start_up(budget: Budget, grouper: CodeGrouper) -> Iterator[Cost]:
    """The user's own preparation. Imports, building the model and the first step are expected."""
    began = budget.facts.work_began
    before = [
        interval
        for interval in budget.intervals
        if interval.start_up and (began is None or interval.start < began)
        if interval.activity not in ("import", "compilation") and interval.site
    ]
    for group in grouper.groups(before)[:2]:
        seconds = group.seconds
        if seconds < 2 * _ONCE_SECONDS or seconds / (seconds + budget.steady_seconds) < _ONCE_SHARE:
            continue
        site = busiest_line(group.intervals)
        loads_a_model = advice.loads_a_model(group.intervals)
        # If the script was stopped, training would have gone on and outweighed it.
        is_fault = budget.facts.ending != "stopped" and not loads_a_model
        yield Cost(
            "slow-start-up",
            f"Before training: {advice.in_a_sentence(group.cause.title)}",
            _evidence(budget, group, per_step=False),
            "It happens once a run. Save its result to a file, and load that in later runs.",
            site,
            claim(group.intervals),
            "fault" if is_fault else "aside",
            during_start_up=True,
        )


def _evidence(budget: Budget, group: Group, *, per_step: bool = True) -> str:
    intervals, whole = group.intervals, seconds_of(group.intervals)
    each = budget.per_step(intervals) if per_step and occurrences(intervals) > 1 else None
    sentences = [f"It takes {duration(each)} a step on average." if each else "It happens once."]
    if calls := _main_calls(intervals):
        sentences.append(f"Most of it is in {calls}.")
    lines = seconds_by_line(intervals)
    others = [f"{place(site)} ({duration(took)})" for site, took in lines[1:4] if took > whole / 10]
    if others:
        sentences.append(f"This line takes {duration(lines[0][1])}; also {', '.join(others)}.")
    if caller := _caller(intervals):
        sentences.append(f"It is called from {place(caller)}.")
    if seconds_of(i for i in intervals if i.in_worker) > whole / 2:
        sentences.append("It runs in a worker, while the training loop waits.")
    return " ".join(sentences)


def _main_calls(intervals: Sequence[Interval]) -> str:
    seconds: dict[str, float] = defaultdict(float)
    for interval in intervals:
        callee = interval.reading.callee
        if callee is None or callee.function in (GARBAGE_COLLECTION, "operator", "call"):
            continue
        if callee.module in (PYTHON_CODE, TENSOR_CODE):
            name = callee.function if " " in callee.function else f".{callee.function}()"
        elif callee.module == "builtins":
            name = f"{callee.function}()"
        else:
            name = f"{callee.package}.{callee.function}"
        seconds[name] += interval.seconds
    whole = seconds_of(intervals)
    names = sorted((n for n in seconds if seconds[n] > whole / 6), key=lambda n: -seconds[n])[:3]
    return " and ".join(names) if sum(seconds[name] for name in names) > whole / 2 else ""


def _caller(intervals: Sequence[Interval]) -> CallSite | None:
    """The user's line that directly calls the function which holds the busiest line."""
    site = busiest_line(intervals)
    for interval in intervals:
        if interval.line != site or interval.site is None:
            continue
        frames = list(interval.stack[: interval.stack.index(interval.site) + 1])
        while len(frames) > 1 and frames[-1].name.startswith("<"):
            frames.pop()
        if len(frames) > 1 and frames[-2].is_user:
            return CallSite(frames[-2].file, frames[-2].line)
        return None
    return None
