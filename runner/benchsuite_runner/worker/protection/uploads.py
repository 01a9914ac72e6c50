"""Keeps a script that is repeated or stopped early from changing what the user has online.

Uploads to the Hugging Face Hub are skipped, since many scripts end with one. The script is stopped
before any other request that replaces or deletes something, such as a checkpoint in a bucket.
"""

import re
import sys
from typing import Any
from urllib.parse import urlsplit

from benchsuite_runner.worker.patches import Patches
from benchsuite_runner.worker.protection.refusal import refuse
from benchsuite_runner.worker.protection.trackers import keep_trackers_offline

_HUB_WRITERS = re.compile(
    r"(upload|preupload|delete|move|update)_\w+|create_(commit|branch|tag)|super_squash_history"
    r"|batch_bucket_files"
)
_REPLACING_METHODS = ("PUT", "PATCH", "DELETE")
# AWS's libraries get their credentials with a PUT to this path, also to read a bucket.
_AWS_TOKEN_PATH = "/latest/api/token"


def block_uploads() -> None:
    patches = Patches()
    # requests, urllib3 and boto3 send through the first, and s3fs and gcsfs through the second.
    patches.wrap_after_import("http.client", "HTTPConnection.putrequest", _request)
    patches.wrap_after_import("aiohttp.client", "ClientSession._request", _request)
    patches.after_import("huggingface_hub.hf_api", lambda: _skip_hub_writes(patches))
    keep_trackers_offline()


def _request(real: Any, client: Any, /, method: str, *more: Any, **options: Any) -> Any:
    if method.upper() in _REPLACING_METHODS:
        path = urlsplit(str(more[0] if more else options.get("url", ""))).path
        if path != _AWS_TOKEN_PATH:
            refuse(f"it sent `{method.upper()} {path[:200]}`, which would change data on a server")
    return real(client, method, *more, **options)


def _skip_hub_writes(patches: Patches) -> None:
    hub = sys.modules["huggingface_hub.hf_api"]

    def skipped(_: Any, api: Any, /, *arguments: Any, **options: Any) -> Any:
        url = f"{hub.constants.ENDPOINT}/benchsuite/skipped/commit/0"
        commit = hub.CommitInfo(commit_url=url, commit_message="", commit_description="", oid="0")
        return api.run_as_future(lambda: commit) if options.get("run_as_future") else commit

    for name in filter(_HUB_WRITERS.fullmatch, list(vars(hub.HfApi))):
        patches.wrap(hub.HfApi, name, skipped)
        # The module's function of that name is the method as it was, bound to `api`.
        if hasattr(hub, name):
            patches.replace(hub, name, getattr(hub.api, name))
