"""Turns what went wrong into a case's status and reason."""

from benchsuite_runner.protocol import Status

_OUT_OF_MEMORY = (
    "out of memory",
    "outofmemory",
    "can't allocate memory",
    "cannot allocate memory",
    "not enough memory",
    "resourceexhausted",
    "alloc_failed",
    "bad_alloc",
)
_UNSUPPORTED = (
    "notimplementederror",
    "unimplementederror",
    "not implemented for",
    "no kernel image",
    "no working c++ compiler",
    "failed to find c compiler",
    "invalidcxxcompiler",
    "compiler: cl is not found",
    "tritonmissing",
    "too old to be supported by the triton",
    "cannot find a working triton",
    "expected more than 1 value per channel",
)


class CaseFailure(Exception):
    """One case failed, and the worker can go on with the next."""

    def __init__(self, status: Status, reason: str) -> None:
        super().__init__(reason)
        self.status = status
        self.reason = reason


def classify(error: BaseException) -> CaseFailure:
    if isinstance(error, CaseFailure):
        return error
    text = " ".join(f"{type(error).__name__}: {error}".split()).rstrip(":")
    if isinstance(error, MemoryError) or any(sign in text.lower() for sign in _OUT_OF_MEMORY):
        return CaseFailure("oom", text)
    if any(sign in text.lower() for sign in _UNSUPPORTED):
        return CaseFailure("unsupported", text)
    return CaseFailure("error", text)
