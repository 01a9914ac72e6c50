"""Sends a bundle to a shared registry. Sending it twice stores it once, so retries are safe."""

import gzip
import http.client
import json
import os
import ssl
import time
import urllib.error
import urllib.request
from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

from benchsuite_registry.web.access import is_loopback
from benchsuite_runner.errors import BenchsuiteError, InputError
from benchsuite_runner.schema.reading import Received

_ROUTE = "/api/v1/bundles"
_WAITS = (1, 2, 4, 8)
_LONGEST_WAIT = 60
_TIMEOUT_SECONDS = 120
_ANSWER_BYTES = 2**16


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """A redirect would take the token somewhere that the user did not name."""

    def redirect_request(self, *_: Any) -> None:
        return None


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


def upload(
    received: Received,
    url: str,
    progress: Callable[[str], None],
    sleep: Callable[[float], None] = time.sleep,
) -> dict[str, Any]:
    """The registry's receipt."""
    headers = {"Content-Type": "application/gzip"}
    if token := os.environ.get("BENCHSUITE_TOKEN", "").strip():
        if not (token.isascii() and token.isprintable()):
            raise InputError("BENCHSUITE_TOKEN must be printable ASCII on one line")
        headers["Authorization"] = f"Bearer {token}"
    request = urllib.request.Request(endpoint(url), gzip.compress(received.content), headers)
    for wait in (*_WAITS, None):
        status, answer, asked_wait = _send(request)
        if status in (200, 201) and answer.get("bundle_id") == received.bundle_id:
            return answer
        cause = str(
            answer.get("error") or f"it answered {status}, and is not a benchsuite registry"
        )
        if status is not None and status not in (408, 429) and status < 500:
            remedy = "; set BENCHSUITE_TOKEN" if status == 401 and "TOKEN" not in cause else ""
            raise InputError(f"{url} refused the bundle: {cause[:500]}{remedy}")
        if wait is not None:
            wait = min(max(wait, asked_wait), _LONGEST_WAIT)
            progress(f"The upload failed ({cause[:200]}); trying again in {wait} s.")
            sleep(wait)
    raise BenchsuiteError(f"the upload to {url} failed: {cause[:500]}")


def _send(request: urllib.request.Request) -> tuple[int | None, dict[str, Any], int]:
    """The status, or None without one; the answer; and the seconds that it asks to wait."""
    direct = is_loopback(urlsplit(request.full_url).hostname)
    opener = urllib.request.build_opener(
        _NoRedirects, urllib.request.ProxyHandler({} if direct else None)
    )
    try:
        try:
            response = opener.open(request, timeout=_TIMEOUT_SECONDS)
        except urllib.error.HTTPError as error:
            response = error
        with response:
            body = response.read(_ANSWER_BYTES)
    except (OSError, http.client.HTTPException) as error:
        reason = getattr(error, "reason", error)
        if isinstance(reason, ssl.SSLCertVerificationError):
            raise InputError(f"the registry's certificate is not trusted: {reason}") from None
        return None, {"error": getattr(reason, "strerror", None) or str(reason) or "no answer"}, 0
    try:
        answer = json.loads(body)
    except (ValueError, RecursionError):
        answer = {"error": f"it answered {response.status}"} if response.status >= 500 else {}
    wait = response.headers.get("Retry-After", "")[:6]
    return (
        response.status,
        answer if isinstance(answer, dict) else {},
        int(wait.isdecimal() and wait),
    )
