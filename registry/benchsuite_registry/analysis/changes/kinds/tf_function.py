"""A hand-written TensorFlow step, or a call of a model, outside any `tf.function`."""

import ast
from collections.abc import Iterator

from benchsuite_registry.analysis.changes import rewrites as r
from benchsuite_registry.analysis.changes import syntax as s
from benchsuite_registry.analysis.changes.graph_arguments import as_tensor, numbers_as_tensors
from benchsuite_registry.analysis.changes.models import (
    has_dropout,
)
from benchsuite_registry.analysis.changes.project import ProjectCode
from benchsuite_registry.analysis.changes.proposal import Proposal, Rewrite
from benchsuite_registry.analysis.changes.situation import Situation, passes_through

_TAPE = r"tensorflow\.GradientTape"
# In a graph these would run once, when it is traced.
_PYTHON_ONLY = (
    r"builtins\.(print|float|int|bool|open|next)|(numpy|random|time|os|pandas|logging|sklearn)\..*"
)


def propose(situation: Situation) -> Iterator[Proposal]:
    code = situation.code
    if not situation.uses_tensorflow:
        return
    done: list[ast.AST] = []
    starts = [s.statement_of(tape) for tape in code.calls(_TAPE)]
    starts += [
        s.statement_of(call)
        for call in code.all_calls
        if not code.name(call) and not (s.receiver(call) and not code.one_step_back(call.func))
        if _is_keras_model(code, call.func) and not _in_a_layer(code, call)
    ]
    for start in dict.fromkeys(starts):
        if s.is_inside(start, *done) or not _runs_eagerly(situation, start):
            continue
        found = _decorated(situation, start) or _extracted(situation, start)
        found = found or _model_compiled(situation, start)
        if found and situation.is_hot(*found[0]):
            done += code.reached(*found[0])
            yield situation.for_slow_code(
                "tf-function",
                "Compile the step with tf.function",
                "Python starts each operation by itself. In a tf.function they run as one graph.",
                found[0],
                0.75,
                found[1],
                differs="random" if has_dropout(situation) else "rounding",
                one_off_seconds=1.0,
            )


def _is_keras_model(code: ProjectCode, node: ast.expr) -> bool:
    return any(
        code.inherits(owner, r"keras\..*|tensorflow\.Module")
        if (owner := code.made_by(each))
        else code.is_named(
            each, r"keras\.(models\.\w+|Model|Sequential|applications\..*|saving\.load_model)"
        )
        for each in code.origins(node)
        if isinstance(each, ast.Call)
    )


def _in_a_layer(code: ProjectCode, node: ast.AST) -> bool:
    owner = s.enclosing(ast.ClassDef, node)
    return bool(owner and code.inherits(owner, r"keras\.(models\.|layers\.)?(Model|Layer)"))


def _runs_eagerly(situation: Situation, statement: ast.stmt) -> bool:
    """Inside a `tf.function`, a line runs only while it is traced, or when told to run eagerly."""
    samples = [each for each in situation.during(statement) if not each.start_up]
    return any(not passes_through(each, r".*(polymorphic_function|\.trainer:)") for each in samples)


def _fits_a_graph(situation: Situation, *nodes: ast.AST) -> bool:
    """It has no effect in Python, and reads no Python value that changes."""
    code = situation.code
    regions = code.reached(*nodes)
    for node in s.walk(*regions):
        if isinstance(node, (ast.Global, ast.Nonlocal, ast.Yield, ast.Break, ast.Continue)):
            return False
        if isinstance(node, ast.Attribute) and s.is_stored(node):
            return False
        if isinstance(node, ast.Call):
            is_changed = s.last_name(node) in ("append", "extend", "update", "pop")
            owner = s.receiver(node)
            if (
                is_changed
                and owner
                and not all(s.is_inside(o, *regions) for o in code.origins(owner))
            ):
                return False
            if code.is_named(node, _PYTHON_ONLY) or s.last_name(node) in ("numpy", "predict"):
                return False
            if (
                owner
                and not code.name(node)
                and code.comes_from(owner, r"(numpy\.)?random\..*(rng|State|Random)")
            ):
                return False
        setters: list[ast.AST] = []
        if isinstance(node, ast.Attribute):
            setters = [*code.stores(node)]
        elif isinstance(node, ast.Name) and not s.is_stored(node):
            is_passed = (
                s.is_inside(node, *nodes)
                and isinstance(nodes[0], ast.stmt)
                and not isinstance(nodes[0], ast.FunctionDef)
            )
            setters = [] if is_passed else code.bindings(node)
        if isinstance(node, ast.Subscript) and not s.is_stored(node):
            setters = [
                e
                for e in situation.effects.mutations_of(node.value)
                if isinstance(e, ast.Subscript)
            ]
        outside = (each for each in setters if not s.is_inside(each, *regions))
        if any(map(situation.runs_after_start_up, outside)):
            return False
    return True


