"""Too few or too many threads for the cores, or for small operators."""

import ast
import re
from collections.abc import Iterator

from benchsuite_registry.analysis import formatting
from benchsuite_registry.analysis.changes import rewrites as r
from benchsuite_registry.analysis.changes import syntax as s
from benchsuite_registry.analysis.changes.project import ProjectCode
from benchsuite_registry.analysis.changes.proposal import Proposal, Rewrite
from benchsuite_registry.analysis.changes.situation import Situation

_SETTERS = r"torch\.set_num_threads|tensorflow\.config\.threading\.set_\w+_parallelism_threads"
_VARIABLES = re.compile(r"(OMP|MKL|OPENBLAS)_NUM_THREADS|TF_NUM_INT(RA|ER)OP_THREADS")


def propose(situation: Situation) -> Iterator[Proposal]:
    facts, evidence, script = situation.facts, situation.evidence, situation.script
    threads, cores = facts.threads, facts.cores
    if situation.on_gpu or not (threads and cores and script):
        return
    settings = _settings(situation.code)
    where = (settings or situation.hot_statements or script.body)[0]

    def use(count: int) -> list[Rewrite]:
        if not situation.uses_torch:
            return []
        line = f"{{}}.set_num_threads({count})"
        calls = [c for c in situation.code.calls(r"torch\.set_num_threads") if c.args]
        own = [r.set_value(situation.code, call.args[0], str(count)) for call in calls]
        return own or r.after_imports(situation.code, script, "torch", line)

    if threads != cores and not (evidence.has_tiny_operators and threads < cores):
        factor = facts.speedups.get("threads", 1.4 if settings else 1.0)
        yield situation.proposal(
            "threads",
            f"Use {formatting.count(cores, 'thread')}, not {threads}",
            f"The model computes with {formatting.count(threads, 'thread')} on "
            f"{formatting.count(cores, 'core')}. Let it use one for each core.",
            where,
            situation.model_share * max(1 - 1 / factor, 0.3 if threads > cores else 0),
            # Without a setting the framework counts the cores, on any machine.
            r.remove(*settings) or use(cores),
            differs="rounding",
        )
    if threads > 1 and (evidence.has_tiny_operators or evidence.competed_for_cpus):
        cause = (
            "Other programs use the cores"
            if evidence.competed_for_cpus
            else "The operators are small"
        )
        yield situation.proposal(
            "threads",
            "Use one thread",
            f"{cause}, so the threads mostly wait for each other. Try torch.set_num_threads(1).",
            where,
            situation.model_share * (0.2 if evidence.competed_for_cpus else 0.06),
            use(1),
            differs="rounding",
        )


def _settings(code: ProjectCode) -> list[ast.stmt]:
    found = []
    for node in code.nodes:
        if isinstance(node, ast.Expr) and code.is_named(node.value, _SETTERS):
            found.append(node)
        elif isinstance(node, (ast.Assign, ast.Expr)):
            first = node.targets[0] if isinstance(node, ast.Assign) else node.value
            key = (
                first.slice
                if isinstance(first, ast.Subscript)
                else getattr(first, "args", [None])[:1]
            )
            key = key[0] if isinstance(key, list) and key else key
            if "environ" in s.brief(first, 30) and isinstance(key, ast.expr):
                words = [*code.constants(key), *_looped_over(key)]
                found += [node] if any(_VARIABLES.fullmatch(str(w)) for w in words) else []  # type: ignore[list-item]
    return [_with_its_loop(each) for each in found]


def _looped_over(key: ast.expr) -> list[object]:
    loops = [loop.iter for loop in s.loops_around(key)[:1] if isinstance(loop, ast.For)]
    return [each.value for each in s.find(ast.Constant, *loops)]


def _with_its_loop(statement: ast.stmt) -> ast.stmt:
    above = s.parent(statement)
    return above if isinstance(above, ast.For) and len(above.body) == 1 else statement
