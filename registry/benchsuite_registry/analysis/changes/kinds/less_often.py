"""Checkpoints, evaluations and logs in nearly every step. The user decides, so it is advice."""

import ast
import re
from collections.abc import Iterator

from benchsuite_registry.analysis.changes import rewrites as r
from benchsuite_registry.analysis.changes import syntax as s
from benchsuite_registry.analysis.changes.project import ProjectCode
from benchsuite_registry.analysis.changes.proposal import Proposal, Rewrite
from benchsuite_registry.analysis.changes.situation import Situation

_FACTOR, _EVERY, _LEAST_SHARE = 10, 50, 0.1
_SETTINGS = {
    "checkpoints": ("save_steps", "every_n_train_steps", "save_freq"),
    "evaluation": (
        "eval_steps",
        "val_check_interval",
        "validation_freq",
        "check_val_every_n_epoch",
    ),
    "logging": ("logging_steps", "log_every_n_steps", "histogram_freq", "update_freq"),
}
_TITLES = {
    "checkpoints": "Save checkpoints less often",
    "evaluation": "Evaluate less often",
    "logging": "Log less often",
}


def propose(situation: Situation) -> Iterator[Proposal]:
    code = situation.code
    for phase, names in _SETTINGS.items():
        share = situation.steady_share(lambda each, phase=phase: each.phase == phase)  # type: ignore[misc]
        given = [v for call in code.all_calls for n in names if (v := code.option(call, n))]
        for value in given[:1] if share >= _LEAST_SHARE else ():
            yield from _advice(situation, phase, value, share, _multiplied(code, value))
    done: list[ast.AST] = []
    for statement in situation.hot_statements:
        samples = [each for each in situation.during(statement) if not each.start_up]
        trains = any(each.arithmetic and not each.evaluating for each in samples)
        phases = [each.phase for each in samples if each.phase in _SETTINGS]
        share = situation.share_of(samples)
        if trains or not phases or share < _LEAST_SHARE or s.is_inside(statement, *done):
            continue
        if len(phases) < len(samples) / 2 and not _writes(code, statement):
            continue
        done += code.reached(statement)
        phase = max(phases, key=phases.count)
        yield from _advice(situation, phase, statement, share, _rarer(situation, statement))


def _writes(code: ProjectCode, statement: ast.stmt) -> bool:
    calls = s.find(ast.Call, *code.reached(statement))
    return any(re.match(r"print|log|write|add_(scalar|histogram)", s.last_name(c)) for c in calls)


def _advice(
    situation: Situation, phase: str, where: ast.AST, share: float, rewrites: list[Rewrite]
) -> Iterator[Proposal]:
    yield situation.proposal(
        f"less-{phase}",
        _TITLES[phase],
        f"{_TITLES[phase]}: it takes {share:.0%} of the time after start-up.",
        where,
        0.9 * share,
        rewrites,
        kind="advice",
    )


def _multiplied(code: ProjectCode, period: ast.expr) -> list[Rewrite]:
    origins = code.origins(period)
    if len(origins) == 1 and type(number := getattr(origins[0], "value", None)) is int and number:
        return [r.replace(origins[0], str(_EVERY if number == 1 else number * _FACTOR))]
    return []


def _rarer(situation: Situation, statement: ast.stmt) -> list[Rewrite]:
    code, block = situation.code, s.block_of(statement)
    # Its own test, one around it, or one before it that leaves the function.
    tests = [statement, *s.within_scope(statement)]
    tests += [e for e in block[: block.index(statement)] if s.find(ast.Return, e)]
    for test in (each.test for each in tests if isinstance(each, ast.If)):
        for remainder in s.find(ast.BinOp, test):
            if isinstance(remainder.op, ast.Mod):
                return _multiplied(code, remainder.right)
    counter = _counter(statement)
    uses = (use for name in s.names_bound(statement) for use in code.uses(name))
    if not counter or not all(s.is_inside(use, statement) for use in uses):
        return []
    return [r.wrap(statement, statement, f"if {counter} % {_EVERY} == 0:")]


def _counter(statement: ast.stmt) -> str | None:
    for loop in s.loops_around(statement)[:1]:
        if isinstance(loop, ast.For) and s.last_name(loop.iter) in ("range", "enumerate"):
            return s.text(getattr(loop.target, "elts", [loop.target])[0])
    function = s.function_of(statement)
    if getattr(function, "name", "") == "training_step":
        return "self.global_step"
    names = [each.arg for each in s.parameters(function)] if function else []
    if "trainer" in names:
        return "trainer.global_step"
    return next((name for name in ("batch_idx", "step") if name in names), None)