_Compiled = tuple[list[ast.stmt], list[Rewrite]]


def _decorated(situation: Situation, start: ast.stmt) -> _Compiled | None:
    code, function = situation.code, s.function_of(start)
    if not isinstance(function, ast.FunctionDef) or s.loops_around(start):
        return None
    if not (code.callers(function) and _fits_a_graph(situation, function)):
        return None
    name, rewrites = r.imported(code, function, "tensorflow")
    for call in code.callers(function):
        rewrites += numbers_as_tensors(situation, call, function)
    return function.body, [*rewrites, r.decorate(function, f"{name}.function")]


def _extracted(situation: Situation, start: ast.stmt) -> _Compiled | None:
    """From the tape to the update, as a function of the variables that differ from step to step."""
    code, block = situation.code, s.block_of(start)
    later = block[block.index(start) :]
    updates = [
        each
        for each in later
        if any(
            s.last_name(c) in ("apply_gradients", "apply", "gradient")
            for c in s.find(ast.Call, each)
        )
    ]
    if not isinstance(start, ast.With) or not updates:
        return None
    count = later.index(updates[-1]) + 1
    # Keras's metrics are slow outside a graph too.
    while later[count:] and s.last_name(getattr(later[count], "value", None)) == "update_state":
        count += 1
    body = later[:count]
    if s.find(ast.Return, *body) or not _fits_a_graph(situation, *body):
        return None
    inputs: dict[str, str] = {}
    name, rewrites = r.imported(code, start, "tensorflow")
    for each in s.names_read(*body):
        setters = [b for b in code.reaching(each) if not s.is_inside(b, *body)]
        if any(s.function_of(b) or situation.runs_after_start_up(b) for b in setters):
            inputs.setdefault(each.id, as_tensor(situation, each, [each], name) or each.id)
    uses = (use for each in s.names_bound(*body) for use in code.uses(each))
    read = (
        u
        for u in uses
        if not s.is_inside(u, *body) and any(s.is_inside(b, *body) for b in code.reaching(u))
    )
    outputs = ", ".join(dict.fromkeys(use.id for use in read))
    is_free = code.free_name("train_step") == "train_step"
    function = code.free_name("train_step" if is_free else "compiled_step")
    lines = [s.with_comments(each, s.text(each)) for each in body]
    lines += [f"return {outputs}"] if outputs else []
    helper = r.block(f"@{name}.function\ndef {function}({', '.join(inputs)}):", *lines)
    call = f"{outputs + ' = ' if outputs else ''}{function}({', '.join(inputs.values())})"
    rewrites.append(r.before(s.top_level(start), helper + "\n\n\n"))
    return body, [*rewrites, *r.for_moved(body, call)]


def _model_compiled(situation: Situation, start: ast.stmt) -> _Compiled | None:
    """Only the model's own call, where the code around it needs Python."""
    code = situation.code
    for call in s.find(ast.Call, start) if not hasattr(start, "body") else ():
        if code.name(call) or not _is_keras_model(code, call.func):
            continue
        name, imports = r.imported(code, call, "tensorflow")
        graph, made = code.free_name("compiled_model"), f"{name}.function({s.text(call.func)})"
        setters = code.one_step_back(call.func)
        if len(setters) == 1 and isinstance(s.statement_of(setters[0]), ast.Assign):
            graph = f"self.{graph}" if s.self_attribute(call.func) else graph
            if s.same(setters[0], call.func):
                place = r.after(s.statement_of(setters[0]), f"{graph} = {made}")
                return [start], [*imports, place, r.replace(call.func, graph)]
        if setters and isinstance(setters[0], ast.arg):
            functools, more = r.imported(code, call, "functools")
            # One graph for each model, however often the function is called.
            cached = f"{graph} = {functools}.cache({name}.function)\n\n\n"
            use = r.replace(call.func, f"{graph}({r.kept(call.func)})")
            return [start], [*imports, *more, r.before(s.top_level(call), cached), use]
    return None
