"""Lists the user's own modules that this process has loaded."""

import re
import sys

_NOT_THE_USERS = {*sys.stdlib_module_names, "__main__", "__mp_main__"}
_INSTALLED = re.compile(r"(site|dist)-packages")


def own_module_files() -> list[str]:
    files = (
        getattr(module, "__dict__", {}).get("__file__")
        for name, module in list(sys.modules.items())
        if not name.startswith("benchsuite_runner") and name.partition(".")[0] not in _NOT_THE_USERS
    )
    return [file for file in files if isinstance(file, str) and not _INSTALLED.search(file)]
