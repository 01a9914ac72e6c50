"""Explains saved traces: benchsuite's own, or those of `torch.profiler`, one for each rank."""

import dataclasses
import re
from collections.abc import Sequence
from pathlib import Path

from benchsuite.flows.explain_script import script_result
from benchsuite.results import ExplainResult
from benchsuite_registry.analysis.diagnosis.explanation import Explanation
from benchsuite_registry.analysis.diagnosis.gpu_evidence import GpuTraceEvidence
from benchsuite_registry.analysis.diagnosis.ranks import slowest_rank
from benchsuite_registry.analysis.gpu_trace.division import mean_step
from benchsuite_registry.analysis.gpu_trace.gpu_step import GpuStep
from benchsuite_registry.reports.explain_document import document_of
from benchsuite_registry.reports.explain_json import explanation_json
from benchsuite_registry.reports.profiler_file import (
    HOW_TO_RECORD,
    XPLANE,
    ForeignFileError,
    read_events,
)
from benchsuite_registry.reports.trace_changes import changes_report
from benchsuite_registry.reports.trace_file import is_recording, read_recording
from benchsuite_runner.errors import InputError, unreadable
from benchsuite_runner.manager.rounds import Listener

_MOST_FILES = 4096
# `tensorboard_trace_handler` writes one such file for each worker and each cycle.
_CYCLE = re.compile(r"\.\d+\.pt\.trace\.json(\.gz)?$")


def explain_traces(paths: Sequence[Path], listener: Listener) -> ExplainResult:
    if len(paths) > 2:
        raise InputError("name one trace, or two to compare; for several ranks, name their folder")
    if len(paths) == 1 and is_recording(paths[0].expanduser()):
        return script_result(read_recording(paths[0].expanduser()))
    *others, last = (explanation_of(path, listener) for path in paths)
    if others:
        document, as_json = changes_report(*_comparable(others[0], last, paths))
    else:
        document, as_json = document_of(last), explanation_json(last)
    return ExplainResult(as_json, document, last.verdict, last.bound, last.findings)


def _comparable(
    a: Explanation, b: Explanation, paths: Sequence[Path]
) -> tuple[Explanation, Explanation]:
    if a.evidence.is_sampled != b.evidence.is_sampled:
        raise InputError("compare two traces of torch.profiler, or two of benchsuite's own")
    for side, path in zip((a, b), paths, strict=True):
        if not side.evidence.step_seconds:
            raise InputError(f"{path} has no steps to compare")
    if a.name == b.name:
        a.name, b.name = map(str, paths)
    return a, b


def explanation_of(path: Path, listener: Listener) -> Explanation:
    path = path.expanduser()
    if is_recording(path):
        return read_recording(path).explanation
    steps = _read_folder(path, listener) if path.is_dir() else [_read_file(path, listener)]
    evidence = slowest_rank([GpuTraceEvidence(step) for step in steps])
    return Explanation(path.absolute().name, evidence, None)


def _read_file(path: Path, listener: Listener) -> GpuStep:
    try:
        with path.open("rb") as file:
            if ".xplane.pb" in path.name:
                raise ForeignFileError(XPLANE)
            size = path.stat().st_size or 1
            events = read_events(file, lambda: listener.reading(path.name, file.tell() / size))
        return mean_step(events)
    except OSError as error:
        raise unreadable(path, error) from None
    except InputError as error:
        raise type(error)(f"cannot explain {path}: {error}") from None


def _read_folder(folder: Path, listener: Listener) -> list[GpuStep]:
    """One for each rank, in their order. Of a rank's several traces, the last is taken."""
    found = (f for f in folder.rglob("*.json*") if f.name.endswith((".json", ".json.gz")))
    files = sorted((f for f in found if f.is_file() and f.name[0] != "."), key=_natural_order)
    if len(files) > _MOST_FILES:
        raise InputError(f"{folder} has more than {_MOST_FILES:,} JSON files; name the traces' own")
    latest = {_CYCLE.sub("", str(file)): file for file in files}
    steps: dict[Path, GpuStep] = {}
    for file in latest.values():
        try:
            steps[file] = _read_file(file, listener)
        except ForeignFileError:
            listener.notice(f"{file.name} is no trace of torch.profiler, and is left out.")
    if not steps:
        if xplane := next(folder.rglob("*.xplane.pb*"), None):
            raise InputError(f"cannot explain {xplane}: {XPLANE}")
        raise InputError(f"{folder} has no .json or .json.gz trace; {HOW_TO_RECORD}")
    sizes = {step.world_size for step in steps.values()}
    are_ranks = len(sizes) == 1 and all(
        (step.world_size or 1) > 1 or step.collective_seconds for step in steps.values()
    )
    if len(steps) > 1 and not (
        are_ranks and len({file.parent for file in steps}) in (1, len(steps))
    ):
        first, second, *_ = steps
        raise InputError(
            f"the traces in {folder} are not the ranks of one job; name one, such as {first}, or "
            f"compare two: --trace {first} --trace {second}"
        )
    ranks = {
        rank: dataclasses.replace(step, rank=rank, world_size=step.world_size or len(steps))
        for number, step in enumerate(steps.values())
        for rank in [number if step.rank is None else step.rank]
    }
    if len(ranks) < len(files) - len(latest) + len(steps):
        listener.notice("There are several traces for a rank; the last by name is explained.")
    return [ranks[rank] for rank in sorted(ranks)]


def _natural_order(file: Path) -> list[str]:
    return [part.zfill(24) for part in re.split(r"(\d+)", str(file))]
