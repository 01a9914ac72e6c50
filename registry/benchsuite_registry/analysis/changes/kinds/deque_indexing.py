"""A long deque that is indexed at random, as a replay buffer is."""

import ast
from collections.abc import Iterator

from benchsuite_registry.analysis.changes import rewrites as r
from benchsuite_registry.analysis.changes import syntax as s
from benchsuite_registry.analysis.changes.proposal import Proposal, Rewrite
from benchsuite_registry.analysis.changes.situation import WORTH_A_LOOK, Situation

_RING = '''class {name}(collections.abc.Sequence):
    """Keeps the last `maxlen` items in order, as a deque does, but finds any of them at once."""

    def __init__(self, iterable=(), maxlen=None):
        self.items, self.oldest, self.maxlen = [], 0, maxlen
        self.extend(iterable)

    def append(self, item):
        if len(self.items) != self.maxlen:
            self.items.append(item)
        else:
            self.items[self.oldest] = item
            self.oldest = (self.oldest + 1) % self.maxlen

    def extend(self, items):
        for item in items:
            self.append(item)

    def __len__(self):
        return len(self.items)

    def __getitem__(self, index):
        size = len(self.items)
        if not -size <= index < size:
            raise IndexError(index)
        return self.items[(self.oldest + index) % size]


'''
_DRAWS = r"random\.(sample|choices?)"


def propose(situation: Situation) -> Iterator[Proposal]:
    code = situation.code
    reads = [
        n for n in code.nodes if isinstance(n, (ast.Name, ast.Attribute)) and not s.is_stored(n)
    ]
    for made in code.calls(r"collections\.deque"):
        uses = [each for each in reads if made in code.origins(each)]
        parents = [above for use in uses if (above := s.parent(use))]
        methods = {above.attr for above in parents if isinstance(above, ast.Attribute)}
        if methods - {"append", "extend", "maxlen"} or any(map(s.is_stored, parents)):
            continue
        copies = [e for e in parents if code.name(e) == "builtins.list" and _is_drawn(situation, e)]
        indexed = [
            each for each in parents if isinstance(each, ast.Subscript) and s.names_read(each.slice)
        ]
        draws = (s.parent(use) for use in uses if _is_drawn(situation, use))
        slow = [*indexed, *copies, *filter(None, draws)]
        if (share := situation.own_share(*slow)) < WORTH_A_LOOK:
            continue
        name = code.free_name("RingBuffer")
        ring = _RING.format(name=name)
        first = s.code_of(s.module_of(made))[0]
        yield situation.for_slow_code(
            "deque-indexing",
            "Replace the deque with a ring buffer",
            "Indexing into the middle of a deque walks through it, so each sample costs more as "
            "it fills. Keep the items in a list, and overwrite the oldest.",
            slow,
            0.9 * share / situation.share(*slow),
            [
                _abc_import(first),
                r.before(s.top_level(made), ring),
                r.replace(made.func, name),
                *(r.replace(each, r.kept(vars(each)["args"][0])) for each in copies),
            ],
        )


def _abc_import(first: ast.stmt) -> Rewrite:
    place = r.after if getattr(first, "module", "") == "__future__" else r.before
    return place(first, "import collections.abc")


def _is_drawn(situation: Situation, node: ast.AST) -> bool:
    call = s.parent(node)
    if not isinstance(call, ast.Call) or call.args[:1] != [node]:
        return False
    owner = s.receiver(call)
    is_own_generator = bool(owner and situation.code.comes_from(owner, r"random\.Random"))
    return is_own_generator or situation.code.is_named(call, _DRAWS)
