"""Hardware in `Key: value` lines, as many tools print it and as people type it.

The tools are `transformers env`, `diffusers-cli env`, `accelerate env`, `yolo checks`, Lightning's
issue template, neofetch, fastfetch, dxdiag, systeminfo and rocm-smi.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from benchsuite_registry.importers import model_names, values
from benchsuite_registry.importers.parsed import Hardware, Line, Parsed
from benchsuite_runner.hardware.names import architecture_name
from benchsuite_runner.schema.fingerprint import Fingerprint, Gpu

NAME = "an environment report"

_KEYS = {
    "gpu": r"[gx]pu(?: \d| type| model(?: and memory)?|\(s\))?|graphics card|accelerator|card name",
    "card": r"gpu\[\d{1,2}\]\s{0,20}: (?:device name|card series)",
    "gpus": r"gpu count",
    "cpu": r"cpu(?: model)?|processor",
    "cpus": r"cpu count",
    "sockets": r"processor\(s\)",
    "memory": r"(?:system )?ram|memory|total physical memory",
    "system": r"platform|os|system type",
    "driver": r"driver version",
}
# A key starts its line, or follows a list's mark or neofetch's logo.
_FIELD = re.compile(
    r"(?:^[\s*`•-]{0,40}|\S {2,40})(?:"
    + "|".join(f"(?P<{name}>{pattern})" for name, pattern in _KEYS.items())
    + r")[*`]{0,2}(?: ?:[*`]{0,2}\s{0,40}| {2,40})(?P<value>.{0,200})$",
    re.IGNORECASE,
)
_HINT = re.compile(
    r"(?i:[cgx]pu|ram|memory|card|process|platform|accelerator|system type|driver)|OS"
)
_LOG = re.compile(r"it/s|s/it|/step|[Ee]poch|ETA|_runtime")
_ARCHITECTURE = re.compile(r"(?<![a-z\d])(x86_64|x64|amd64|arm64|aarch64)(?![a-z\d])", re.I)
_MAX_GAP_LINES, _MAX_FIELDS, _MAX_LENGTH = 60, 100, 300


class _ReportLine(NamedTuple):
    line: int
    kind: str
    key: str
    value: str


def parse(lines: Sequence[Line]) -> Iterator[Parsed]:
    report: list[_ReportLine] = []
    for item in _fields(lines):
        is_new = item is None or (item.kind == "cpu" and any(f.kind == "cpu" for f in report))
        is_far = item and report and item.line > report[-1].line + _MAX_GAP_LINES
        if is_new or is_far or len(report) > _MAX_FIELDS:
            yield from _hardware(report)
            report = []
        report += [item] if item else []
    yield from _hardware(report)


def _fields(lines: Sequence[Line]) -> Iterator[_ReportLine | None]:
    """None for a line of a log, which ends a report."""
    in_gpu_list = False
    for number, text in lines:
        if len(text) > _MAX_LENGTH or _LOG.search(text):
            yield None
            continue
        if in_gpu_list and ":" not in text and model_names.is_gpu(text):
            yield _ReportLine(number, "gpu", "listed", text.strip(" \t-*"))
            continue
        in_gpu_list = False
        if _HINT.search(text) and (found := _FIELD.search(text)):
            kind, value = next(name for name in _KEYS if found[name]), found["value"].strip(" `*")
            # The numbered lines of `nvidia-smi -L` and collect_env are left to their parsers.
            if re.fullmatch(r"(?i)gpu \d", found[kind]) and "[" not in value:
                continue
            in_gpu_list = kind == "gpu" and not value
            is_model = {"gpu": model_names.is_gpu, "cpu": model_names.is_cpu}.get(kind, bool)
            if is_model(value) and not re.match(r"\d+ with ", value):
                yield _ReportLine(number, kind, found[kind].lower(), value)


def _hardware(report: Sequence[_ReportLine]) -> Iterator[Hardware]:
    first = {item.kind: item.value for item in reversed(report)}
    if not {"gpu", "card", "cpu", "sockets"} & first.keys():
        return
    driver = first.get("driver") if "card" in first else None
    fingerprint = values.with_gpus(_gpus(report, values.count(first.get("gpus"))), driver)
    _add_cpu(fingerprint, first)
    fingerprint.memory_gib = values.gibibytes(first.get("memory"))
    if fingerprint != Fingerprint():
        lists_all = "card" in first or any(item.key == "listed" for item in report)
        used = [item.line for item in report if item.kind not in ("system", "driver")]
        yield Hardware(NAME, used[0], used[-1], fingerprint, lists_all, typed=True)


def _gpus(report: Sequence[_ReportLine], count: int | None) -> list[Gpu]:
    """dxdiag lists a card for each screen, and rocm-smi under two keys."""
    found: dict[object, Gpu] = {}
    for item in (item for item in report if item.kind in ("gpu", "card")):
        several = re.fullmatch(r"(\d{1,2}) ?[x×*] ?(.*)|(.*?) ?[x×*] ?(\d)", item.value)
        model = (several[2] or several[3]) if several else item.value
        memory = re.search(r", (\d{3,6}) ?MiB", model)
        gpu = Gpu(model=values.name(model_names.without_details(model)))
        gpu.memory_mib = values.count(memory[1]) if memory else None
        identity = item.key.partition("]")[0] if item.kind == "card" else gpu.model
        identity = str(item.line) if item.key == "listed" else identity
        for number in range(int(several[1] or several[4]) if several else 1):
            found.setdefault((identity, number), gpu)
    gpus = list(found.values())
    return gpus * min(count, 64) if count and len(gpus) == 1 else gpus


def _add_cpu(fingerprint: Fingerprint, first: dict[str, str]) -> None:
    cpu, described = fingerprint.cpu, first.get("cpu", "")
    threads = re.search(r"\((\d{1,4})(?: CPUs)?\)", described)
    cpu.model = values.name(model_names.without_details(described))
    cpu.logical_cpus = values.count(threads[1] if threads else first.get("cpus"))
    cpu.sockets = values.count(first.get("sockets"))
    if architecture := _ARCHITECTURE.search(first.get("system", "")):
        cpu.architecture = architecture_name(architecture[1])
