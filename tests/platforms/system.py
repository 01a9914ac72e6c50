"""benchsuite's command line on an emulated system."""

import json
import os
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

_NOT_INHERITED = ("PYTHON", "BENCHSUITE_", "VIRTUAL_ENV", "WINE", "QEMU_", "LD_")


def host_environment():
    return {k: v for k, v in os.environ.items() if not k.startswith(_NOT_INHERITED)}


@dataclass(frozen=True)
class System:
    os: str
    architecture: str
    python: list
    environment: dict
    # That of standard output when it is redirected.
    encoding: str
    # Spells a path of the host as the emulated programs do.
    path: Callable[[Path], str]
    # The working folder, which holds the data folder.
    home: Path

    def run_python(self, *arguments, status=0):
        words = (*self.python, *arguments)
        done = subprocess.run(
            [self.path(word) if isinstance(word, Path) else str(word) for word in words],
            input="",
            capture_output=True,
            encoding=self.encoding,
            cwd=self.home,
            env={**self.environment, "BENCHSUITE_DATA_DIR": self.path(self.home / "data")},
            timeout=1800,
            check=False,
        )
        assert "Traceback" not in done.stderr, done.stderr
        assert done.returncode == status, done.stderr
        return done

    def run(self, *arguments, status=0):
        return self.run_python("-m", "benchsuite", *arguments, status=status)

    def as_json(self, *arguments):
        return json.loads(self.run(*arguments, "--json").stdout)

    def sql(self, query, *options, status=0):
        # Under emulation, starting the query's process can take longer than the default limit.
        return self.run("sql", query, "--timeout", 600, *options, status=status)

    def rows(self, query):
        return json.loads(self.sql(query, "--json").stdout)
