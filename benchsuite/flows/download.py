"""Fetches a bundle, a zip or a page with a post, from a URL that the user names."""

import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from benchsuite.flows.upload import root_cause
from benchsuite_registry.store.sources import Item, items_at, items_in, posted_runs
from benchsuite_runner.errors import InputError
from benchsuite_runner.schema.reading import MAX_BUNDLE_BYTES, too_large

_SILENCE_SECONDS, _TOTAL_SECONDS = 20, 120
_MAX_REDIRECTS = 5


def is_url(name: str | Path) -> bool:
    return isinstance(name, str) and name.strip().lower().startswith(("http://", "https://"))


def items_named(names: Iterable[str | Path]) -> Iterator[Item]:
    """URLs and standard input are read at once, so that the registry is not locked meanwhile."""
    sources: list[Iterable[Item]] = []
    for name in names:
        if is_url(name):
            sources.append(_items_at_url(str(name).strip()))
        else:
            sources.append(list(items_at([name])) if name == "-" else items_at([name]))
    return (item for source in sources for item in source)


def _items_at_url(url: str) -> list[Item]:
    try:
        content = _download(url)
    except InputError as error:
        return [Item(url, error)]
    if content.lstrip().startswith(b"<") and not posted_runs(content):
        advice = "if it needs a login or scripts, copy its text into a file"
        return [Item(url, InputError(f"that page holds no post from `benchsuite share`; {advice}"))]
    return list(items_in(url, content))


def _download(url: str) -> bytes:
    import requests
    import urllib3

    def drop_body(response: requests.Response, **_: object) -> None:
        # Otherwise requests reads the whole body of a redirect, however large.
        if response.is_redirect:
            response.close()

    deadline, content = time.monotonic() + _TOTAL_SECONDS, bytearray()
    try:
        with requests.Session() as session:
            session.max_redirects = _MAX_REDIRECTS
            hooks = {"response": drop_body}
            response = session.get(url, stream=True, timeout=_SILENCE_SECONDS, hooks=hooks)
            if not response.ok:
                raise InputError(f"the server answered HTTP {response.status_code}; check the URL")
            while part := response.raw.read1(2**16, decode_content=True):
                content += part
                if len(content) > MAX_BUNDLE_BYTES:
                    raise too_large()
                if time.monotonic() > deadline:
                    raise InputError(f"the download took over {_TOTAL_SECONDS} s, the limit")
    except (OSError, ValueError, urllib3.exceptions.HTTPError) as error:
        raise InputError(f"cannot download it: {root_cause(error)}") from None
    return bytes(content)
