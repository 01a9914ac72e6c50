"""`python -m torch.utils.collect_env`. The lscpu inside it is left to the lscpu parser."""

import re
from collections.abc import Iterator, Sequence

from benchsuite_registry.importers import values
from benchsuite_registry.importers.parsed import Hardware, Line, Parsed
from benchsuite_runner.hardware.names import architecture_name, tidy
from benchsuite_runner.schema.fingerprint import Fingerprint, FrameworkSoftware, Gpu

NAME = "torch.utils.collect_env"

_NO_VALUE = re.compile(r"No CUDA|Could not collect|N/A|None", re.IGNORECASE)
_NUMBERED_GPU = re.compile(r"\s*GPU \d{1,2}: (.*)")
_XPU = re.compile(r"_XpuDeviceProperties\(name='([^']{1,100})'")
_MACHINE = re.compile(r"\b(x86_64|arm64|aarch64|ppc64le)\b")
_MAX_REPORT_LINES = 120


def parse(lines: Sequence[Line]) -> Iterator[Parsed]:
    starts = [n for n, line in enumerate(lines) if line.text.lstrip().startswith("PyTorch version")]
    for start, end in zip(starts, [*starts[1:], len(lines)], strict=False):
        report = list(values.short(lines[start : min(end, start + _MAX_REPORT_LINES)]))
        fields = values.labelled_fields(report)
        if "gpu models and configuration" in fields:
            last = next(n for n, text in report if "gpu models" in tidy(text).casefold())
            yield Hardware(NAME, report[0].number, last, _fingerprint(report, fields))


def _fingerprint(report: list[Line], fields: dict[str, str]) -> Fingerprint:
    fingerprint = values.with_gpus(
        list(_gpus(report)) or _intel_gpus(report), fields.get("nvidia driver version")
    )
    fingerprint.software.frameworks["torch"] = FrameworkSoftware(
        version=values.version(fields.get("pytorch version")),
        python=values.version(fields.get("python version")),
    )
    system = f"{fields.get('os', '')} {fields.get('python platform', '')}".lower()
    for name in ("linux", "macos", "windows", "wsl"):
        if name in system:
            fingerprint.platform = fingerprint.platform.model_copy(update={"os": name})
    if machine := _MACHINE.search(system):
        fingerprint.cpu.architecture = architecture_name(machine[1])
    heading = next((n for n, line in enumerate(report) if line.text.strip() == "CPU:"), len(report))
    for index, line in enumerate(report[heading + 1 : heading + 14]):
        # Windows names it in a field, and macOS in a bare line.
        if named := re.match(r"\s*Name ?[:=](.*)", line.text):
            fingerprint.cpu.model = values.name(named[1])
        elif index == 0 and not re.search("[:=]", line.text) and not _NO_VALUE.search(line.text):
            fingerprint.cpu.model = values.name(line.text)
    return fingerprint


def _gpus(report: list[Line]) -> Iterator[Gpu]:
    in_gpu_list = False
    for _, text in report:
        if "GPU models and configuration" in text:
            in_gpu_list, text = True, text.partition(":")[2]
        elif not in_gpu_list or "MIG " in text:
            continue
        numbered = _NUMBERED_GPU.match(text)
        if not numbered and ":" in text:
            return
        model = values.name(re.sub(r" \((gfx|UUID).*", "", numbered[1] if numbered else text))
        if model and not _NO_VALUE.fullmatch(model):
            yield Gpu(model=model)


def _intel_gpus(report: list[Line]) -> list[Gpu]:
    """Those that PyTorch detected. An integrated one counts only where there is no other."""
    found = (_XPU.search(text) for _, text in report)
    gpus = [Gpu(model=values.name(each[1])) for each in found if each]
    return [gpu for gpu in gpus if re.search(r"\b[AB]\d{2,3}|Max", gpu.model or "")] or gpus
