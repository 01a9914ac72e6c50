"""Discovery's trial operations on a device, any of which may abort the process."""

import traceback
from collections.abc import Callable, Mapping

from benchsuite_runner.protocol import Emit, Progress
from benchsuite_runner.worker.failures import classify


class DeviceChecks:
    """Names each check before it runs. If the worker dies, the manager starts another and tells
    it which checks were `fatal`, and why.
    """

    def __init__(self, fatal: Mapping[str, str], emit: Emit) -> None:
        self._fatal, self._emit = fatal, emit

    def failure(self, name: str, check: Callable[[], None]) -> str | None:
        """Why the check fails, if it does."""
        if name in self._fatal:
            return self._fatal[name]
        self._emit(Progress("checking", name))
        try:
            check()
        except Exception as error:
            traceback.print_exc()
            return classify(error).reason
        finally:
            self._emit(Progress("working"))
        return None
