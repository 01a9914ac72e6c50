"""Which Python runs each framework's workers."""

import os
import sys
from pathlib import Path


def interpreter_variable(framework: str) -> str:
    return f"BENCHSUITE_{framework.upper()}_PYTHON"


def separate_interpreter(framework: str) -> Path:
    """Where the installer puts a framework that needs an environment of its own."""
    program = "Scripts/python.exe" if sys.platform == "win32" else "bin/python"
    return Path(sys.prefix, "envs", framework, program)


def interpreter(framework: str) -> str:
    if named := os.environ.get(interpreter_variable(framework)):
        return named
    separate = separate_interpreter(framework)
    return str(separate) if separate.exists() else sys.executable
