"""Rows or cells taken from a DataFrame one at a time.

Each selection of columns becomes an array, made once, and a row becomes its position.
"""

import ast
import re
from collections.abc import Iterator

from benchsuite_registry.analysis.changes import preparing
from benchsuite_registry.analysis.changes import rewrites as r
from benchsuite_registry.analysis.changes import syntax as s
from benchsuite_registry.analysis.changes.proposal import Proposal, Rewrite
from benchsuite_registry.analysis.changes.situation import Situation

_PANDAS = r"pandas\."
_BY_POSITION, _BY_LABEL = ("iloc", "iat"), ("loc", "at")
_MAKES_AN_ARRAY = r"(numpy|torch|tensorflow)\.(as_?\w+|array|\w*[tT]ensor|stack|constant|float32)"
_OF_A_SERIES = ("name", "index", "dtype", "shape", "size", "T", "values", "iloc", "loc", "array")
_OF_ANY_VALUE = ("astype", "item", "tolist", "split", "lower", "strip", "reshape", "copy")


class _NotUnderstood(Exception):
    """The row is used as a Series."""


def propose(situation: Situation) -> Iterator[Proposal]:
    for scope in (*situation.code.modules.values(), *situation.code.functions):
        own = [node for node in s.find(ast.expr, scope) if s.scope_of(node) is scope]
        edit, slow = _TableEdit(situation), []
        for node in own:
            is_access = isinstance(node, ast.Subscript) or s.last_name(node) == "iterrows"
            is_repeated = s.repeaters(node) or isinstance(scope, ast.FunctionDef)
            if not (is_access and (is_repeated or isinstance(node, ast.Call))) or s.is_stored(node):
                continue
            if s.is_inside(node, *edit.replaced) or not _may_be_a_table(situation, node):
                continue
            slow += edit.add(node)
        if not situation.is_hot(*slow, calling=_PANDAS):
            continue
        yield situation.for_slow_code(
            "dataframe-rows",
            "Index arrays, not the DataFrame",
            f"{s.brief(slow[0])} builds pandas objects for each row. Convert the columns to "
            "arrays once, with to_numpy(), and index those.",
            slow,
            0.95 * situation.share(*slow, calling=_PANDAS) / situation.share(*slow),
            edit.rewrites,
        )


def _may_be_a_table(situation: Situation, node: ast.expr) -> bool:
    owner = getattr(node, "value", None)
    if isinstance(node, ast.Call) or s.last_name(owner) in (*_BY_POSITION, *_BY_LABEL):
        return True
    # `table["column"][label]`
    table = owner.value if isinstance(owner, (ast.Subscript, ast.Attribute)) else None
    is_column = isinstance(owner, ast.Attribute) and owner.attr not in _OF_A_SERIES
    is_column |= isinstance(getattr(owner, "slice", None), ast.Constant)
    is_label = isinstance(getattr(node, "slice", None), ast.Name)
    return bool(
        table and is_column and is_label and situation.code.comes_from(table, r"pandas\..*")
    )


