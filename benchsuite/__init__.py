"""Measure how fast a machine trains neural networks, and compare it with others.

The names in `__all__` are the whole public Python API. They load on first use, which keeps
`benchsuite --help` quick.
"""

import importlib
from typing import TYPE_CHECKING, Any

from benchsuite_runner import __version__
from benchsuite_runner.errors import BenchsuiteError, InputError

if TYPE_CHECKING:
    from benchsuite.api import Registry, fingerprint, run, workloads

__all__ = [
    "BenchsuiteError",
    "InputError",
    "Registry",
    "__version__",
    "fingerprint",
    "run",
    "workloads",
]


def __getattr__(name: str) -> Any:
    if name in __all__:
        return getattr(importlib.import_module("benchsuite.api"), name)
    raise AttributeError(f"module 'benchsuite' has no attribute {name!r}")
