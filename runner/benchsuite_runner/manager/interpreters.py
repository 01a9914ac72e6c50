"""Which Python runs each framework's workers."""

import os
import sys
from collections.abc import Mapping
from pathlib import Path


def interpreter_variable(framework: str) -> str:
    return f"BENCHSUITE_{framework.upper()}_PYTHON"


def python_in(environment: Path) -> Path:
    return environment / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")


def separate_environment(framework: str) -> Path:
    """Where the installer puts a framework that needs an environment of its own."""
    # In conda's base environment, `envs` holds the user's own environments.
    in_venv = sys.prefix != sys.base_prefix
    return Path(sys.prefix, "envs" if in_venv else "benchsuite-envs", framework)


def separate_interpreter(framework: str) -> Path:
    return python_in(separate_environment(framework))


def interpreter(framework: str, environment: Mapping[str, str] = os.environ) -> str:
    if named := environment.get(interpreter_variable(framework)):
        return named
    separate = separate_interpreter(framework)
    return str(separate) if separate.exists() else sys.executable
