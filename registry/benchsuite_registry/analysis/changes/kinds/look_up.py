"""A search through a list or a DataFrame, where a dictionary or a set finds the value at once."""

import ast
from collections.abc import Iterator

from benchsuite_registry.analysis.changes import preparing
from benchsuite_registry.analysis.changes import rewrites as r
from benchsuite_registry.analysis.changes import syntax as s
from benchsuite_registry.analysis.changes.proposal import Proposal, Rewrite
from benchsuite_registry.analysis.changes.situation import WORTH_A_LOOK, Situation

_MAKES_A_LIST = ("list", "sorted", "tolist", "split", "splitlines", "readlines", "tuple", "unique")
_Search = tuple[ast.expr, list[Rewrite]]


def propose(situation: Situation) -> Iterator[Proposal]:
    for statement in situation.hot_statements:
        own = [n for n in s.find(ast.expr, statement) if s.statement_of(n) is statement]
        ways = (_position, _membership, _rows_with_key)
        found = list(filter(None, (way(situation, node) for node in own for way in ways)))
        nodes = [node for node, _ in found]
        if found and (share := situation.own_share(*nodes)) >= WORTH_A_LOOK:
            yield situation.for_slow_code(
                "look-up",
                "Look values up in a dictionary or set",
                f"{s.brief(found[0][0])} searches from the start each time. Build a dictionary or "
                "a set once, and look the value up in that.",
                nodes,
                0.8 * share / situation.share(*nodes),
                [rewrite for _, rewrites in found for rewrite in rewrites],
            )


def _is_list(situation: Situation, node: ast.expr) -> bool:
    origins = situation.code.origins(node)
    return any(
        isinstance(each, (ast.ListComp, ast.BinOp))
        or (isinstance(each, ast.List) and not 0 < len(each.elts) < 20)
        or (isinstance(each, ast.Call) and s.last_name(each) in _MAKES_A_LIST)
        for each in origins
    )


def _position(situation: Situation, node: ast.expr) -> _Search | None:
    items = s.receiver(node)
    if not (items and isinstance(node, ast.Call) and s.last_name(node) == "index"):
        return None
    # A handler would wait for a ValueError, and a dictionary raises KeyError.
    if len(node.args) != 1 or any(isinstance(each, ast.Try) for each in s.within_scope(node)):
        return None
    if any(isinstance(each, str) for each in situation.code.constants(items)):
        return None
    # Backwards, so that the first of two equal items counts.
    table = f"{{item: at for at, item in reversed(list(enumerate({r.moved(items)})))}}"
    made = preparing.prepared(situation, [items], f"{preparing.name_for(items)}_positions", table)
    return (
        (node, [*made[1], r.replace(node, f"{made[0]}[{r.kept(node.args[0])}]")]) if made else None
    )


def _membership(situation: Situation, node: ast.expr) -> _Search | None:
    match node:
        case ast.Compare(ops=[ast.In() | ast.NotIn()], comparators=[items]):
            wish = f"{preparing.name_for(items)}_set"
            made = _is_list(situation, items) and preparing.prepared(
                situation, [items], wish, f"set({r.moved(items)})"
            )
            return (node, [*made[1], r.replace(items, made[0])]) if made else None
    return None


def _rows_with_key(situation: Situation, node: ast.expr) -> _Search | None:
    """`table[table.key == value]`"""
    if not isinstance(node, ast.Subscript) or s.is_stored(node):
        return None
    test, *columns = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
    table = vars(node.value)["value"] if s.last_name(node.value) == "loc" else node.value
    match test:
        case ast.Compare(
            left=ast.Attribute(value=owner) | ast.Subscript(value=owner) as column,
            ops=[ast.Eq()],
            comparators=[value],
        ) if s.same(owner, table) and situation.is_hot(node, calling=r"pandas\."):
            pass
        case _:
            return None
    frame = r.moved(table)
    groups = f"{frame}.groupby({r.moved(column)}, observed=True).indices"
    made = preparing.prepared(situation, [table, column], "rows_by_key", groups)
    if not made:
        return None
    rows = f"{frame}.take({made[0]}.get({r.kept(value)}, []))"
    return node, [
        *made[1],
        r.replace(node, rows + "".join(f".loc[:, {s.text(c)}]" for c in columns)),
    ]
