"""A tensor, array or DataFrame that grows by being joined to its new part in every step."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass

from benchsuite_registry.analysis.changes import preparing
from benchsuite_registry.analysis.changes import rewrites as r
from benchsuite_registry.analysis.changes import syntax as s
from benchsuite_registry.analysis.changes.proposal import Proposal, Rewrite
from benchsuite_registry.analysis.changes.situation import Situation

_JOINS = r"(torch|numpy|tensorflow|pandas)\.(cat|concat(enate)?|[vh]stack|append)"
_GROWING = '''class {name}:
    """Appends into spare room, so that the earlier rows are not copied each time."""

    store = filled = None

    def append(self, array, rows):
        size, total = len(array), len(array) + len(rows)
        fits = array is self.filled and total <= len(self.store)
        if fits and {lib}.result_type(array, rows) == array.dtype:
            self.store[size:total] = rows
        else:
            joined = {lib}.{join}([array, rows])
            self.store = {lib}.{join}([joined, joined])
        self.filled = self.store[:total]
        return self.filled


'''


@dataclass
class _Growth:
    """`statement` sets `target` to `call`. With `starts_empty`, it also handles the first part."""

    statement: ast.stmt
    target: ast.expr
    call: ast.Call
    part: ast.expr
    starts_empty: bool


def propose(situation: Situation) -> Iterator[Proposal]:
    code = situation.code
    growths = list(filter(None, map(_growth, code.calls(_JOINS))))
    for scope in dict.fromkeys(s.scope_of(each.call) for each in growths):
        slow: list[ast.Call] = []
        rewrites: list[Rewrite] = []
        for each in (g for g in growths if s.scope_of(g.call) is scope):
            edit = situation.during(each.call) and (
                _collected(situation, each) or _with_spare_room(situation, each)
            )
            slow += [each.call] if edit else []
            rewrites += edit or []
        if situation.is_hot(*slow):
            # It copies more in every step, so a longer run gains more than was recorded.
            yield situation.for_slow_code(
                "concatenation",
                "Join the parts once, not in every step",
                f"{s.brief(slow[0])} copies all that was collected so far. Append the parts to a "
                "list, and join them when they are needed.",
                slow,
                0.95,
                rewrites,
            )


def _growth(call: ast.Call) -> _Growth | None:
    pair = call.args[:2] if s.last_name(call) == "append" else call.args[:1]
    pair = getattr(pair[0], "elts", []) if len(pair) == 1 else pair
    statement, above = s.statement_of(call), s.parent(call)
    target = s.assigned_to(above if isinstance(above, ast.IfExp) else call)
    if len(pair) != 2 or not target or not s.same(pair[0], target):
        return None
    part = pair[1]
    if isinstance(part, ast.Starred) or any(s.same(e, target) for e in s.find(ast.expr, part)):
        return None
    choice = above if isinstance(above, ast.IfExp) else s.parent(statement)
    if isinstance(choice, (ast.If, ast.IfExp)) and _is_none_test(choice.test, target):
        branches = [choice.body, choice.orelse]
        values = [
            getattr(each[0], "value", None) if len(each) == 1 else None
            for each in branches
            if isinstance(each, list)
        ] or branches
        if any(isinstance(each, ast.expr) and s.same(each, part) for each in values):
            return _Growth(s.statement_of(choice), target, call, part, True)
    return None if isinstance(above, ast.IfExp) else _Growth(statement, target, call, part, False)


def _is_none_test(test: ast.expr, target: ast.expr) -> bool:
    return ast.unparse(test) in (f"{ast.unparse(target)} is{n} None" for n in ("", " not"))


def _joined(growth: _Growth, parts: str) -> str:
    call, library = growth.call, s.text(s.receiver(growth.call) or growth.call.func)
    is_append = s.last_name(call) == "append"
    rest = [*map(s.text, call.args[2 if is_append else 1 :]), *map(s.text, call.keywords)]
    if is_append and not rest:
        return f"{library}.concatenate([{library}.ravel(part) for part in {parts}])"
    function = f"{library}.concatenate" if is_append else s.text(call.func)
    return f"{function}({', '.join([parts, *rest])})"


def _collected(situation: Situation, growth: _Growth) -> list[Rewrite]:
    """In a list, for as long as a loop does not need the whole."""
    code, target, statement = situation.code, growth.target, growth.statement
    # Joining copied the part. A list would see later changes to it.
    is_changed = any(map(situation.runs_after_start_up, _later_changes(situation, growth)))
    if is_changed or isinstance(target, ast.Subscript):
        return []
    if isinstance(target, ast.Name):
        others: list[ast.AST] = [*code.uses(target), *code.bindings(target)]
    else:
        others = [e for e in code.nodes if getattr(e, "attr", None) == s.last_name(target)]
    others = [each for each in others if not s.is_inside(each, statement)]
    for loop in reversed(s.loops_around(statement)):
        runs = situation.effects.runs_within(loop)
        inside = [each for each in others if runs(each)]
        leaves = [each for each in s.find(ast.Return, loop) if not isinstance(target, ast.Name)]
        if leaves or s.has(ast.Yield, loop) or not all(_is_rare_read(e, loop) for e in inside):
            continue
        name, whole = code.free_name(f"{s.last_name(target).strip('_')}_parts"), s.text(target)
        start, join = f"[{whole}]", f"{whole} = {_joined(growth, name)}"
        if growth.starts_empty:
            start, join = f"[] if {whole} is None else {start}", r.block(f"if {name}:", join)
        return [
            r.before(loop, f"{name} = {start}"),
            r.instead(statement, f"{name}.append({r.kept(growth.part)})"),
            *(r.before(s.statement_of(each), join) for each in inside),
            r.after(loop, join),
        ]
    return []


def _later_changes(situation: Situation, growth: _Growth) -> list[ast.AST]:
    """In place, to a part that was not made in this turn of the loop."""
    loops, effects = s.loops_around(growth.statement), situation.effects
    is_old = any(not s.is_inside(root, *loops[:1]) for root in effects.roots(growth.part))
    changes = effects.mutations_of(growth.part)
    changes = [each for each in changes if is_old or s.order(each) > s.order(growth.statement)]
    viewed = (e for e in effects.roots(growth.part) if isinstance(e, (ast.Attribute, ast.Call)))
    is_weights = any(
        s.last_name(each) in ("weight", "bias", "grad", "parameters") for each in viewed
    )
    return [*changes, *[growth.statement] * is_weights]


def _is_rare_read(node: ast.AST, loop: ast.AST) -> bool:
    if s.is_stored(node) or s.scope_of(node) is not s.scope_of(loop):
        return False
    statement = s.statement_of(node)
    if s.is_stored(s.parent(node) or node) or hasattr(statement, "body"):
        return False
    return any(isinstance(e, ast.If) and s.is_inside(e, loop) for e in s.ancestors(statement))


def _with_spare_room(situation: Situation, growth: _Growth) -> list[Rewrite]:
    """For a buffer that is read as it grows."""
    code, call = situation.code, growth.call
    package, _, function = code.name(call).partition(".")
    is_append = function == "append"
    axis = s.argument(call, "dim") or s.argument(call, "axis", 2 if is_append else 1)
    if package not in ("numpy", "torch") or function == "hstack":
        return []
    if (axis and code.constants(axis) != [0]) or not s.receiver(call):
        return []
    # A buffer that is cut to a size in every step would be copied twice.
    setters = code.stores(growth.target) if isinstance(growth.target, ast.Attribute) else []
    setters += code.bindings(growth.target) if isinstance(growth.target, ast.Name) else []  # type: ignore[arg-type]
    if any(
        s.in_block(s.block_of(growth.statement), e) not in (None, growth.statement) for e in setters
    ):
        return []
    library, rows = s.text(s.receiver(call) or call), r.kept(growth.part)
    if function == "vstack":
        rows = f"{library}.atleast_2d({rows})"
    elif package == "numpy":
        rows = f"{library}.{'ravel' if is_append and not axis else 'asarray'}({rows})"
    kind = code.free_name("GrowingArray" if package == "numpy" else "GrowingTensor")
    helper = _GROWING.format(
        name=kind, lib=library, join="cat" if package == "torch" else "concatenate"
    )
    name = code.free_name(f"{preparing.name_for(growth.target)}_room")
    home = s.top_level(call)
    return [
        r.before(home, helper),
        r.before(home, f"{name} = {kind}()\n\n\n"),
        r.replace(call, f"{name}.append({s.text(growth.target)}, {rows})"),
    ]
