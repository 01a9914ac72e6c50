"""A dataset that prepares each sample the same way in every epoch.

Only the statements before the first random one are kept, so augmentation stays random.
"""

import ast
from collections.abc import Iterator

from benchsuite_registry.analysis.changes import preparing
from benchsuite_registry.analysis.changes import rewrites as r
from benchsuite_registry.analysis.changes import syntax as s
from benchsuite_registry.analysis.changes.invariants import (
    expression_share,
    gathered,
    lines_of,
    may_move,
    outputs_of,
)
from benchsuite_registry.analysis.changes.loaders import MOST_CACHED_BYTES, seen_loaders
from benchsuite_registry.analysis.changes.proposal import Proposal, Rewrite
from benchsuite_registry.analysis.changes.situation import WORTH_A_LOOK, Situation

_READY_MADE = r"torchvision\.datasets\.(?!Fake)\w+"
# What is kept before a random crop may be much larger than the batch that was measured.
_LARGER_BEFORE_AUGMENTING = 4


def propose(situation: Situation) -> Iterator[Proposal]:
    yield from _ready_made(situation)
    for owner in situation.code.classes:
        function = s.method_named(owner, "__getitem__")
        if function and len(s.parameters(function)) == 2 and situation.is_hot(*function.body):
            yield from _own(situation, owner, function)


def _ready_made(situation: Situation) -> Iterator[Proposal]:
    code = situation.code
    if any(s.last_name(getattr(each, "value", None)) == "dataset" for each in code.nodes):
        return
    for loader in seen_loaders(situation):
        dataset = loader.dataset
        made = code.origins(dataset) if dataset else []
        if not (dataset and made and 0 < loader.dataset_bytes <= MOST_CACHED_BYTES):
            continue
        if not all(isinstance(e, ast.Call) and code.is_named(e, _READY_MADE) for e in made):
            continue
        given = [
            k.value for e in s.find(ast.Call, *made) for k in e.keywords if "form" in str(k.arg)
        ]
        is_plain = all(len(vars(each)["args"]) < 2 for each in made)
        if not is_plain or not all(map(situation.effects.is_plain_transform, given)):
            continue
        if situation.effects.mutations_of(dataset):
            continue
        per_batch = loader.share * situation.evidence.steady_seconds / (loader.info.batches or 1)
        yield situation.proposal(
            "cached-samples",
            "Prepare the samples once",
            f"The transforms of {s.brief(dataset)} have no random part, yet run in every epoch. "
            "Run them once, and keep the samples in a list.",
            loader.call,
            0.8 * loader.share,
            [r.replace(dataset, f"list({r.kept(dataset)})")],
            one_off_seconds=per_batch * (loader.info.length or 0),
        )


def _own(
    situation: Situation, owner: ast.ClassDef, function: ast.FunctionDef
) -> Iterator[Proposal]:
    code, body = situation.code, s.code_of(function)
    end = preparing.end_of_constructor(situation, body[0])
    fixed = _fixed_part(situation, function)
    seen = situation.effects.watched(function)
    # The recording saw it vary, and the code does not show where.
    is_unclear = seen and (seen.draws_random or seen.varies) and fixed == body
    if not end or is_unclear:
        return
    loaders = [
        each
        for each in seen_loaders(situation)
        if not each.dataset or owner in map(code.made_by, code.origins(each.dataset))
    ] or list(seen_loaders(situation))
    size = sum(each.dataset_bytes for each in loaders)
    if size * (1 if fixed == body else _LARGER_BEFORE_AUGMENTING) > MOST_CACHED_BYTES:
        return
    if not any(each.info.workers for each in loaders):
        yield from _later_parts(situation, function, body[len(fixed) :], end)
    if situation.share(*fixed) < WORTH_A_LOOK:
        return
    reason = (
        f"{owner.name}.__getitem__ repeats the same work for a sample in every epoch. "
        f"Keep {'each sample' if fixed == body else 'what comes before the random part'} in memory."
    )

    def proposal(title: str, fraction: float, edit: list[Rewrite], cost: float = 0.0) -> Proposal:
        return situation.for_slow_code(
            "cached-samples", title, reason, fixed, fraction, edit, one_off_seconds=cost
        )

    first = loaders[0].info if loaders else None
    passes = first.batches / first.length if first and first.length else 2.0
    # Each worker would fill a cache of its own, and lose it when the epoch ends.
    in_workers = any(each.info.workers for each in loaders)
    if not in_workers:
        lazily = _edit(situation, function, fixed, end, at_once=False)
        yield proposal("Keep each sample after its first use", 0.85, lazily)
    has_subclasses = any(owner in code.lineage(each)[1:] for each in code.classes)
    if (in_workers or passes < 2) and code.method(owner, "__len__") and not has_subclasses:
        seconds = situation.share(*fixed) * situation.evidence.steady_seconds / max(passes, 0.01)
        at_once = _edit(situation, function, fixed, end, at_once=True)
        yield proposal("Prepare the samples once", 0.9 if in_workers else 0.8, at_once, seconds)


