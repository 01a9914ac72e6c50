"""The device lines that TensorFlow, its Metal plug-in and PyTorch scripts print.

The memory in most of them is what the framework could get, which is not the card's size.
"""

import re
from collections.abc import Iterator, Sequence

from benchsuite_registry.importers import values
from benchsuite_registry.importers.decoding import Line
from benchsuite_registry.importers.parsed import Hardware, Parsed
from benchsuite_runner.schema.fingerprint import Gpu, Platform

NAME = "TensorFlow's and PyTorch's device lines"

_MODEL = r"(?P<name>[A-Za-z][\w ().+-]{1,60}?)"
_CAPABILITY = r"(?P<major>\d{1,2})\.(?P<minor>\d)"
_LINES = [
    re.compile(pattern)
    for pattern in (
        rf"device: (?P<index>\d{{1,2}}), name: {_MODEL},"
        rf"(?: pci bus id: \S{{1,20}},)? compute capability: {_CAPABILITY}",
        rf"GPU:(?P<index>\d{{1,2}}) with \d+ MB memory: {_MODEL}, "
        rf"compute capability: {_CAPABILITY}",
        rf"StreamExecutor device \((?P<index>\d{{1,2}})\): {_MODEL}, "
        rf"Compute Capability {_CAPABILITY}",
        rf"name: {_MODEL} major: (?P<major>\d{{1,2}}) minor: (?P<minor>\d)",
        rf"name: {_MODEL} computeCapability: {_CAPABILITY}",
        rf"_CudaDeviceProperties\(name='{_MODEL}'",
        rf"CUDA:(?P<index>\d{{1,2}}) \({_MODEL}, \d+(?:\.\d+)?Mi?B\)",
    )
]
_HINT = re.compile(r"apability|major:|CudaDevice|CUDA:|Metal device|^Apple M")
_METAL = re.compile(r"Metal device set to: (.{1,60})")
_APPLE = re.compile(r"Apple M\d{1,2}(?: Pro| Max| Ultra)?")
_SYSTEM_MEMORY = re.compile(r"(?:systemMemory: )?([1-9]\d{0,3})\.\d\d GB")
_SAME_START_WITHIN = 12


def parse(lines: Sequence[Line]) -> Iterator[Parsed]:
    groups: list[tuple[list[int], dict[int, Gpu], list[Gpu]]] = []
    for place, (number, text) in enumerate(lines):
        if len(text) > values.MAX_LINE_LENGTH or not _HINT.search(text):
            continue
        if metal := _metal(lines[place : place + 3]):
            yield metal
        elif found := next(filter(None, (pattern.search(text) for pattern in _LINES)), None):
            fields = found.groupdict()
            capability = f"{fields['major']}.{fields['minor']}" if "major" in fields else None
            gpu = Gpu(model=values.name(fields["name"]), compute_capability=capability)
            index = int(fields["index"]) if "index" in fields else None
            numbered = groups[-1][1] if groups else {}
            another = index in numbered and numbered[index].model != gpu.model
            if (
                not groups
                or another
                or number > groups[-1][0][-1] + _SAME_START_WITHIN
                or _timed(lines, place, groups[-1][0][-1])
            ):
                groups.append(([], {}, []))
            groups[-1][0].append(number)
            if index is None:
                groups[-1][2].append(gpu)
            else:
                groups[-1][1][index] = gpu
    for numbers, numbered, unnumbered in groups:
        # Old versions describe each card once for every session that they open.
        gpus = list(numbered.values()) or list({gpu.model: gpu for gpu in unnumbered}.values())
        yield Hardware(NAME, numbers[0], numbers[-1], values.with_gpus(gpus), lists_all=False)


def _timed(lines: Sequence[Line], place: int, since: int) -> bool:
    """Whether a progress bar lies between the line at `place` and line number `since`."""
    before = lines[max(0, place - _SAME_START_WITHIN) : place]
    return any(
        line.number > since and re.search(r"/step|it/s|s/it", line.text[:500]) for line in before
    )


def _metal(lines: Sequence[Line]) -> Hardware | None:
    """Its banner, which some posts keep only the values of."""
    text = lines[0].text.strip()
    sizes = (_SYSTEM_MEMORY.fullmatch(line.text.strip()) for line in lines[1:])
    memory = next(filter(None, sizes), None)
    named = _METAL.search(text)
    if not named and not (memory and _APPLE.fullmatch(text)):
        return None
    model = values.name(named[1] if named else text)
    fingerprint = values.with_gpus([Gpu(model=model)])
    fingerprint.platform = Platform(os="macos")
    fingerprint.memory_gib = float(memory[1]) if memory else None
    if model and _APPLE.fullmatch(model):
        fingerprint.cpu.model = model
    return Hardware(NAME, lines[0].number, lines[0].number, fingerprint, lists_all=False)
