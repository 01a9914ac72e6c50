"""Runs the command line, and says what it cost."""

import os
import subprocess
import sys
import time


def command(*arguments: object) -> tuple[float, float]:
    """A whole command's seconds, and its peak memory in MiB."""
    began = time.perf_counter()
    words = [sys.executable, "-m", "benchsuite", *map(str, arguments)]
    process = subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = status
    assert status == 0
    return time.perf_counter() - began, usage.ru_maxrss / 1024
