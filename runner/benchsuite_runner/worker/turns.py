"""Waits for the manager's turns, and exits when the manager does."""

import itertools
import json
import os
import queue
import signal
import sys
import threading
from collections.abc import Iterator
from typing import NoReturn

from benchsuite_runner.protocol import Turn


def turns_from_manager() -> Iterator[Turn]:
    """Takes over standard input, so that the user's code reads nothing from it."""
    pipe = os.fdopen(os.dup(0), "rb", buffering=0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    if sys.platform == "win32":
        # A read that is pending in another thread stalls the loading of DLLs there.
        return (json.loads(pipe.readline() or _exit()) for _ in itertools.count())
    lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def watch() -> None:
        for line in pipe:
            lines.put(line)
        _exit()

    threading.Thread(target=watch, daemon=True).start()
    return map(json.loads, iter(lines.get, None))


def _exit() -> NoReturn:
    if sys.platform != "win32" and os.getpgrp() == os.getpid():
        os.killpg(0, signal.SIGKILL)
    os._exit(1)
