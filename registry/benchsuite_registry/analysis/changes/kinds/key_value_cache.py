"""A decoding loop that gives a Hugging Face model the whole sequence for each new token."""

import ast
import re
from collections.abc import Iterator

from benchsuite_registry.analysis.changes import rewrites as r
from benchsuite_registry.analysis.changes import syntax as s
from benchsuite_registry.analysis.changes.models import (
    model_calls,
)
from benchsuite_registry.analysis.changes.project import ProjectCode
from benchsuite_registry.analysis.changes.proposal import Proposal, Rewrite
from benchsuite_registry.analysis.changes.situation import Situation

_PER_TOKEN = ("position_ids", "token_type_ids")
_NEEDS_ALL_TOKENS = ("labels", "inputs_embeds", "past_key_values", "decoder_input_ids")


def propose(situation: Situation) -> Iterator[Proposal]:
    code = situation.code
    for call in model_calls(situation):
        tokens = s.argument(call, "input_ids", 0)
        if not tokens or not situation.is_hot(call, calling=r"transformers\.models"):
            continue
        if any(s.argument(call, name) for name in _NEEDS_ALL_TOKENS):
            continue
        if not _only_last_is_used(code, call):
            continue
        loop = next(iter(s.loops_around(call)), None)
        edit = (
            _in_loop(situation, call, tokens, loop) if loop else _in_helper(situation, call, tokens)
        )
        if edit:
            yield situation.for_slow_code(
                "key-value-cache",
                "Keep the keys and values between tokens",
                f"Each call runs the model over all of {s.brief(tokens)}. Pass past_key_values "
                "from the last call, and only the new token.",
                [call],
                0.6,
                edit,
                differs="rounding",
            )


def _in_loop(
    situation: Situation, call: ast.Call, tokens: ast.expr, loop: ast.stmt
) -> list[Rewrite]:
    if not _only_grows(situation, tokens, loop):
        return []
    past = situation.code.free_name("past")
    return [r.before(loop, f"{past} = None"), *_with_cache(situation, call, tokens, past)]


def _in_helper(situation: Situation, call: ast.Call, tokens: ast.expr) -> list[Rewrite]:
    """The loop calls a function of the project for each token, which gets the cache from it."""
    code, function = situation.code, s.function_of(call)
    callers = code.callers(function) if isinstance(function, ast.FunctionDef) else []
    if not (function and len(callers) == 1 and isinstance(tokens, ast.Name)):
        return []
    loop, given = next(iter(s.loops_around(callers[0])), None), function.args
    passed = code.passed_as(callers[0], function, tokens.id)
    is_passed = all(isinstance(each, ast.arg) for each in code.reaching(tokens))
    if not (loop and passed and is_passed and _only_grows(situation, passed, loop)):
        return []
    if given.kwarg or given.vararg:
        return []
    state = code.free_name("decoding")
    return [
        r.before(loop, f'{state} = {{"past": None}}'),
        r.add_argument(callers[0], f"{state}={state}"),
        r.add_parameter(function, state),
        *_with_cache(situation, call, tokens, f'{state}["past"]'),
    ]


def _with_cache(situation: Situation, call: ast.Call, tokens: ast.expr, past: str) -> list[Rewrite]:
    code, statement, target = situation.code, s.statement_of(call), s.assigned_to(call)
    seen = code.free_name("seen")
    given = [tokens, *filter(None, (s.argument(call, name) for name in _PER_TOKEN))]
    new: dict[ast.AST, str] = {each: f"{r.moved(each)}[:, {seen}:]" for each in given}
    count = f"{seen} = 0 if {past} is None else {past}.get_seq_length()"
    if isinstance(target, ast.Name):
        flag = s.argument(call, "use_cache")
        return [
            r.before(statement, count),
            *(r.replace(each, f"{r.atom(each)}[:, {seen}:]") for each in given),
            r.add_argument(call, f"past_key_values={past}"),
            r.replace(flag, "True") if flag else r.add_argument(call, "use_cache=True"),
            r.after(statement, f"{past} = {target.id}.past_key_values"),
        ]
    output = code.free_name("output")
    arguments = [new.get(each, s.text(each)) for each in call.args]
    arguments += [
        f"{each.arg}={new[each.value]}" if each.value in new else s.text(each)
        for each in call.keywords
        if each.arg != "use_cache"
    ]
    whole = f"{s.text(call.func)}({', '.join(arguments)}, past_key_values={past}, use_cache=True)"
    lines = f"{count}\n{output} = {whole}\n{past} = {output}.past_key_values"
    return [r.before(statement, lines), r.replace(call, output)]


def _only_grows(situation: Situation, tokens: ast.expr, loop: ast.stmt) -> bool:
    """Not cut to a window, reordered or overwritten."""
    code, grows = situation.code, False
    waiting = [tokens]
    for each in waiting:
        if isinstance(each, ast.Call) and s.last_name(each) in ("to", "cuda", "unsqueeze", "long"):
            waiting.append(s.receiver(each) or each.args[0])
        elif isinstance(each, ast.Call) and code.is_named(each, r"torch\.(\w*[tT]ensor)"):
            waiting += getattr(each.args[0], "elts", each.args[:1])
        elif isinstance(each, ast.Name):
            changes = [e for e in situation.effects.mutations_of(each) if s.is_inside(e, loop)]
            if any(
                s.last_name(e) != "append" and not isinstance(e, ast.AugAssign) for e in changes
            ):
                return False
            grows |= bool(changes)
            for setter in (b for b in code.bindings(each) if s.is_inside(b, loop)):
                value = getattr(s.parent(setter), "value", None)
                if _extends(value, each) or isinstance(s.parent(setter), ast.AugAssign):
                    grows = True
                elif value and value not in waiting:
                    waiting.append(value)
                else:
                    return False
        else:
            return False
    return grows


def _extends(value: ast.AST | None, tokens: ast.Name) -> bool:
    """Whether it is `torch.cat([tokens, ...])`, perhaps moved to a device."""
    match value:
        case ast.Call(func=ast.Attribute(value=inner, attr="to" | "cuda" | "long" | "contiguous")):
            return _extends(inner, tokens)
        case ast.Call(args=[ast.List(elts=[first, *_]) | ast.Tuple(elts=[first, *_]), *_]):
            return s.last_name(value) in ("cat", "concat", "hstack") and s.same(first, tokens)
    return False


def _only_last_is_used(code: ProjectCode, node: ast.AST, are_logits: bool = False) -> bool:
    above, target = s.parent(node), s.assigned_to(node)
    if isinstance(target, ast.Name):
        uses = [use for use in code.uses(target) if target in code.reaching(use)]
        return all(_only_last_is_used(code, use, are_logits) for use in uses)
    if isinstance(above, ast.Return):
        return all(_only_last_is_used(code, c, are_logits) for c in code.callers(s.scope_of(node)))
    if isinstance(above, ast.Attribute) and not are_logits:
        return above.attr == "logits" and _only_last_is_used(code, above, True)
    if not isinstance(above, ast.Subscript):
        return False
    index = ast.unparse(above.slice).strip("()")
    if not are_logits:
        return index in ("0", "'logits'") and _only_last_is_used(code, above, True)
    is_row = index == "0" and ast.unparse(getattr(s.parent(above), "slice", above)).startswith(
        ("-1", "(-1")
    )
    return is_row or bool(re.match(r"(:|0), -1:?(,|$)|\.\.\., -1:?, :$", index))
