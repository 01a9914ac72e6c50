"""The fingerprint on macOS, from `sysctl` and `system_profiler`."""

import functools
import json
import re
from collections.abc import Callable

from benchsuite_runner.fingerprint.cards import output_of
from benchsuite_runner.hardware.sysctl import from_sysctl, sysctl_values
from benchsuite_runner.schema.fingerprint import Fingerprint, Gpu

_output = functools.partial(output_of, check=False)


def read(output: Callable[..., str] = _output) -> Fingerprint:
    text = output("/usr/sbin/sysctl", "-a") + "\n"
    text += output("/usr/sbin/sysctl", "sysctl.proc_translated")
    fingerprint = from_sysctl(sysctl_values(text))
    try:
        report = json.loads(output("/usr/sbin/system_profiler", "-json", "SPDisplaysDataType"))
    except ValueError:
        return fingerprint
    fingerprint.gpus = [_gpu(card) for card in report.get("SPDisplaysDataType", [])]
    fingerprint.gpu_count = len(fingerprint.gpus)
    return fingerprint


def _gpu(card: dict[str, str]) -> Gpu:
    memory = re.fullmatch(r"([1-9]\d*) ([MG])B", card.get("spdisplays_vram", ""))
    cores = str(card.get("sppci_cores", ""))
    return Gpu(
        model=card.get("sppci_model") or None,
        memory_mib=int(memory[1]) * (1024 if memory[2] == "G" else 1) if memory else None,
        cores=int(cores) if cores.isdecimal() else None,
    )
