"""lscpu: flat, indented or JSON. In an unknown language, fields are recognised by their values."""

import contextlib
import itertools
import json
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from benchsuite_registry.importers import values, vocabulary
from benchsuite_registry.importers.parsed import Hardware, Line, Parsed
from benchsuite_runner.hardware.arm import SMALLEST_SOCKET
from benchsuite_runner.hardware.cpuinfo import instruction_sets
from benchsuite_runner.hardware.names import architecture_name
from benchsuite_runner.schema.fingerprint import Cpu, Fingerprint

NAME = "lscpu"

_ROLES = {label: role for role, labels in vocabulary.LSCPU.items() for label in labels}
_ARCHITECTURE = re.compile(
    r"x86_64|i[3-6]86|aarch64|armv\dl?|ppc64(le)?|s390x?|riscv64|loongarch64"
)
_VENDOR = re.compile(r"GenuineIntel|AuthenticAMD|HygonGenuine|ARM|APM|Apple|Nvidia|NVIDIA|Qualcomm")
_MODEL = re.compile(r"Intel\b|AMD |Cortex-|Neoverse-|POWER\d|ARMv\d|Xeon|EPYC|Ryzen|Kunpeng")
_CPU_LIST = re.compile(r"0([-,]\d+)*")
_JSON_ENTRY = re.compile(
    r'"field":\s*("(?:[^"\\]|\\.){0,100}"),\s*"data":\s*("(?:[^"\\]|\\.){0,8000}")'
)
_JSON_SYNTAX = re.compile(r'[ \t{}\[\],]*(?:"children":[ \t{}\[\],]*)?')
_CPUINFO_KEYS = {"processor", "vendor_id", "cpu cores"}
_MAX_DUMP_LINES = 200


@dataclass
class _LscpuEntry:
    line: int
    key: str
    value: str
    role: str | None


def parse(lines: Sequence[Line]) -> Iterator[Parsed]:
    for entries in _dumps(_as_text(lines)):
        if not any(entry.key in _CPUINFO_KEYS for entry in entries) and (cpu := _cpu(entries)):
            known = [entry.line for entry in entries if entry.role]
            yield Hardware(NAME, known[0], known[-1], Fingerprint(cpu=cpu), bool(cpu.logical_cpus))


def _as_text(lines: Sequence[Line]) -> Iterator[Line]:
    """The paste, with the entries of `lscpu --json` rewritten as plain lines."""
    field = ""
    for line in lines:
        if '"field"' in line.text or (field and '"data"' in line.text):
            text = field + line.text
            field = "" if '"data"' in text else text[-200:]
            for key, value in _JSON_ENTRY.findall(text[: 2**18]):
                with contextlib.suppress(ValueError):
                    label = json.loads(key).rstrip(": ：")
                    yield Line(line.number, f"{label}: {json.loads(value)}")
        elif len(line.text) <= values.MAX_LINE_LENGTH and not _JSON_SYNTAX.fullmatch(line.text):
            yield line


def _dumps(lines: Iterator[Line]) -> Iterator[list[_LscpuEntry]]:
    """Each run of `key: value` lines that starts with an lscpu field."""
    run: list[_LscpuEntry] = []
    wrapped = ""
    for line in lines:
        if not run and ":" not in line.text:
            continue
        pair = values.labelled(line)
        if pair is None and run and _continues(line.text):
            # lscpu wraps in the middle of a word, so the pieces join with nothing between.
            run[-1].value = wrapped = (wrapped + line.text.lstrip())[: values.MAX_LINE_LENGTH]
            continue
        role = None
        if pair:
            role = "architecture" if _ARCHITECTURE.fullmatch(pair[1]) else _ROLES.get(pair[0])
        if run and (pair is None or role == "architecture" or len(run) > _MAX_DUMP_LINES):
            yield run
            run = []
        if pair and (run or role or pair[0] in _CPUINFO_KEYS):
            run.append(_LscpuEntry(line.number, *pair, role))
            wrapped = line.text.partition(":")[2].lstrip()
    if run:
        yield run


def _continues(text: str) -> bool:
    return text.startswith(" " * 8) or bool(re.fullmatch(r"[\d.]*G?H?z", text.strip()))


def _cpu(entries: list[_LscpuEntry]) -> Cpu | None:
    _infer_roles(entries)

    def fields(role: str) -> list[str]:
        return [entry.value for entry in entries if entry.role == role]

    counts = (values.count(text) for text in fields("cpus") if text.isdecimal())
    cpus = next(filter(None, counts), None)
    models = _names(fields("model")) or _names(fields("bios_model")[:1])
    has_topology = cpus and (fields("cores") or fields("architecture"))
    if not has_topology and not any(map(_MODEL.search, models)):
        return None
    architecture = next(map(architecture_name, _names(fields("architecture"))), None)
    vendor = next((entry.value for entry in entries if _VENDOR.fullmatch(entry.value)), None)
    cores, sockets = _topology(entries)
    is_arm = vendor == "ARM" or (architecture or "").startswith(("arm", "aarch"))
    if is_arm and cores and (not sockets or cores / sockets < SMALLEST_SOCKET):
        sockets = 1
    return Cpu(
        model=values.name(" + ".join(dict.fromkeys(models))),
        vendor=vendor,
        architecture=architecture,
        sockets=sockets,
        physical_cores=cores if cores and cores <= (cpus or cores) else None,
        logical_cpus=cpus,
        instruction_sets=instruction_sets(" ".join(fields("flags")).split()),
    )


def _names(texts: list[str]) -> list[str]:
    return [name for text in texts if (name := values.name(text))]


def _topology(entries: list[_LscpuEntry]) -> tuple[int | None, int | None]:
    """Cores and sockets. Each kind of core has a block of its own, and the blocks add up."""
    blocks: list[list[int]] = []
    sockets = None
    for entry in entries:
        number = values.count(entry.value)
        if entry.role == "cores" and number:
            blocks.append([number])
        elif entry.role in ("sockets", "groups") and number and blocks:
            blocks[-1].append(number)
            sockets = number if entry.role == "sockets" else sockets
    if not blocks or any(len(block) == 1 for block in blocks):
        return None, sockets
    cores = sum(map(math.prod, blocks))
    return cores if cores < 2**20 else None, sockets


def _infer_roles(entries: list[_LscpuEntry]) -> None:
    """Recognise fields with unknown labels from their values and their order."""
    have = {entry.role for entry in entries}
    if "architecture" not in have:
        return
    for entry, after in itertools.pairwise(entries):
        if "cpus" not in have and entry.value.isdecimal() and _CPU_LIST.fullmatch(after.value):
            entry.role = "cpus"
            have.add("cpus")
    unknown = (e for e in entries if not e.role and not _VENDOR.fullmatch(e.value))
    model = next((entry for entry in unknown if _MODEL.search(entry.value)), None)
    if model and "model" not in have:
        model.role = "model"
    cpus = next((values.count(entry.value) for entry in entries if entry.role == "cpus"), None)
    if cpus and not {"cores", "sockets"} <= have and "groups" not in have:
        for three in zip(entries, entries[1:], entries[2:], strict=False):
            threads, cores, sockets = (e.value.isdecimal() and values.count(e.value) for e in three)
            # With efficiency cores, not every core has all the threads.
            if threads and cores and sockets and threads in (1, 2, 4, 8):
                fits = cores * sockets <= cpus <= threads * cores * sockets
                if fits and three[0].role != "cpus":
                    three[1].role, three[2].role = "cores", "sockets"
                    break
