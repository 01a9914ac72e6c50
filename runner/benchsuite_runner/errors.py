"""The errors that reach a user as one message, without a traceback."""


class BenchsuiteError(Exception):
    """Something failed. The message names the cause and, where there is one, the remedy."""


class InputError(BenchsuiteError):
    """The request or a file is at fault."""


class TooLargeError(InputError):
    """The input is past a stated limit."""


class BundleError(InputError):
    """A bundle breaks the format. `field` is the path to the value at fault."""

    def __init__(self, message: str, field: str | None = None) -> None:
        super().__init__(f"{field}: {message}" if field else message)
        self.field = field


def unreadable(path: object, error: OSError) -> InputError:
    return InputError(f"cannot read {path}: {error.strerror or error}; check the name")
