"""`fix`: watches a script, tries changes to it, and keeps those that it can prove."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from benchsuite.flows.ab import check_seconds
from benchsuite.flows.explain_script import failure_message, recording_of
from benchsuite.flows.fix_patch import ScriptPatch
from benchsuite.flows.fix_search import NO_TIME, ChangeSearch, WatchedRun
from benchsuite.flows.run import warn_if_busy, worker_folder
from benchsuite.flows.script_request import script_spec
from benchsuite.results import FixResult
from benchsuite_registry.analysis.changes.files import ProjectFiles
from benchsuite_registry.analysis.changes.proposal import EditConflict, Proposal
from benchsuite_registry.analysis.changes.proposals import propose
from benchsuite_registry.analysis.compare.fix import FixAnswer, RunTimes, TriedChange
from benchsuite_registry.analysis.diagnosis.explanation import Explanation
from benchsuite_registry.analysis.finding import Finding
from benchsuite_registry.reports.fix_document import fix_document
from benchsuite_registry.reports.spec_sheet import machine_facts
from benchsuite_runner.errors import BenchsuiteError, InputError
from benchsuite_runner.files import check_writable
from benchsuite_runner.fingerprint.collect import read_fingerprint
from benchsuite_runner.manager.interpreters import interpreter
from benchsuite_runner.manager.rounds import Listener
from benchsuite_runner.manager.script_framework import framework_of, read_code
from benchsuite_runner.manager.watching import watch, watch_plan
from benchsuite_runner.options import RunOptions
from benchsuite_runner.script_spec import ScriptSpec
from benchsuite_runner.trace import STOP_FILE, Trace

# A script that ends within this share of the time is short enough to be timed whole.
_WATCH_SHARE, _LONGEST_WATCH_SECONDS = 1 / 7, 600.0
# For ending the processes, and for the report.
_CLOSING_SECONDS = 3.0


@dataclass(frozen=True)
class FixRequest:
    spec: ScriptSpec
    seconds: float
    allow_precision: bool


def fix_request(
    script: str | Path,
    arguments: Sequence[str],
    python: str | Path | None,
    seconds: float,
    allow_precision: bool,
    patch_file: str | Path | None,
) -> FixRequest:
    """Refuses what would otherwise fail only after the work."""
    check_seconds(seconds)
    if isinstance(arguments, str):
        raise InputError("a script's arguments are a list, as in ['--epochs', '3']")
    if not (spec := script_spec(script, None, arguments, python)):
        raise InputError("name the script to fix, as in: benchsuite fix train.py")
    if spec.file:
        read_code(Path(spec.file))
    if patch_file:
        file = Path(patch_file).expanduser().absolute()
        check_writable(file)
        if file.is_file() and not _holds_a_diff(file):
            raise InputError(f"{file} exists and is no patch; name another file, such as fix.patch")
    spec = spec._replace(python=spec.python or interpreter(framework_of(spec)))
    return FixRequest(spec, seconds, allow_precision)


def _holds_a_diff(file: Path) -> bool:
    with file.open("rb") as content:
        start = content.read(5)
    return not start or start.startswith((b"--- ", b"diff "))


def fix(request: FixRequest, verbose: bool, listener: Listener) -> FixResult:
    began, spec, machine = time.monotonic(), request.spec, read_fingerprint()
    answer = FixAnswer(spec.name, RunTimes(warn_if_busy(machine, listener)))
    at_first = ProjectFiles.read([spec.file] if spec.file else [])
    seconds = min(_WATCH_SHARE * request.seconds, _LONGEST_WATCH_SECONDS)
    listener.info(
        f"Watching {spec.name}, then trying changes, for at most {request.seconds:g} s in all. "
        "Your files are not changed. Ctrl-C stops with what is proven."
    )
    with worker_folder(RunOptions(verbose=verbose), listener) as scratch:
        trace = watch(spec, watch_plan(machine, scratch, False), seconds, 2 * seconds, scratch)
        answer.interrupted = (scratch / STOP_FILE).exists()
        recording = recording_of(trace.facts.name or spec.name, trace, machine)
        if failure := trace.facts.failure:
            kind = InputError if failure.at_launch else BenchsuiteError
            raise kind(failure_message(recording.name, trace.facts))
        explanation, answer.name = recording.explanation, recording.name
        files = ProjectFiles.read([*at_first.contents, *trace.sources])
        _list_proposals(answer, propose(files.sources, explanation.evidence), request)
        watched = _watched_run(trace)
        answer.saw_no_step = not (watched.ended or watched.steps)
        deadline = began + request.seconds - _CLOSING_SECONDS
        try:
            if not answer.interrupted:
                ChangeSearch(answer, spec, files, watched, scratch, deadline, listener).run()
        except KeyboardInterrupt:
            answer.interrupted = True
    for change in answer.changes if answer.interrupted else ():
        change.reason = change.reason.replace(NO_TIME, "It was interrupted")
    kept = [each.proposal for each in answer.kept]
    patch = ScriptPatch(
        files.contents | at_first.contents, files.edited(kept), Path.cwd().resolve()
    )
    if changed := patch.changed_meanwhile():
        listener.notice(f"{changed[0]} changed meanwhile, so the result may not hold for it.")
    answer.advice = [each for each in answer.advice if _still_stands(each, files, kept, patch)]
    answer.findings = _remaining_findings(explanation, answer, watched)
    answer.seconds = time.monotonic() - began
    text = patch.diff.decode(errors="surrogateescape") or None
    # A notebook's JSON is no diff to read.
    has_cells = any(each.cell for each in kept)
    shown = files.diff(kept, patch.folder) if has_cells else patch.diff.decode(errors="replace")
    folder = None if patch.folder == patch.current else str(patch.folder)
    document = fix_document(answer, shown, folder, machine_facts(machine))
    found = answer.to_json(text)
    found["folder"] = str(patch.folder)
    return FixResult(
        found,
        document,
        found["speedup"],
        found["low"],
        found["high"],
        found["same_result"],
        text,
        patch,
    )


def _list_proposals(answer: FixAnswer, proposals: list[Proposal], request: FixRequest) -> None:
    for proposal in proposals:
        if proposal.kind == "advice":
            answer.advice.append(TriedChange(proposal))
        elif proposal.kind == "precision" and not request.allow_precision:
            answer.changes.append(TriedChange(proposal, reason="It needs --allow-precision"))
        else:
            answer.changes.append(TriedChange(proposal, reason=NO_TIME))


def _watched_run(trace: Trace) -> WatchedRun:
    facts, steps = trace.facts, trace.processes[0].steps
    boundaries = [number for number, step in enumerate(steps) if step.starts_epoch]
    return WatchedRun(
        seconds=(facts.ended or facts.began) - facts.began,
        start_up_seconds=steps[0].time - facts.began if steps else 0.0,
        steps=facts.step_count,
        ended=facts.ending == "finished",
        trains=facts.training,
        has_spare_cpu=(facts.cores or 1) > 1 and facts.device == "cpu",
        epoch_steps=boundaries[0] if boundaries else 0,
        seconds_after_steps=(facts.ended or 0) - (steps[-1].time if steps else facts.began),
    )


def _still_stands(
    advice: TriedChange, files: ProjectFiles, kept: list[Proposal], patch: ScriptPatch
) -> bool:
    """Gives it its diff. Advice goes if it was timed without a gain, or its code was rewritten."""
    try:
        files.edited([*kept, advice.proposal])
        advice.diff = files.diff([advice.proposal], patch.folder)
    except EditConflict:
        return False
    return advice.ratio is None or (advice.ratio.low or 0) > 1


def _remaining_findings(
    explanation: Explanation, answer: FixAnswer, watched: WatchedRun
) -> list[Finding]:
    """Without those that a change or advice deals with, or whose time the patch has saved."""
    handled = [each.proposal for each in (*answer.kept, *answer.advice)]
    places = {(each.file, each.cell, each.line) for each in handled}
    codes = {each.code for each in handled}
    speedup = answer.ratio.speedup if answer.ratio else 1.0
    saved = watched.seconds * (1 - 1 / speedup)
    left = []
    for finding in sorted(explanation.faults, key=lambda each: -each.seconds):
        is_named = finding.code in codes or (finding.file, finding.cell, finding.line) in places
        if is_named or 0 < finding.seconds / 2 <= saved:
            saved -= finding.seconds
        else:
            left.append(finding)
    return [*left, *explanation.setup.findings]
