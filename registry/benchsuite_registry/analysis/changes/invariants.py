"""Finds code that gives the same value each time, with the statements that it depends on."""

import ast
import itertools
import re
from collections.abc import Callable
from dataclasses import dataclass, field

from benchsuite_registry.analysis.changes import syntax as s
from benchsuite_registry.analysis.changes.keys import is_size
from benchsuite_registry.analysis.changes.situation import WORTH_A_LOOK, Situation

_MOVABLE = (ast.Assign, ast.AnnAssign, ast.AugAssign, ast.Expr, ast.For, ast.With, ast.If)
_COSTLY = (ast.Call, ast.BinOp, ast.ListComp, ast.DictComp, ast.SetComp, ast.Subscript)
_ITERATORS = r"builtins\.(range|enumerate|zip|map|filter|iter|open|reversed|super)|itertools\..*"
_ONLY_FILLS = r"(new_)?(zeros|ones|empty|full)|eye|arange|clone|copy|deepcopy"
_CONVERSIONS = ("to", "cuda", "float", "long", "item", "view", "reshape", "unsqueeze", "astype")


@dataclass
class Invariant:
    """`statements` lead to `expression`, or else to the variables that other code reads."""

    expression: ast.expr | None
    statements: list[ast.stmt] = field(default_factory=list)
    # What varies but is small enough to look the result up by, and objects that never vary.
    keys: list[ast.expr] = field(default_factory=list)
    objects: list[ast.Name] = field(default_factory=list)
    # What copies the expression's value, where later code changes that in place.
    copy: str = ""

    @property
    def nodes(self) -> list[ast.AST]:
        return [*self.statements, *filter(None, [self.expression])]


def may_move(situation: Situation, node: ast.AST) -> bool:
    if isinstance(node, ast.stmt):
        is_repeated = bool(s.repeaters(node) or s.function_of(node))
        return isinstance(node, _MOVABLE) and not isinstance(node, ast.Expr) and is_repeated
    above = s.parent(node)
    is_called = isinstance(above, ast.Call) and above.func is node
    is_table = isinstance(node, ast.Attribute) and node.attr == "values" and not is_called
    if not (isinstance(node, _COSTLY) or is_table) or s.is_stored(node) or is_size(node):
        return False
    if isinstance(above, (ast.Expr, ast.withitem)) or situation.code.is_named(node, _ITERATORS):
        return False
    return expression_share(situation, node) >= WORTH_A_LOOK


def expression_share(situation: Situation, node: ast.AST) -> float:
    """An expression shares its line with others. The callee's name tells them apart."""
    whole = situation.share(node)
    if isinstance(node, ast.stmt) or s.assigned_to(node) or isinstance(s.parent(node), ast.Return):
        return whole
    code, calls = situation.code, s.find(ast.Call, node)
    names = {s.last_name(call) for call in calls} - set(_CONVERSIONS)
    names |= {getattr(f, "name", "<lambda>") for call in calls for f in code.targets(call)}
    if s.find(ast.comprehension, node):
        names |= {"<listcomp>", "<dictcomp>", "<setcomp>", "<genexpr>"}
    if any(isinstance(getattr(each, "op", None), ast.MatMult) for each in s.walk(node)):
        names.add("operator")
    if isinstance(node, ast.Attribute):
        names.add(node.attr)
    if isinstance(node, ast.Subscript) and isinstance(
        node.slice, (ast.List, ast.Name, ast.Compare)
    ):
        return situation.share(node, calling=r"pandas\.")
    pattern = "|".join(map(re.escape, filter(None, names)))
    return situation.share(node, calling=rf".*:_?({pattern})$") if pattern else 0.0


