"""Reads what was typed for `ab` into its two sides."""

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from benchsuite.flows.explain_script import python_program
from benchsuite_runner.errors import InputError
from benchsuite_runner.manager.named_model import is_named
from benchsuite_runner.options import RunOptions
from benchsuite_runner.suite.workloads import WORKLOADS

# The options of a workload or a model, and their fields in `RunOptions`.
_CASE_OPTIONS = {
    "framework": "frameworks",
    "device": "devices",
    "batch": "batch_sizes",
    "variant": "variants",
    "precision": "precisions",
    "threads": "threads",
    "task": "task",
    "tokens": "tokens",
    "image_size": "image_size",
    "optimizer": "optimizer",
    "lora": "lora_rank",
}
SIDE_OPTIONS = ("python", "env", "rev", *_CASE_OPTIONS)
_MODEL = re.compile(r".*(\.py:\w+|\.keras|\.h5|\.hdf5)", re.IGNORECASE)
_PYTHON = re.compile(r"python[\d.]*(\.exe)?")
_VARIABLE = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL)


@dataclass
class SideRequest:
    """A workload or a model, which `options` name, or else a script or a module."""

    name: str
    options: RunOptions | None = None
    script: Path | None = None
    module: str | None = None
    arguments: list[str] = field(default_factory=list)
    python: str | None = None
    variables: dict[str, str] = field(default_factory=dict)
    revision: str | None = None


def side_requests(
    a: str, b: str | None, given: Mapping[str, Sequence[str | int]]
) -> list[SideRequest]:
    """An option given twice is A's, then B's. One given once applies to both, unless nothing else
    tells the sides apart: it is then B's, and a revision is A's.
    """
    for name, values in given.items():
        if len(values) > 2:
            hint = (
                '; put a side\'s variables in one, as in --env "A=1 B=2"' if name == "env" else ""
            )
            raise InputError(f"--{name} can be given twice, for A and for B, not more{hint}")
    differ = b not in (None, a) or any(len(values) == 2 for values in given.values())
    chosen: list[dict[str, str | int]] = [{}, {}]
    for name, values in given.items():
        sides: Sequence[int] = (0, 1)
        if len(values) == 1 and not differ and name not in _CASE_OPTIONS:
            sides = (0,) if name == "rev" else (1,)
        for side in sides if values else ():
            chosen[side][name] = values[-1] if side else values[0]
    requests = [_request(text, options) for text, options in zip((a, b or a), chosen, strict=True)]
    if (requests[0].options is None) != (requests[1].options is None):
        raise InputError("a script can be compared only with a script, since its step holds more")
    return requests


def _request(text: str, chosen: dict[str, str | int]) -> SideRequest:
    shown = (
        f"--{name.replace('_', '-')} {shlex.quote(str(value))}"
        for name, value in chosen.items()
        if value != ""
    )
    request = SideRequest(" ".join([text, *shown]), revision=str(chosen.get("rev", "")) or None)
    options = {
        _CASE_OPTIONS[name]: value
        for name, value in chosen.items()
        if name in _CASE_OPTIONS and (name, value) != ("lora", 0)
    }
    if _is_script(text):
        if flags := [f"--{name}" for name in chosen if name in _CASE_OPTIONS]:
            raise InputError(
                f"{flags[0]} is not for scripts; put a script's own arguments in quotes with it, "
                'as in "train.py --batch 8"'
            )
        _read_command(text, request)
    else:
        kind = "model" if _MODEL.fullmatch(text) or is_named(text) else "workloads"
        request.options = RunOptions(**{kind: text, **options})  # type: ignore[arg-type]
        if any(isinstance(each, list) and len(each) > 1 for each in vars(request.options).values()):
            raise InputError(f"{request.name} names several cases; a side is one")
        if (request.options.workloads or is_named(text)) and request.revision:
            raise InputError(f"--rev needs your own model or script, which {text} is not")
    if python := chosen.get("python"):
        request.python = python_program(Path(str(python)).expanduser())
    request.variables = _variables(str(chosen.get("env", "")))
    return request


def _is_script(text: str) -> bool:
    if text in WORKLOADS or is_named(text):
        return False
    if _MODEL.fullmatch(text):
        # The last argument of a script can look like a model.
        return bool(re.search(r"(\.py['\"]?|^-m| -m)\s", text))
    return os.path.isfile(text) or bool(re.search(r"[\s/\\.]", text.strip()))


def _read_command(text: str, request: SideRequest) -> None:
    words = [text] if os.path.isfile(text) else _words(text)
    if len(words) > 1 and _PYTHON.fullmatch(Path(words[0]).name):
        program, *words = words
        request.python = python_program(Path(program).expanduser())
    if words[0] == "-m" and len(words) > 1:
        _, request.module, *request.arguments = words
    else:
        name, *request.arguments = words
        request.script = Path(name).expanduser().resolve()


def _variables(text: str) -> dict[str, str]:
    """One variable's value may hold spaces."""
    found = [_VARIABLE.fullmatch(word) for word in _words(text)]
    matches = list(filter(None, found if all(found) else [_VARIABLE.fullmatch(text)]))
    if found and not matches:
        raise InputError(f"--env takes NAME=VALUE, not {text!r}")
    return {match[1]: match[2] for match in matches}


def _words(text: str) -> list[str]:
    try:
        return shlex.split(text.replace("\\", "\\\\") if os.name == "nt" else text)
    except ValueError as error:
        raise InputError(f"cannot read {text!r}: {str(error).lower()}") from None
