"""Sends a bundle to a shared registry. Sending it twice stores it once, so retries are safe."""

import contextlib
import gzip
import json
import os
import ssl
from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

from benchsuite_registry.web.access import is_loopback
from benchsuite_runner.errors import BenchsuiteError, InputError
from benchsuite_runner.schema.reading import Received

_ROUTE = "/api/v1/bundles"
_RETRIES = 4
_RETRY_STATUSES = frozenset((408, 429, *range(500, 600)))
_MAX_WAIT_SECONDS = 60
_TIMEOUT_SECONDS = 120
_MAX_RESPONSE_BYTES = 2**16


def endpoint(url: str) -> str:
    try:
        parts = urlsplit(url.strip())
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable or not url.isascii() or " " in url.strip() or parts.username or parts.query:
        raise InputError(
            "the registry's address must look like http://HOST:8501, with any token in "
            "BENCHSUITE_TOKEN"
        )
    return f"{parts.scheme}://{parts.netloc}{parts.path.rstrip('/').removesuffix(_ROUTE)}{_ROUTE}"


def upload(received: Received, url: str, progress: Callable[[str], None]) -> dict[str, Any]:
    """Returns the registry's receipt."""
    headers = {"Content-Type": "application/gzip"}
    if token := os.environ.get("BENCHSUITE_TOKEN", "").strip():
        if not (token.isascii() and token.isprintable()):
            raise InputError("BENCHSUITE_TOKEN must be printable ASCII on one line")
        headers["Authorization"] = f"Bearer {token}"
    status, body = _post(endpoint(url), gzip.compress(received.content), headers, progress)
    reply: dict[str, Any] = {}
    with contextlib.suppress(ValueError, TypeError, RecursionError):
        reply = {**json.loads(body)}
    if status in (200, 201) and reply.get("bundle_id") == received.bundle_id:
        return reply
    error = str(reply.get("error") or "")[:500]
    if status in _RETRY_STATUSES:
        raise BenchsuiteError(f"the upload to {url} failed: {error or f'HTTP {status}'}")
    if not error:
        raise InputError(f"{url} returned HTTP {status} and is not a benchsuite registry")
    remedy = "; set BENCHSUITE_TOKEN" if status == 401 and "TOKEN" not in error else ""
    raise InputError(f"{url} refused the bundle: {error}{remedy}")


def _post(
    url: str, body: bytes, headers: dict[str, str], progress: Callable[[str], None]
) -> tuple[int, bytes]:
    # Imported here, so that a run that uploads nothing does not need them.
    import requests
    import urllib3

    class ReportingRetry(urllib3.Retry):
        def increment(self, *args: Any, **kwargs: Any) -> "ReportingRetry":
            retry = super().increment(*args, **kwargs)
            if response := kwargs.get("response"):
                response.close()  # Otherwise urllib3 reads the whole body, however large.
            cause = f"HTTP {response.status}" if response else root_cause(kwargs["error"])
            progress(f"The upload failed ({cause}); trying again.")
            return retry

    retry = ReportingRetry(
        _RETRIES,
        other=0,
        allowed_methods=["POST"],
        status_forcelist=_RETRY_STATUSES,
        backoff_factor=1,
        raise_on_status=False,
        retry_after_max=_MAX_WAIT_SECONDS,
    )
    local = is_loopback(urlsplit(url).hostname)
    try:
        # Unlike a session, an adapter follows no redirect, so the token goes to this URL only.
        with requests.adapters.HTTPAdapter(max_retries=retry).send(
            requests.Request("POST", url, headers, data=body).prepare(),
            timeout=_TIMEOUT_SECONDS,
            verify=ssl.get_default_verify_paths().cafile or True,
            proxies={} if local else requests.utils.get_environ_proxies(url),
        ) as response:
            return response.status_code, response.raw.read(_MAX_RESPONSE_BYTES)
    except (OSError, urllib3.exceptions.HTTPError) as error:
        cause = root_cause(error)
        if "CERTIFICATE_VERIFY_FAILED" in cause:
            raise InputError(f"the registry's certificate is not trusted: {cause}") from None
        raise BenchsuiteError(f"the upload to {url} failed: {cause}") from None


def root_cause(error: BaseException) -> str:
    """Such as `Connection refused`, without the layers that requests and urllib3 add."""
    for inner in (error.__cause__, *error.args):
        if isinstance(inner, BaseException):
            return root_cause(inner)
    return str(getattr(error, "strerror", None) or error)[:200]
