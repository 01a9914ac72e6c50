"""Lines that say where a log ran: a framework's messages, and the poster's headings."""

import bisect
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from benchsuite_registry.importers import model_names, values
from benchsuite_registry.importers.parsed import Hardware, Line
from benchsuite_runner.schema.fingerprint import Gpu

_NO_GPU = re.compile(
    r"GPU available: \w+.{0,12}, used: False|Skipping registering GPU devices"
    r"|GPU will not be used|failed call to cuInit|Num GPUs Available: +0|no accelerator is found"
    r"|(?:Is )?CUDA (?:is )?available ?[:?=]+ ?False|cuda\.is_available\(\)\W{1,6}False"
    r"|CUDA (?:is )?not available|Torch not compiled with CUDA|Using GPU in script\?: *no\b"
    r"|PyTorch version \(GPU\?\): \S+ \(False\)|CUDA_VISIBLE_DEVICES=(?:-1|\"\"|'')"
    r"|torch-[\w.+]{1,40} CPU\b|\b(?:use_cpu|no_cuda)=True|^Please install GPU version",
    re.IGNORECASE,
)
_DEVICE = re.compile(
    r"\bdevice(?: is|:| ?=)? ?(?:type=)?['\"(]?(cpu|cuda|mps|xpu)\b(?::\d)?['\")]{0,2}(?:$|,? )"
    r"|\b(?:using|(?:running|training) on) (?:the )?(cpu|cuda|mps|xpu)(?::\d)?(?: device)?\W*$"
    r"|available: True \((cuda|mps)\), used: True|Is (XPU) available: True"
    r"|torch-[\w.+]{1,40} (CUDA|MPS|XPU)\b|(GPU) available: True, used: True"
    r"|(?:Created (?:TensorFlow )?|Default GPU )device.{0,60}device:(GPU)",
    re.IGNORECASE,
)
# Code names devices too, without having run.
_CODE = re.compile(r"\b(?:if|else|assert|raise)\b|\.to\(|\bprint\(")
_HINT = re.compile("[cgx]pu|cuda|mps|cuinit|accelerator is")
_HEADING = re.compile(r"#{1,6} .*|\*\*.*\*\*:?|.*:|[-=]{2,}.*[-=]{2,}|[\w ()/+.,-]{2,45}")
_WITHOUT_GPU = re.compile(r"\b(?:without|no|w/o) (?:the |a )?(?:gpu|cuda)\b", re.IGNORECASE)
_KIND = re.compile(r"\b(cpu|gpu|cuda|mps|xpu|metal)s?\b", re.IGNORECASE)
_NOT_A_HEADING = re.compile(
    r"\b(?:usage|util\w*|load|info\w*|spec\w*|version|driver|models?|memory|mem|temp\w*|available"
    r"|output of|but|than|vs|count|name|type|import|why|how|not)\b|\b(?:is|are|has|have)\b[^:]*$"
    r"|^\s*[-*] |(?:cuda|gpu)[ -]v?\d+\.\d",
    re.IGNORECASE,
)
_EPOCH_HEADING = re.compile(r"Epoch [\d/]{1,20}")
_APPLE = re.compile(r"(?:apple )?(m\d\b.*)", re.IGNORECASE)
_MAX_HEADING_LENGTH, _LIST_LINES = 80, 6


class DeviceLine(NamedTuple):
    """`device` may be `gpu`, for any kind. `cpu` and `gpu` are the models that a heading names."""

    line: int
    device: str
    is_heading: bool = False
    cpu: str | None = None
    gpu: str | None = None

    @property
    def model(self) -> str | None:
        return self.gpu or self.cpu


