"""`nvidia-smi -q -x`. It is scanned, not parsed: a paste is often cut off."""

import html
import re
from collections.abc import Iterator, Sequence

from benchsuite_registry.importers import values
from benchsuite_registry.importers.parsed import Hardware, Line, Parsed
from benchsuite_runner.schema.fingerprint import Gpu

NAME = "nvidia-smi -q -x"

_TAG = re.compile(r"<(/?)(\w{1,40})[^<>]{0,100}>([^<]{0,150})")


def parse(lines: Sequence[Line]) -> Iterator[Parsed]:
    gpus: list[Gpu] = []
    open_tags: set[str] = set()
    driver, first, last = None, 0, 0
    for number, text in lines:
        for tag in _TAG.finditer(text) if "</" in text or text.rstrip().endswith(">") else ():
            closes, name, content = tag.groups()
            if name in ("gpu", "mig_devices", "fb_memory_usage"):
                open_tags = open_tags - {name} if closes else open_tags | {name}
            if closes:
                continue
            if name in ("driver_version", "kmd_version"):
                if gpus:
                    yield Hardware(NAME, first, last, values.with_gpus(gpus, driver))
                gpus, driver, first = [], content, number
            elif name == "product_name" and "gpu" in open_tags:
                gpus.append(Gpu(model=values.name(html.unescape(content))))
                first, last = first or number, number
            elif name == "total" and gpus and open_tags == {"gpu", "fb_memory_usage"}:
                gpus[-1].memory_mib, last = values.count(content), number
    if gpus:
        yield Hardware(NAME, first, last, values.with_gpus(gpus, driver))