class _TableEdit:
    def __init__(self, situation: Situation) -> None:
        self._situation, self._code = situation, situation.code
        self.rewrites: list[Rewrite] = []
        self.replaced: list[ast.AST] = []
        self._arrays: dict[str, str] = {}

    def add(self, node: ast.expr) -> list[ast.AST]:
        """Returns the expressions that it rewrote. It rewrites all uses of a row, or none."""
        for way in (self._as_arrays, self._as_dictionaries):
            rewrites, replaced, arrays = list(self.rewrites), len(self.replaced), dict(self._arrays)
            try:
                way(node)
                return self.replaced[replaced:]
            except _NotUnderstood:
                self.rewrites, self._arrays = rewrites, arrays
                del self.replaced[replaced:]
        return []

    def _replace(self, node: ast.AST, text: str) -> None:
        self.rewrites.append(r.replace(node, text))
        self.replaced.append(node)

    def _as_arrays(self, node: ast.expr) -> None:
        if isinstance(node, ast.Call):
            return self._loop(node)
        assert isinstance(node, ast.Subscript)
        way, row = s.last_name(node.value), node.slice
        table = vars(node.value)["value"] if way in (*_BY_POSITION, *_BY_LABEL) else node.value
        row, *columns = row.elts if isinstance(row, ast.Tuple) else [row]
        if isinstance(row, (ast.Constant, ast.Compare, ast.UnaryOp)) or not s.names_read(row):
            raise _NotUnderstood
        position = s.text(row)
        if way not in _BY_POSITION:
            if isinstance(row, ast.Slice):
                raise _NotUnderstood
            many = any(_is_many(each) for each in self._code.origins(row))
            is_column = isinstance(table, ast.Subscript) and self._code.constants(table.slice)
            whole = vars(table)["value"] if is_column else table
            index = self._array([whole], "index", f"{r.moved(whole)}.index")
            position = f"{index}.{'get_indexer' if many else 'get_loc'}({position})"
        if columns:
            selection = f".{'iloc' if way in _BY_POSITION else 'loc'}[:, {s.text(columns[0])}]"
            if way not in _BY_POSITION and not isinstance(columns[0], ast.Slice):
                selection = f"[{s.text(columns[0])}]"
            return self._selected(node, table, selection, columns, position, way == "iloc")
        if _is_one_column(self._situation, table):
            return self._selected(node, table, "", [], position)
        return self._row(node, table, position, row)

    def _row(self, node: ast.expr, table: ast.expr, position: str, row: ast.expr) -> None:
        above, target = s.parent(node), s.assigned_to(node)
        if isinstance(target, ast.Name):
            uses = self._uses(target)
            is_steady = (
                isinstance(row, ast.Name)
                and position == row.id
                and all(
                    not s.order(node) < s.order(each) < s.order(use)
                    for each in self._code.bindings(row)
                    for use in uses
                )
            )
            is_steady = is_steady and not any(s.enclosing(ast.Lambda, use) for use in uses)
            if is_steady:
                self.rewrites += r.remove(s.statement_of(node))
                self.replaced.append(node)
            elif isinstance(row, ast.Slice):
                ends = (s.text(e) if e else "None" for e in (row.lower, row.upper, row.step))
                self._replace(node, f"slice({', '.join(ends).removesuffix(', None')})")
            else:
                self._replace(node, position)
            for use in uses:
                self._use_of_row(use, table, position if is_steady else use.id)
        elif isinstance(above, ast.ListComp) and above.elt is node:
            self._list_of_rows(above, table, position)
        else:
            self._use_of_row(node, table, position)

    def _list_of_rows(self, rows: ast.ListComp, table: ast.expr, position: str) -> None:
        target, (loop, *more) = s.assigned_to(rows), rows.generators
        if not isinstance(target, ast.Name):
            raise _NotUnderstood
        if position == s.text(loop.target) and not (more or loop.ifs):
            self._replace(rows, f"list({r.kept(loop.iter)})")
        else:
            self._replace(rows.elt, position)
        for use in self._uses(target):
            above = s.parent(use)
            if isinstance(above, (ast.For, ast.comprehension)) and isinstance(
                above.target, ast.Name
            ):
                for each in self._uses(above.target):
                    self._use_of_row(each, table, each.id)
            elif s.last_name(above) != "len":
                raise _NotUnderstood

    def _loop(self, call: ast.Call) -> None:
        loop, table = s.parent(call), s.receiver(call)
        target = getattr(loop, "target", None)
        match target:
            case ast.Tuple(elts=[ast.Name() as label, ast.Name() as row]) if table:
                pass
            case _:
                raise _NotUnderstood
        assert table
        if any(label in self._code.reaching(use) for use in self._code.uses(label)):
            self._replace(call, f"zip({r.atom(table)}.index, range(len({s.text(table)})))")
        else:
            self._replace(call, f"range(len({r.kept(table)}))")
            self.rewrites.append(r.replace(target, row.id))
        for use in self._uses(row):
            self._use_of_row(use, table, row.id)

    def _uses(self, target: ast.Name) -> list[ast.Name]:
        uses = [use for use in self._code.uses(target) if target in self._code.reaching(use)]
        if not uses or any(self._code.reaching(use) != [target] for use in uses):
            raise _NotUnderstood
        return uses

    def _use_of_row(self, row: ast.expr, table: ast.expr, position: str) -> None:
        above = s.parent(row)
        outer = s.parent(above) if above else None
        if isinstance(above, ast.Subscript) and above.value is row and not s.is_stored(above):
            key = above.slice
            is_number = any(type(each) is int for each in self._code.constants(key))
            selection = f"[{s.text(key)}]"
            if isinstance(key, ast.Slice):
                by_name = any(isinstance(getattr(e, "value", None), str) for e in s.walk(key))
                selection = f".{'loc' if by_name else 'iloc'}[:, {s.text(key)}]"
            elif is_number:
                raise _NotUnderstood
            self._selected(above, table, selection, [key], position)
        elif (call := s.method_call(row, "drop")) and (call.args or call.keywords):
            columns = [*call.args, *(keyword.value for keyword in call.keywords)][0]
            self._selected(call, table, f".drop(columns={s.text(columns)})", [columns], position)
        elif s.last_name(above) in ("iloc", "loc") and isinstance(outer, ast.Subscript):
            columns = outer.slice.elts[-1] if isinstance(outer.slice, ast.Tuple) else outer.slice
            selection = f".{s.last_name(above)}[:, {s.text(columns)}]"
            self._selected(outer, table, selection, [columns], position)
        elif _end_of_conversion(self._situation, row):
            self._selected(row, table, "", [], position)
        elif isinstance(above, ast.Attribute) and above.attr not in _OF_A_SERIES:
            if s.method_call(row, above.attr) or s.is_stored(above):
                raise _NotUnderstood
            self._selected(above, table, f'["{above.attr}"]', [], position)
        else:
            raise _NotUnderstood

    def _selected(
        self,
        node: ast.expr,
        table: ast.expr,
        selection: str,
        keys: list[ast.expr],
        position: str,
        may_be_many: bool = False,
    ) -> None:
        situation, frame = self._situation, r.moved(table)
        end = _end_of_conversion(situation, node)
        is_many = selection.startswith(".drop") or any(
            _is_many(origin) for key in keys for origin in self._code.origins(key)
        )
        if is_many and not end:
            raise _NotUnderstood
        node, cast = end or (node, "")
        above = s.parent(node)
        # A Timestamp has attributes that NumPy's dates lack.
        is_special = (
            isinstance(above, ast.Attribute) and not end and above.attr not in _OF_ANY_VALUE
        )
        convert = ".array" if is_special else f".to_numpy({cast})"
        # The copy can be written to, and has each row in one piece.
        convert += ".copy()" if end and (is_many or not selection or may_be_many) else ""
        words = re.findall(r"[A-Za-z]\w*", re.sub(r"self\.|i?loc|columns=", "", selection))
        words = words or re.findall(r"(?<=\[.)[A-Za-z]\w*", frame)
        wish = "_".join(words[:2]).lower() or preparing.name_for(table).removesuffix("s")
        wish = f"{wish.replace('drop_', 'without_')}_values"
        try:
            array = self._array([table, *keys], wish, f"{frame}{selection}{convert}")
        except _NotUnderstood:
            if not selection.startswith("[") or is_many:
                raise
            each = f"{{name: {frame}[name]{convert} for name in {frame}.columns}}"
            array = self._array([table], "columns_by_name", each) + selection
        is_changed = end and situation.effects.is_changed_later(node, [node])
        self._replace(node, f"{array}[{position}]{'.copy()' if is_changed else ''}")

    def _array(self, inputs: list[ast.expr], wish: str, value: str) -> str:
        if value not in self._arrays:
            while any(name.endswith(wish) for name in self._arrays.values()):
                wish += "_2"
            situation = self._situation
            found = preparing.prepared(situation, inputs, wish, value)
            effects, statement = situation.effects, s.statement_of(inputs[0])
            is_loop = s.last_name(s.parent(inputs[0])) == "iterrows"
            runs = effects.runs_within(statement)
            is_fixed = is_loop and not any(map(runs, effects.mutations_of(inputs[0])))
            if not found and is_fixed and effects.inputs_are_fixed(inputs[1:], runs):
                name = self._code.free_name(wish)
                found = name, [r.before(statement, f"{name} = {value}")]
            if not found:
                raise _NotUnderstood
            self._arrays[value] = found[0]
            self.rewrites += found[1]
        return self._arrays[value]

    def _as_dictionaries(self, node: ast.expr) -> None:
        """For a row that is handed to other functions, which look its values up by name."""
        if not isinstance(node, ast.Subscript) or s.last_name(node.value) != "iloc":
            raise _NotUnderstood
        code, table = self._code, vars(node.value)["value"]
        names = (n for n in code.nodes if isinstance(n, ast.Name) and not s.is_stored(n))
        uses: list[ast.expr] = [node, *(name for name in names if node in code.origins(name))]
        for use in uses:
            above = s.parent(use)
            keys = code.origins(above.slice) if isinstance(above, ast.Subscript) else []
            is_read = keys and all(isinstance(getattr(k, "value", 0), str) for k in keys)
            is_passed = isinstance(above, ast.Call) and code.targets(above)
            if not (is_read or is_passed or s.assigned_to(use)) or s.is_stored(above or use):
                raise _NotUnderstood
        if isinstance(node.slice, (ast.Tuple, ast.Slice)) or len(uses) == 1:
            raise _NotUnderstood
        rows = self._array([table], "records", f'{r.moved(table)}.to_dict("records")')
        self._replace(node, f"{rows}[{r.kept(node.slice)}]")


