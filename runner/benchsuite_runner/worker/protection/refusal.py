"""Stops a script before a write that can be neither redirected nor skipped."""

import os
from typing import NoReturn

from benchsuite_runner.protocol import REFUSAL_VARIABLE

# Read now, since a script may clear its environment.
REFUSALS = os.environ.get(REFUSAL_VARIABLE, "")


def refuse(what: str) -> NoReturn:
    """`what` ends the manager's sentence "the script was stopped before ..."."""
    partial = os.path.join(REFUSALS, str(os.getpid()))
    with open(partial, "w", encoding="utf-8", errors="replace") as file:
        file.write(what)
    os.rename(partial, f"{partial}.txt")
    os._exit(1)