def gathered(
    situation: Situation, node: ast.AST, region: ast.AST, is_key: Callable[[ast.expr], bool]
) -> Invariant | None:
    """With the statements of the region that it needs, and those that complete what it makes."""
    code, effects, here = situation.code, situation.effects, s.statement_of(node)
    found = Invariant(node if isinstance(node, ast.expr) else None)
    found.statements += [node] if isinstance(node, ast.stmt) else []
    around = [e for e in (here, *s.ancestors(here)) if isinstance(e, ast.stmt)]
    blocks = [s.block_of(e) for e in around if e is not region and s.is_inside(e, region)]
    candidates = [e for block in blocks for e in block if e is here or e not in around]
    waiting = found.nodes
    for current in waiting:
        needed: list[ast.AST] = []
        for part in s.find(ast.expr, current):
            if s.is_inside(part, *found.keys) or not s.names_read(part):
                continue
            if is_key(part) and not _is_made_by(situation, part, found.nodes):
                found.keys.append(part)
            elif isinstance(part, ast.Name) and s.is_inside(code.home_of(part) or part, *waiting):
                continue
            elif isinstance(part, ast.Name) and part.id != "self":
                setters = [b for b in code.reaching(part) if s.is_inside(b, region)]
                if setters and all(isinstance(each, ast.arg) for each in setters):
                    found.objects.append(part)
                elif setters:
                    needed += [*setters, *effects.mutations_of(part)]
        for name in s.names_bound(current):
            needed += effects.mutations_of(name)
        for each in needed:
            if s.scope_of(each) is not s.scope_of(here) or s.is_inside(each, *waiting):
                continue
            statement = s.in_block(candidates, each)
            if not s.is_inside(each, region):
                continue
            if not isinstance(statement, _MOVABLE) or (statement is here and found.expression):
                return None
            found.statements.append(statement)
            waiting.append(statement)
    found.statements.sort(key=s.order)
    found.keys = [key for key in found.keys if not _is_made_by(situation, key, found.nodes)]
    return found if _can_move(situation, found) else None


def _is_made_by(situation: Situation, part: ast.expr, nodes: list[ast.AST]) -> bool:
    setters = (b for name in s.names_read(part) for b in situation.code.reaching(name))
    return any(s.is_inside(each, *nodes) for each in setters)


def _can_move(situation: Situation, found: Invariant) -> bool:
    code, effects, nodes = situation.code, situation.effects, found.nodes
    for each in s.walk(*nodes):
        if isinstance(each, (ast.Return, ast.NamedExpr, ast.Import, ast.FunctionDef, ast.Raise)):
            return False
        is_jump = isinstance(each, (ast.Break, ast.Continue))
        if is_jump and not s.is_inside(s.loops_around(each)[0], *nodes):
            return False
    # A statement under an `if` may not complete what one outside it began.
    for first, later in itertools.combinations(found.statements, 2):
        if s.parent(first) is not s.parent(later):
            names = s.names_bound(first)
            touched = [e for n in names for e in (*code.bindings(n), *effects.mutations_of(n))]
            if any(s.is_inside(e, later) for e in touched) or not s.in_block(
                s.block_of(first), later
            ):
                return False
    bound = {name.id for name in s.names_bound(*nodes)}
    for name in s.names_read(*nodes):
        if name.id in bound and not all(s.is_inside(b, *nodes) for b in code.reaching(name)):
            return False
    if any(code.home_of(name) is not s.scope_of(name) for name in s.names_bound(*nodes)):
        return False
    results = [found.expression] if found.expression else outputs_of(situation, found)
    if found.expression and effects.is_changed_later(found.expression, nodes):
        if not (copy := copier(situation, found.expression)):
            return False
        found.copy = copy
    return (
        bool(results)
        and not any(map(s.has_long_string, nodes))
        and effects.is_repeatable(*nodes)
        and (bool(found.copy) or not any(effects.is_changed_later(e, nodes) for e in results))
        and not any(
            isinstance(origin, ast.GeneratorExp)
            or code.is_named(origin, _ITERATORS)
            or s.last_name(origin) in ("open", "File")
            for each in results
            for origin in code.origins(each)
        )
    )


def copier(situation: Situation, value: ast.expr) -> str | None:
    """The call that copies an array, a table or an image. None if that would save nothing."""
    code, packages = situation.code, set()
    for origin in code.origins(value):
        if situation.effects.is_generator(origin):
            return None
        if re.match(_ONLY_FILLS, s.last_name(origin)) or not s.find(ast.Call, origin):
            return None
        while isinstance(origin, ast.BinOp):
            origin = origin.left
        steps = code.history(origin)
        converted = next((e for e in steps if s.last_name(e) in ("numpy", "to_numpy")), None)
        names = (name for each in steps if (name := code.name(each)))
        packages.add("numpy" if converted else next(names, "").partition(".")[0])
    if packages == {"torch"}:
        return ".clone()"
    return ".copy()" if packages and packages <= {"numpy", "pandas", "PIL", "cv2"} else None


def outputs_of(situation: Situation, found: Invariant) -> list[ast.Name]:
    """Where other code reads the variables that the statements set."""
    code, nodes = situation.code, found.nodes
    uses = (use for name in s.names_bound(*nodes) for use in code.uses(name))
    return [
        use
        for use in dict.fromkeys(uses)
        if not s.is_inside(use, *nodes) and any(s.is_inside(b, *nodes) for b in code.reaching(use))
    ]


def lines_of(found: Invariant, names: dict[ast.AST, str]) -> list[str]:
    return [s.with_comments(each, s.substituted(each, names)) for each in found.statements]
