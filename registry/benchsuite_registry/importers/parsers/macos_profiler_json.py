"""macOS's `system_profiler -json`. It is read by its keys, so a cut or quoted one works too."""

import re
from collections.abc import Iterator, Sequence

from benchsuite_registry.importers import values
from benchsuite_registry.importers.parsed import Hardware, Line, Parsed
from benchsuite_runner.schema.fingerprint import Cpu, Gpu, Platform

NAME = "macOS system_profiler as JSON"

_FIELD = re.compile(
    r'"(chip_type|cpu_type|number_processors|physical_memory|sppci_model|sppci_cores)" ?: ?'
    r'"?([^",}]{1,100})'
)
_MAX_GAP_LINES = 200


def parse(lines: Sequence[Line]) -> Iterator[Parsed]:
    reports: list[list[tuple[int, str, str]]] = []
    for number, text in lines:
        for key, value in _FIELD.findall(text) if '"' in text and "_" in text else ():
            last = reports[-1] if reports else []
            is_repeated = not key.startswith("sppci") and any(key == each[1] for each in last)
            if not last or is_repeated or len(last) > 100 or number > last[-1][0] + _MAX_GAP_LINES:
                reports.append([])
            reports[-1].append((number, key, value))
    for report in reports:
        fields = {key: value for _, key, value in report}
        gpus = [Gpu(model=values.name(value)) for _, key, value in report if key == "sppci_model"]
        if len(gpus) == 1:
            gpus[0].cores = values.count(fields.get("sppci_cores"))
        fingerprint = values.with_gpus(gpus)
        fingerprint.cpu, fingerprint.platform = _cpu(fields), Platform(os="macos")
        fingerprint.memory_gib = values.gibibytes(fields.get("physical_memory"))
        if gpus or fingerprint.cpu.model:
            yield Hardware(NAME, report[0][0], report[-1][0], fingerprint)


def _cpu(fields: dict[str, str]) -> Cpu:
    """`proc 11:5:6` is all the cores, then the performance and the efficiency ones."""
    counts = [
        values.count(part) for part in re.findall(r"\d+", fields.get("number_processors", ""))
    ]
    total, performance, efficiency = (*counts, None, None, None)[:3]
    is_apple = "chip_type" in fields
    return Cpu(
        model=values.name(fields.get("chip_type") or fields.get("cpu_type")),
        vendor="Apple" if is_apple else None,
        architecture="aarch64" if is_apple else None,
        physical_cores=total,
        performance_cores=performance,
        efficiency_cores=efficiency,
    )
