"""A call, or a few statements, that give the same value in every step."""

import ast
from collections.abc import Iterator

from benchsuite_registry.analysis.changes import preparing
from benchsuite_registry.analysis.changes import rewrites as r
from benchsuite_registry.analysis.changes import syntax as s
from benchsuite_registry.analysis.changes.invariants import (
    Invariant,
    expression_share,
    gathered,
    lines_of,
    may_move,
    outputs_of,
)
from benchsuite_registry.analysis.changes.keys import is_size, is_small_value
from benchsuite_registry.analysis.changes.proposal import Proposal, Rewrite
from benchsuite_registry.analysis.changes.situation import Situation


def propose(situation: Situation) -> Iterator[Proposal]:
    done: list[ast.AST] = []
    proposals: list[tuple[Proposal, list[ast.AST]]] = []
    for statement in situation.hot_statements:
        waiting: list[ast.AST] = [statement]
        while waiting and not s.is_inside(statement, *done):
            node = waiting.pop(0)
            found = _for(situation, node) if may_move(situation, node) else None
            if found:
                done += found[1]
                proposals.append(found)
            elif not isinstance(node, (ast.Lambda, ast.JoinedStr)):
                waiting += [each for each in s.children(node) if not isinstance(each, ast.stmt)]
    for proposal, nodes in proposals:
        larger = (other for _, other in proposals if len(other) > len(nodes))
        if not any(all(s.is_inside(each, *other) for each in nodes) for other in larger):
            yield proposal


def _for(situation: Situation, node: ast.AST) -> tuple[Proposal, list[ast.AST]] | None:
    before_loop = _before_a_loop(situation, node)
    loops = s.repeaters(node)
    # A function that is called in every step gains little if its own loop is short.
    is_enough = before_loop and (
        not s.function_of(node) or not situation.runs_after_start_up(loops[-1])
    )
    is_enough = is_enough or (before_loop and _trains(situation, loops))
    chosen = before_loop if is_enough else _in_a_cache(situation, node) or before_loop
    if not chosen:
        return None
    found, rewrites = chosen
    value = found.expression or (node.value if isinstance(node, ast.Assign) else None)
    shown = s.brief(value) if value else outputs_of(situation, found)[0].id
    slow: list[ast.AST] = found.nodes if found.statements else [node]
    fraction = (
        1.0 if found.statements else expression_share(situation, node) / situation.share(node)
    )
    how = "before the loop" if chosen is before_loop else "and keep the result"
    proposal = situation.for_slow_code(
        "compute-once",
        f"Compute {shown} once",
        f"{shown} gives the same value every time. Compute it once, {how}.",
        slow,
        # A dictionary by id is the clumsiest edit, so another for the same time goes first.
        (0.8 if found.objects else 0.95) * fraction,
        rewrites,
    )
    return proposal, found.nodes


def _trains(situation: Situation, loops: list[ast.AST]) -> bool:
    return any(each.arithmetic for each in situation.during(loops[-1], calling=r".*:backward$"))


def _new_name(situation: Situation, expression: ast.expr) -> str:
    word = preparing.name_for(expression)
    return situation.code.free_name(f"fixed_{word}")


def _before_a_loop(situation: Situation, node: ast.AST) -> tuple[Invariant, list[Rewrite]] | None:
    code, effects = situation.code, situation.effects
    for loop in reversed(s.repeaters(node)):
        found = gathered(situation, node, loop, lambda _: False)
        if not found or any(preparing.is_guarded(situation, e, loop) for e in found.nodes):
            continue
        if any(isinstance(each, s.COMPREHENSIONS) for each in s.repeaters(loop)):
            continue
        if not effects.inputs_are_fixed(found.nodes, effects.runs_within(loop)):
            continue
        outputs = outputs_of(situation, found)
        shared = {use.id for use in outputs}
        others = [
            (name.id, binding)
            for name in s.names_bound(*found.nodes)
            for binding in code.bindings(name)
            if not s.is_inside(binding, *found.nodes)
        ]
        if any(name in shared and s.is_inside(b, loop) for name, b in others):
            continue
        if any(not s.is_inside(b, *found.nodes) for use in outputs for b in code.reaching(use)):
            continue
        # Moved up, a helper variable would overwrite one that the loop still reads.
        bound = {name for name, _ in others}
        read = (name for name in s.names_read(loop) if name.id in bound)
        if any(not s.is_inside(b, loop) for name in read for b in code.reaching(name)):
            continue
        lines, rewrites = lines_of(found, {}), r.remove(*found.statements)
        if found.expression:
            name = _new_name(situation, found.expression)
            lines.append(f"{name} = {r.moved(found.expression)}")
            rewrites.append(r.replace(found.expression, name + found.copy))
        if all(each in found.statements for each in getattr(loop, "body", [None])):
            continue
        return found, [*rewrites, r.before(s.statement_of(loop), "\n".join(lines))]
    return None


