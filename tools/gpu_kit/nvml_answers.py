"""Print, as JSON, every NVML call that benchsuite makes and its raw answer. UUIDs are left out."""

import ctypes
import json
import re
from collections.abc import Callable
from typing import Any

import pynvml

from benchsuite_runner.fingerprint.nvml import Nvml

_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def _plain(value: Any) -> Any:
    if isinstance(value, ctypes.Structure):
        return {field[0]: _plain(getattr(value, field[0])) for field in value._fields_}
    if isinstance(value, (list, tuple)):
        return [_plain(item) for item in value]
    if isinstance(value, (bytes, str)):
        return _UUID.sub("<uuid>", value.decode() if isinstance(value, bytes) else value)
    return value if value is None or isinstance(value, (int, float)) else "<handle>"


def record() -> list[dict[str, Any]]:
    calls: list[dict[str, Any]] = []
    uuids: list[str] = []

    def recording(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any) -> Any:
            entry = {"function": name, "arguments": _plain(arguments)}
            calls.append(entry)
            try:
                answer = function(*arguments)
            except pynvml.NVMLError as error:
                entry["error"] = error.value
                raise
            entry["answer"] = _plain(answer)
            if name == "nvmlDeviceGetUUID":
                uuids.append(answer)
            return answer

        return call

    queries = re.compile(r"nvml(Init$|DeviceGet|SystemGet)")
    originals = {name: value for name, value in vars(pynvml).items() if queries.match(name)}
    vars(pynvml).update({name: recording(name, value) for name, value in originals.items()})
    try:
        with Nvml() as nvml:
            nvml.driver_version()
            nvml.gpus()
            # No card has this UUID, so the search asks each for its own.
            nvml.find("")
            for handle in [nvml.find(uuid) for uuid in list(uuids)] or [nvml.find(None)]:
                if handle is not None:
                    nvml.read(handle)
    finally:
        vars(pynvml).update(originals)
    return calls


if __name__ == "__main__":
    print(json.dumps(record()))