def _later_parts(
    situation: Situation, function: ast.FunctionDef, rest: list[ast.stmt], end: ast.stmt
) -> Iterator[Proposal]:
    """Expressions that depend only on the index, beside or inside the random ones."""
    code, index = situation.code, s.parameters(function)[1]

    def is_index(part: ast.expr) -> bool:
        return isinstance(part, ast.Name) and code.reaching(part) == [index]

    waiting: list[ast.AST] = [each for each in rest if situation.is_hot(each)]
    for node in waiting:
        is_value = isinstance(node, ast.expr) and may_move(situation, node)
        found = gathered(situation, node, function, is_index) if is_value else None
        runs = situation.runs_after_start_up
        if not (found and found.keys and not found.objects and not s.repeaters(node)):
            waiting += [] if isinstance(node, ast.Lambda) else s.children(node)
        elif situation.effects.inputs_are_fixed(found.nodes, runs, found.keys):
            word = preparing.name_for(node)
            cache, helper = code.free_name(f"_{word}_cache"), code.free_name(f"_prepare_{word}")
            entry, lines = f"self.{cache}[{index.arg}]", lines_of(found, {})
            fill = r.block(
                f"if {index.arg} not in self.{cache}:", f"{entry} = self.{helper}({index.arg})"
            )
            method = r.block(f"def {helper}(self, {index.arg}):", *lines, f"return {r.moved(node)}")
            is_shared = outputs_of(situation, found)
            yield situation.for_slow_code(
                "cached-samples",
                f"Keep {s.brief(node)} for each sample",
                f"{s.brief(node)} is the same for a sample in every epoch. Keep it in memory.",
                [node] if is_shared else found.nodes,
                0.85 * expression_share(situation, node) / situation.share(node),
                [
                    r.after(end, f"self.{cache} = {{}}"),
                    r.before(function, method + "\n\n"),
                    *([] if is_shared else r.remove(*found.statements)),
                    r.before(s.statement_of(node), fill),
                    r.replace(node, entry + found.copy),
                ],
            )


def _fixed_part(situation: Situation, function: ast.FunctionDef) -> list[ast.stmt]:
    """The longest beginning that gives the same every time, and whose results stay unchanged."""
    effects, body, index = situation.effects, s.code_of(function), s.parameters(function)[1]
    for count in range(len(body), 0, -1):
        part, is_whole = body[:count], count == len(body)
        if (not is_whole and s.find(ast.Return, *part)) or any(map(s.has_long_string, part)):
            continue
        if not effects.is_repeatable(*part):
            continue
        if not effects.inputs_are_fixed(part, situation.runs_after_start_up, [index]):
            continue
        results = [each.value for each in s.find(ast.Return, *part) if each.value]
        results += _passed_on(situation, part, body[count:])
        if results and not any(effects.is_changed_later(each, part) for each in results):
            # An image that was only opened holds its file, and has cost nothing yet.
            origins = (o for each in results for o in situation.code.origins(each))
            if not any(s.last_name(each) in ("open", "File") for each in origins):
                return part
    return []


def _passed_on(situation: Situation, part: list[ast.stmt], rest: list[ast.stmt]) -> list[ast.Name]:
    reaching = situation.code.reaching
    return [n for n in s.names_read(*rest) if any(s.is_inside(b, *part) for b in reaching(n))]


def _edit(
    situation: Situation,
    function: ast.FunctionDef,
    fixed: list[ast.stmt],
    end: ast.stmt,
    at_once: bool,
) -> list[Rewrite]:
    code, body, index = situation.code, s.code_of(function), s.parameters(function)[1].arg
    cache, helper = f"self.{code.free_name('_samples')}", code.free_name("_prepare")
    names = ", ".join(dict.fromkeys(n.id for n in _passed_on(situation, fixed, body[len(fixed) :])))
    lines = [s.with_comments(each, s.text(each)) for each in fixed]
    lines += [f"return {names}"] if fixed != body else []
    use = f"{'return' if fixed == body else names + ' ='} {cache}[{index}]"
    start = f"{cache} = [self.{helper}(index) for index in range(len(self))]"
    if not at_once:
        start = f"{cache} = {{}}"
        fill = r.block(f"if {index} not in {cache}:", f"{cache}[{index}] = self.{helper}({index})")
        use = f"{fill}\n{use}"
    return [
        r.after(end, start),
        r.before(function, r.block(f"def {helper}(self, {index}):", *lines) + "\n\n"),
        *r.for_moved(fixed, use),
    ]
