"""What a change reads: the project's code, and where its recording spent the time."""

import ast
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import Any

from benchsuite_registry.analysis.changes import syntax as s
from benchsuite_registry.analysis.changes.effects import Effects
from benchsuite_registry.analysis.changes.project import ProjectCode
from benchsuite_registry.analysis.changes.proposal import Proposal, Rewrite
from benchsuite_registry.analysis.diagnosis.activities import label
from benchsuite_registry.analysis.diagnosis.evidence import StepEvidence
from benchsuite_registry.analysis.diagnosis.intervals import (
    TRAINING_LIBRARIES,
    Interval,
    seconds_of,
)
from benchsuite_runner.notebooks import file_and_cell
from benchsuite_runner.trace import CallSite

# A line with less of the time is not looked at.
WORTH_A_LOOK = 0.03
_STARTS_A_WORKER = r"multiprocessing\.spawn:prepare|.*:_find_and_load"
_FRAMEWORKS = ("torch", "tensorflow", *TRAINING_LIBRARIES)
_SET_UP_HOOKS = ("__init__", "__post_init__", "setup", "prepare_data", "build")


class Situation:
    def __init__(self, sources: Mapping[str, str], evidence: StepEvidence) -> None:
        self.code, self.evidence, self.facts = ProjectCode(sources), evidence, evidence.facts
        self.on_gpu, self.on_cuda = self.facts.device != "cpu", self.facts.device == "cuda"
        self.uses_torch = self.facts.framework == "torch"
        self.uses_tensorflow = self.facts.framework == "tensorflow"
        self.effects = Effects(self.code, self.facts.functions)
        self._during: dict[ast.AST, list[Interval]] = {}
        self._in_steps: dict[ast.AST, bool] = {}
        self._at: dict[CallSite, list[Interval]] = defaultdict(list)
        for interval in evidence.intervals:
            if interval.activity != "import" and not interval.clean_up:
                frames = [frame for frame in interval.stack if frame.is_user]
                # A spawned worker imports the script again. That is not the script's own progress.
                if interval.in_worker and passes_through(interval, _STARTS_A_WORKER):
                    frames = [frame for frame in frames if frame.module == "__main__"]
                for site in {frame.site for frame in frames}:
                    self._at[site].append(interval)

    def during(self, *nodes: ast.AST, calling: str = "") -> list[Interval]:
        """The samples of their lines, with all that those call.

        `calling` keeps those with a frame whose `module:function` starts with that pattern.
        """
        for node in set(nodes) - set(self._during):
            at = s.span(node)
            sites = (CallSite(at.source, line) for line in range(at.line, at.end_line + 1))
            self._during[node] = [each for site in sites for each in self._at.get(site, ())]
        found = dict.fromkeys(each for node in nodes for each in self._during[node])
        return [each for each in found if not calling or passes_through(each, calling)]

    def has_steps(self, node: ast.AST) -> bool:
        """Whether it was seen running after start-up."""
        return any(not each.start_up for each in self.during(node))

    def runs_after_start_up(self, node: ast.AST) -> bool:
        """Whether it may, also in a part of the run that was not recorded."""
        if node in self._in_steps:
            return self._in_steps[node]
        self._in_steps[node] = False
        function, statement = s.function_of(node), s.statement_of(node)
        around = [e for e in (statement, *s.within_scope(statement)) if isinstance(e, ast.stmt)]
        earlier = [e for each in around for e in s.block_of(each) if s.order(e) < s.order(each)]
        earlier = [e for e in earlier if not isinstance(e, (ast.FunctionDef, ast.ClassDef))]
        found = any(map(self.has_steps, [*s.repeaters(node), *earlier]))
        if function and not found:
            callers = self.code.callers(function)
            is_hook = not callers and getattr(function, "name", "") not in _SET_UP_HOOKS
            found = is_hook or bool(s.find(ast.Yield, function))
            found = found or any(map(self.runs_after_start_up, callers))
        self._in_steps[node] = found
        return found

    def share(self, *nodes: ast.AST, calling: str = "") -> float:
        return self.share_of(self.during(*nodes, calling=calling))

    def own_share(self, *nodes: ast.AST) -> float:
        """Without the time in the frameworks and in the project's functions that they call."""
        spans = list(map(s.span, nodes))

        def is_own(interval: Interval) -> bool:
            site, callee = interval.line, interval.reading.callee
            if not site or interval.arithmetic or (callee and callee.package in _FRAMEWORKS):
                return False
            return any(
                site.file == at.source and at.line <= site.line <= at.end_line for at in spans
            )

        return self.share_of(filter(is_own, self.during(*nodes)))

    def share_of(self, intervals: Iterable[Interval]) -> float:
        """Of the time after start-up. Work done during start-up counts against the whole run."""
        intervals = list(intervals)
        if is_start_up(intervals):
            return self.evidence.share(seconds_of(intervals))
        return self.evidence.steady_share(seconds_of(i for i in intervals if not i.start_up))

    def steady_share(self, test: Callable[[Interval], Any]) -> float:
        return self.evidence.steady_share(seconds_of(filter(test, self.evidence.steady)))

    def is_hot(self, *nodes: ast.AST, calling: str = "") -> bool:
        return self.share(*nodes, calling=calling) >= WORTH_A_LOOK

    @cached_property
    def script(self) -> ast.Module | None:
        """The module that was started."""
        stacks = (each.stack for each in reversed(self.evidence.intervals))
        files = (file_and_cell(f.file)[0] for stack in stacks for f in stack if f.is_user)
        module = self.code.modules.get(next(files, ""))
        return module if module and module.body else None

    @cached_property
    def epoch_steps(self) -> int | None:
        steps = self.evidence.trace.steps
        return next((number for number, step in enumerate(steps) if step.starts_epoch), None)

    @cached_property
    def hot_statements(self) -> list[ast.stmt]:
        """Outermost first, without definitions."""
        statements = (each for each in self.code.nodes if isinstance(each, ast.stmt))
        definitions = (ast.FunctionDef, ast.ClassDef)
        return [e for e in statements if not isinstance(e, definitions) and self.is_hot(e)]

    @cached_property
    def model_share(self) -> float:
        return self.steady_share(lambda each: each.arithmetic)

    @cached_property
    def loading_share(self) -> float:
        return self.steady_share(lambda each: each.activity == "data")

    def operator_share(self, pattern: str) -> float:
        """The share of the time in the model's operators with such a name."""
        calls = self.evidence.calls
        seconds = sum(call.seconds for call in calls if re.search(pattern, call.name))
        return self.model_share * seconds / (sum(call.seconds for call in calls) or 1)

    def call_at(self, site: CallSite | None, pattern: str) -> ast.Call | None:
        """The call on that line whose last name, or library's name, matches."""
        for call in self.code.all_calls if site else ():
            at, names = s.span(call), (s.last_name(call), self.code.name(call).rpartition(".")[2])
            is_there = site and at.source == site.file and at.line <= site.line <= at.end_line
            if is_there and any(re.fullmatch(pattern, name) for name in names):
                return call
        return None

    def proposal(
        self,
        code: str,
        title: str,
        reason: str,
        where: ast.AST,
        saves: float,
        rewrites: Iterable[Rewrite],
        **more: Any,
    ) -> Proposal:
        likely = min(max(saves, 0.0), 0.95)
        return Proposal(code, title, reason, s.site_of(where), likely, tuple(rewrites), **more)

    def for_slow_code(
        self,
        code: str,
        title: str,
        reason: str,
        nodes: list[Any],
        fraction: float,
        rewrites: Iterable[Rewrite],
        **more: Any,
    ) -> Proposal:
        """One that saves that fraction of the time of those lines."""
        intervals = self.during(*nodes)
        saves, where = fraction * self.share_of(intervals), max(nodes, key=self.share)
        more["start_up"] = is_start_up(intervals)
        more["samples"] = frozenset(each.start for each in intervals)
        return self.proposal(code, title, reason, where, saves, rewrites, **more)


def is_start_up(intervals: list[Interval]) -> bool:
    """The first step counts as start-up, and may be long. So nearly all of it must be there."""
    return seconds_of(i for i in intervals if i.start_up) > 0.9 * seconds_of(intervals)


def passes_through(interval: Interval, pattern: str) -> bool:
    return any(re.match(pattern, label(frame)) for frame in interval.stack)
