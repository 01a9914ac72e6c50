"""A loader's workers that are started again in every epoch."""

import ast
from collections.abc import Iterator

from benchsuite_registry.analysis.changes import preparing
from benchsuite_registry.analysis.changes import rewrites as r
from benchsuite_registry.analysis.changes import syntax as s
from benchsuite_registry.analysis.changes.loaders import (
    SeenLoader,
    keeps_no_state,
    seen_loaders,
)
from benchsuite_registry.analysis.changes.proposal import Proposal, Rewrite
from benchsuite_registry.analysis.changes.situation import Situation


def propose(situation: Situation) -> Iterator[Proposal]:
    steps = situation.evidence.trace.steps
    first_steps = {number for number, step in enumerate(steps) if step.starts_epoch} | {len(steps)}
    waiting = situation.steady_share(lambda e: e.activity == "data" and e.step in first_steps)
    restarted = [
        loader
        for loader in seen_loaders(situation)
        if loader.info.workers and loader.info.starts > 1 and keeps_no_state(loader)
    ]
    rewrites: list[Rewrite] = []
    for loader in restarted:
        workers = loader.option("num_workers")
        # PyTorch refuses persistent_workers without workers.
        may_be_none = workers and not isinstance(workers, ast.Constant)
        value = f"{s.text(workers)} > 0" if workers and may_be_none else "True"
        is_unset = not loader.option("persistent_workers")
        if workers and is_unset and not s.is_inside(workers, loader.call):
            rewrites.append(_in_options(workers, value))
        else:
            rewrites.append(loader.set("persistent_workers", value))
        rewrites += _made_once(situation, loader, rewrites)
    if restarted:
        yield situation.proposal(
            "persistent-workers",
            "Keep the loader's workers between epochs",
            f"The workers were started {restarted[0].info.starts} times. Keep them with "
            "persistent_workers=True, in a loader that is made once.",
            restarted[0].call,
            0.9 * waiting,
            rewrites,
            differs="random",
        )


def _in_options(workers: ast.expr, value: str) -> Rewrite:
    """Adds the option beside `num_workers`, in the dictionary that is unpacked into the loader."""
    entry = s.parent(workers)
    options = (s.parent(entry) if isinstance(entry, ast.keyword) else entry) or workers
    if isinstance(options, ast.Call):
        return r.add_argument(options, f"persistent_workers={value}")
    entries = s.text(options).removesuffix("}").rstrip().removesuffix(",")
    return r.replace(options, f'{entries}, "persistent_workers": {value}}}')


def _made_once(situation: Situation, loader: SeenLoader, rewrites: list[Rewrite]) -> list[Rewrite]:
    """A loader that each epoch makes anew moves before the loop, and takes its rewrite along."""
    call, effects = loader.call, situation.effects
    given = [*call.args, *(keyword.value for keyword in call.keywords)]
    loop = preparing.outermost_fixed_loop(situation, given, call)
    if not isinstance(loop, s.LOOPS) or rewrites[-1].span != s.span(call):
        return []
    if not effects.is_repeatable(*given):
        return []
    made = f"{s.text(call)[:-1].rstrip().removesuffix(',')}, {rewrites.pop().text})"
    target = s.assigned_to(call)
    if isinstance(target, ast.Name) and len(situation.code.bindings(target)) == 1:
        return [r.before(loop, f"{target.id} = {made}"), *r.remove(s.statement_of(call))]
    name = situation.code.free_name("loader")
    return [r.before(loop, f"{name} = {made}"), r.replace(call, name)]