def device_lines(
    lines: Sequence[Line], hardware: Sequence[Hardware], labels: dict[int, str], timed: list[int]
) -> list[DeviceLine]:
    """`labels` are the durations', which are headings of their own. `timed` lines are in order."""
    spans = sorted((dump.first, dump.last) for dump in hardware if dump.lists_all or dump.typed)
    found: list[DeviceLine] = []
    for index, (number, text) in enumerate(lines):
        new = _message(number, text) if len(text) < 500 and _HINT.search(text.lower()) else None
        if text.strip() == "False" and index and "cuda.is_available()" in lines[index - 1].text:
            new = DeviceLine(number, "cpu")
        elif new is None and number in labels:
            new = _heading(number, labels[number])
        elif new is None and len(text) <= _MAX_HEADING_LENGTH and _HEADING.fullmatch(text.strip()):
            # `CPU:` also stands above the CPU's part of a report.
            dump = bisect.bisect(spans, (_next_of(timed, number), 0)) - 1
            is_of_dump = dump >= 0 and number <= spans[dump][1]
            if not is_of_dump and not (index and "XNNPACK" in lines[index - 1].text):
                new = _heading(number, text)
        if new:
            last = found[-1] if found and _next_of(timed, found[-1].line) >= number else None
            found[len(found) - bool(last) :] = _joined(last, new)
    return found


def _next_of(timed: list[int], line: int) -> int:
    index = bisect.bisect_left(timed, line)
    return timed[index] if index < len(timed) else 2**62


def _joined(last: DeviceLine | None, new: DeviceLine) -> list[DeviceLine]:
    """For two lines with no timing between them."""
    if last is None:
        return [new]
    if last.model and new.model and new.line <= last.line + _LIST_LINES:
        # A list of one machine's parts.
        cpu, gpu = new.cpu or last.cpu, new.gpu or last.gpu
        return [DeviceLine(last.line, "gpu" if gpu else "cpu", True, cpu, gpu)]
    # TensorFlow announces the GPU even to a script that then chooses the CPU.
    is_chosen = last.is_heading and last.device == "cpu" and not last.model
    return [last] if is_chosen and not new.is_heading else [last, new]


def _message(number: int, text: str) -> DeviceLine | None:
    if _CODE.search(text) and "Warning" not in text:
        return None
    if _NO_GPU.search(text) and "TPU" not in text:
        return DeviceLine(number, "cpu")
    if named := _DEVICE.search(text):
        return DeviceLine(number, next(filter(None, named.groups())).lower())
    return None


def _heading(number: int, text: str) -> DeviceLine | None:
    if _EPOCH_HEADING.fullmatch(text):
        return None
    gpus, cpus = model_names.gpus_in(text), model_names.cpus_in(text)
    kinds = {kind.lower() for kind in _KIND.findall(_WITHOUT_GPU.sub("cpu", text))}
    is_unclear = len(gpus) > 1 or len(cpus) > 1 or ("cpu" in kinds and len(kinds) > 1)
    if not (gpus or cpus or kinds) or is_unclear or _NOT_A_HEADING.search(text):
        return None
    cpu, gpu = next(iter(cpus), None), next(iter(gpus), None)
    if gpu and (chip := _APPLE.fullmatch(gpu)):
        cpu = gpu = f"Apple {chip[1].title()}"
    usual = "gpu" if gpu or kinds else "cpu"
    return DeviceLine(number, min(kinds - {"gpu", "metal"}, default=usual), True, cpu, gpu)


def machines_in_headings(
    found: Sequence[DeviceLine], hardware: Sequence[Hardware], timed: list[int]
) -> Iterator[Hardware]:
    """Those that no dump describes, and that have a timing below them."""
    models = {model for dump in hardware for model in model_names.models_of(dump.fingerprint)}
    named = [each for each in found if each.model]
    for each, end in zip(named, [*(each.line for each in named[1:]), 2**62], strict=False):
        if _next_of(timed, each.line) < end and not any(
            model_names.is_part_of(each.model or "", known) for known in models
        ):
            fingerprint = values.with_gpus([Gpu(model=each.gpu)] if each.gpu else [])
            fingerprint.cpu.model = each.cpu
            yield Hardware("a heading", each.line, each.line, fingerprint, False, typed=True)