def _is_many(origin: ast.AST) -> bool:
    if isinstance(origin, ast.Subscript):
        return isinstance(origin.slice, ast.Slice)
    makes_many = ("list", "tolist", "arange", "permutation", "choice", "sorted", "columns")
    return isinstance(origin, (ast.List, ast.ListComp, ast.Slice)) or (
        s.last_name(origin) in makes_many
    )


def _is_one_column(situation: Situation, table: ast.expr) -> bool:
    code = situation.code
    if isinstance(table, ast.Subscript):
        return bool(code.constants(table.slice))
    if isinstance(table, ast.Attribute) and not s.self_attribute(table) and not code.stores(table):
        return True
    return all(
        (isinstance(each, ast.Subscript) and bool(code.constants(each.slice)))
        or code.name(each) == "pandas.Series"
        for each in code.origins(table)
    )


def _end_of_conversion(situation: Situation, node: ast.expr) -> tuple[ast.expr, str] | None:
    """Where a Series becomes an array: the expression that gives that, and its type."""
    cast = ""
    if (
        (call := s.method_call(node, "astype"))
        and call.args
        and _end_of_conversion(situation, call)
    ):
        node, cast = call, s.text(call.args[0])
    above = s.parent(node)
    if call := s.method_call(node, "to_numpy"):
        given = s.argument(call, "dtype", 0)
        node, cast = call, s.text(given) if given else cast
    elif isinstance(above, ast.Attribute) and above.attr == "values":
        node = above
    elif not s.method_call(node, "tolist") and not (
        isinstance(above, ast.Call) and situation.code.is_named(above, _MAKES_AN_ARRAY)
    ):
        return None
    return node, cast
