"""Removes paths, names and addresses from error text before it goes into a bundle."""

import contextlib
import getpass
import re
import socket
from pathlib import Path

_MAX_REASON_LENGTH = 500
_PRIVATE = (
    (re.compile(r"""(["'])(?:[A-Za-z]:[\\/]|~?/|\\\\)[^"']*\1"""), "<path>"),
    (re.compile(r"""(?<![\w/])(?:[A-Za-z]:[\\/]|~?/(?=[\w.-]+/)|\\\\)[^\s"',;)]*"""), "<path>"),
    (re.compile(r"(?<![\w=.])\d{1,3}(?:\.\d{1,3}){3}\b(?::\d+)?"), "<address>"),
    (re.compile(r"\b(?:GPU|MIG)-[0-9a-f-]{36}"), "<uuid>"),
)


def scrub(text: str) -> str:
    text = " ".join(text[: 10 * _MAX_REASON_LENGTH].split())
    names = [socket.gethostname()]
    with contextlib.suppress(OSError, KeyError, RuntimeError):
        if len(home := str(Path.home())) > 1:
            text = text.replace(home, "~")
        names.append(getpass.getuser())
    for pattern, stand_in in _PRIVATE:
        text = pattern.sub(stand_in, text)
    for name in names:
        if len(name) > 2 and name != "root":
            text = re.sub(rf"\b{re.escape(name)}\b", "<name>", text)
    return text[:_MAX_REASON_LENGTH] or "no reason given"
