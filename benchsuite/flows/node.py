"""Runs on each fleet node. Nodes may have another release, so keep its name and signature."""

import hashlib
import os
import socket
import warnings
from pathlib import Path
from typing import Any

from benchsuite import api
from benchsuite.flows.run import this_host_id


def run_here(options: dict[str, Any]) -> dict[str, Any]:
    if not os.environ.get("BENCHSUITE_HOST_ID"):
        # A cluster's nodes often share one home folder or disk image, and with it one token.
        named = f"{this_host_id()} {socket.gethostname()}"
        os.environ["BENCHSUITE_HOST_ID"] = hashlib.sha256(named.encode()).hexdigest()[:16]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        path = api.run(**options, ingest=False)["bundle"]
    notices = [str(warning.message) for warning in caught if warning.category is UserWarning]
    return {"bundle": Path(path).read_bytes(), "notices": notices}
