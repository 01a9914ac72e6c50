"""Reads what a watched script's processes wrote, and joins it into one trace."""

import json
import linecache
from collections.abc import Iterator
from pathlib import Path

from pydantic import TypeAdapter

from benchsuite_runner.script_trace import TRACE_SUFFIX, Frame, ScriptFacts, Trace, TraceChunk

_CHUNK = TypeAdapter(TraceChunk)


def read_trace(folder: Path) -> Trace | None:
    """None if the script's own process wrote nothing."""
    main = sorted(folder.glob(f"main-*{TRACE_SUFFIX}"))
    if not main:
        return None
    trace = Trace(ScriptFacts())
    for file in (*main, *sorted(folder.glob(f"child-*{TRACE_SUFFIX}"))):
        _add_process(trace, file)
    trace.samples.sort()
    files = {frame.file for stack in trace.stacks for frame in stack if frame.is_user}
    for name in files | {site.file for site in trace.facts.last_frames}:
        linecache.checkcache(name)
        trace.sources[name] = "".join(linecache.getlines(name))
    return trace


def _add_process(trace: Trace, file: Path) -> None:
    frames: list[Frame] = []
    first_stack = len(trace.stacks)
    for chunk in _chunks(file):
        frames += chunk.frames
        trace.stacks += [tuple(frames[number] for number in stack) for stack in chunk.stacks]
        trace.samples += [each._replace(stack=each.stack + first_stack) for each in chunk.samples]
        if chunk.discards_steps:
            trace.steps = []
        trace.steps += chunk.steps
        trace.evaluations += chunk.evaluations
        if chunk.operators is not None:
            trace.operators = chunk.operators
        trace.facts = chunk.facts or trace.facts


def _chunks(file: Path) -> Iterator[TraceChunk]:
    with file.open("rb") as lines:
        for line in lines:
            if line.endswith(b"\n"):  # A killed process can leave half a line.
                yield _CHUNK.validate_python(json.loads(line))
