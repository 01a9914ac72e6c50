"""A watched script's trace as a file, which can be explained again on any machine."""

import gzip
import io
import json
import re
import zlib
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal

from pydantic import TypeAdapter

from benchsuite_registry.analysis.diagnosis.explanation import Explanation
from benchsuite_registry.analysis.diagnosis.gpu_evidence import watched_evidence
from benchsuite_registry.analysis.diagnosis.rank_trace import rank_traces
from benchsuite_registry.analysis.diagnosis.ranks import slowest_rank
from benchsuite_registry.analysis.doctor.diagnosis import Diagnosis
from benchsuite_registry.analysis.gpu_trace.division import mean_step
from benchsuite_registry.analysis.gpu_trace.gpu_step import GpuStep
from benchsuite_registry.reports.profiler_file import read_events, unpacked
from benchsuite_runner.errors import InputError, TooLargeError, unreadable
from benchsuite_runner.privacy import mask, masked
from benchsuite_runner.schema.fingerprint import Fingerprint
from benchsuite_runner.trace import Trace

_MOST_BYTES = 2**28


@dataclass
class Recording:
    name: str
    trace: Trace
    machine: Fingerprint
    doctor: Diagnosis | None = None
    trace_format: Literal[1] = 1
    # For each rank, the mean of its steps under the framework's profiler.
    gpu: dict[int, GpuStep] = field(default_factory=dict)
    # As the user would type them, with their secrets masked. A module has no `script`.
    script: str = ""
    arguments: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        """The profiler's own JSON is large and names the host, so only its mean step is kept."""
        while self.trace.profiler_traces:
            rank, text = self.trace.profiler_traces.popitem()
            try:
                step = mean_step(read_events(io.BytesIO(text.encode())))
            except InputError as error:
                self.trace.facts.problems.append(f"could not read the profiler's trace: {error}")
                continue
            if not step.on_gpu:
                self.trace.facts.problems.append("got no kernels from the framework's profiler")
                continue
            self.gpu[rank] = step

    @cached_property
    def explanation(self) -> Explanation:
        evidence = slowest_rank(
            [watched_evidence(r, self.gpu.get(r.rank)) for r in rank_traces(self.trace)]
        )
        return Explanation(self.name, evidence, self.machine, self.doctor)

    def to_bytes(self) -> bytes:
        """Masked. It holds the text of the script's own files."""
        fields = masked(
            _RECORDING.dump_python(self, mode="json"), but=("samples", "steps", "machine")
        )
        sources = fields["trace"]["sources"]
        fields["trace"]["sources"] = {mask(name): text for name, text in sources.items()}
        return gzip.compress(json.dumps(fields, separators=(",", ":")).encode(), mtime=0)


_RECORDING = TypeAdapter(Recording)


def is_recording(path: Path) -> bool:
    """Whether it is one of these, rather than a profiler's trace. Its content decides."""
    try:
        with path.open("rb") as file:
            head = unpacked(file).read(4096)
    except (OSError, EOFError, zlib.error):
        return path.suffix == ".trace" and not path.is_dir()
    return bool(re.match(rb'\{"name": ?".*?", ?"trace": ?\{', head))


def read_recording(path: Path) -> Recording:
    try:
        with gzip.open(path) as file:
            if len(content := file.read(_MOST_BYTES + 1)) > _MOST_BYTES:
                raise TooLargeError(f"{path} holds more than {_MOST_BYTES >> 20} MiB")
        recording = _RECORDING.validate_json(content)
        _ = recording.explanation  # It fails on a number that refers to no stack or frame.
    except (gzip.BadGzipFile, EOFError, zlib.error, ValueError, IndexError, AssertionError):
        raise InputError(
            f"{path} is not a whole trace of this version of benchsuite; "
            "`explain --script FILE --save NAME.trace` saves one"
        ) from None
    except OSError as error:
        raise unreadable(path, error) from None
    return recording