def _in_a_cache(situation: Situation, node: ast.AST) -> tuple[Invariant, list[Rewrite]] | None:
    """In a function of its own, which keeps its results."""
    code, effects = situation.code, situation.effects
    region = s.function_of(node) or next(reversed(s.loops_around(node)), None)
    if not isinstance(region, (ast.FunctionDef, *s.LOOPS)) or not situation.has_steps(node):
        return None

    def is_key(part: ast.expr) -> bool:
        setters = (
            b for name in s.names_read(part) if name.id != "self" for b in code.reaching(name)
        )
        is_local = any(s.is_inside(b, region) or s.function_of(b) for b in setters)
        is_local |= s.self_attribute(part) in ("device", "dtype")
        is_simple = is_size(part) or (isinstance(part, ast.Name) and not s.is_stored(part))
        is_simple |= isinstance(part, ast.Attribute) and not s.method_call(part.value, part.attr)
        is_one_line = part.lineno == part.end_lineno and not s.enclosing(ast.JoinedStr, part)
        return (
            is_local
            and is_simple
            and (is_one_line or isinstance(part, ast.Name))
            and is_small_value(situation, part)
        )

    found = gathered(situation, node, region, is_key)
    if not found or not all(preparing.is_one_object(situation, each) for each in found.objects):
        return None
    varying = [*found.keys, *found.objects]
    if not effects.inputs_are_fixed(found.nodes, situation.runs_after_start_up, varying):
        return None
    outer = (n for n in s.names_read(*found.nodes) if not s.is_inside(n, *varying))
    homes = (code.home_of(name) for name in outer if name.id != "self")
    if any(isinstance(home, s.FUNCTIONS) and home is not region for home in homes):
        return None
    outputs = outputs_of(situation, found)
    if not found.expression and any(s.order(u) < s.order(found.statements[-1]) for u in outputs):
        return None
    return found, _cached(situation, found, list(dict.fromkeys(use.id for use in outputs)))


def _cached(situation: Situation, found: Invariant, outputs: list[str]) -> list[Rewrite]:
    code, expression, last = situation.code, found.expression, found.nodes[-1]
    # One in an outer block stays too, since other code there may need it.
    beside = [e for e in found.statements if s.parent(e) is s.parent(s.statement_of(last))]
    rewrites = [] if expression and outputs else r.remove(*(e for e in beside if e is not last))
    word = preparing.name_for(expression) if expression else outputs[0].strip("_")
    target, here = ", ".join(outputs), s.statement_of(last)
    read = (name for name in s.names_read(*found.nodes) if not s.is_inside(name, *found.keys))
    uses_self = any(name.id == "self" for name in read)
    if found.objects:
        objects = [each.id for each in found.objects] + ["self"] * uses_self
        keys, steps = [s.text(each) for each in found.keys], lines_of(found, {})
        name = _new_name(situation, expression) if expression else target
        value = r.moved(expression) if expression else target
        rewrites += preparing.remembered(situation, here, name, objects, keys, steps, value)
        return [
            *rewrites,
            r.replace(expression, name + found.copy) if expression else r.instead(here, ""),
        ]
    taken = {name.id for name in s.find(ast.Name, *found.nodes)}
    names: dict[str, str] = {}
    for key in (each for each in found.keys if s.text(each) not in names):
        wish = "size" if isinstance(key, (ast.Call, ast.Subscript)) else s.last_name(key)
        options = (wish, *(f"{wish}_{number}" for number in range(2, 99)))
        name = wish if isinstance(key, ast.Name) else next(n for n in options if n not in taken)
        names[s.text(key)] = name
        taken.add(name)
    inside: dict[ast.AST, str] = {
        key: names[s.text(key)] for key in found.keys if not isinstance(key, ast.Name)
    }
    result = s.substituted(expression, inside) if expression else target
    body = [
        *lines_of(found, inside),
        f"return ({result})" if "\n" in result else f"return {result}",
    ]
    if isinstance(last, ast.Assign) and s.text(last.targets[0]) == target:
        body[-2:] = [
            s.with_comments(last, "return" + s.substituted(last, inside).partition("=")[2])
        ]
    functools, imports = r.imported(code, last, "functools")
    name, call = code.free_name(f"cached_{word}"), f"({', '.join(names)})"
    decorator, anchor, gap = f"@{functools}.lru_cache(maxsize=64)", s.top_level(last), "\n\n\n"
    own = list(names.values())
    if uses_self:
        method = next((f for f in s.ancestors(last) if s.class_of(f)), None)
        if not isinstance(method, ast.stmt):
            return []
        anchor, gap, own = method, "\n\n", ["self", *own]
        if not names:
            decorator, call = f"@{functools}.cached_property", ""
    call = f"{'self.' * uses_self}{name}{call}{found.copy}"
    helper = r.block(f"{decorator}\ndef {name}({', '.join(own)}):", *body)
    use = [r.replace(expression, call)] if expression else r.for_moved([here], f"{target} = {call}")
    return [*imports, *rewrites, r.before(anchor, helper + gap), *use]
