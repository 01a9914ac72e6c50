"""Starts the app on loopback, and a browser to look at it."""

import contextlib
import os
import shutil
import socket
import subprocess
import tempfile
import urllib.request

import pytest

from tests.support.commands import BENCHSUITE, wait_for

DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@contextlib.contextmanager
def served(command, port, env=None, **options):
    url = f"http://127.0.0.1:{port}"
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(
            list(map(str, command)),
            env={**os.environ, **(env or {})},
            stdout=log,
            stderr=log,
            **options,
        )

        def answers():
            if process.poll() is not None:
                log.seek(0)
                pytest.fail(log.read())
            with contextlib.suppress(OSError), DIRECT.open(f"{url}/_stcore/health", timeout=5):
                return True

        try:
            wait_for(answers)
            yield url, process
        finally:
            process.kill()
            process.wait()
            log.seek(0)
            print(log.read())


def app(registry, *arguments, env=None, program=BENCHSUITE, **options):
    port = free_port()
    command = [*program, "app", "--registry", registry, "--port", port, *arguments]
    return served(command, port, env, **options)


@contextlib.contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    path = next(filter(None, map(shutil.which, ("chromium", "google-chrome"))), None)
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("there is no chromium on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=["--disable-quic"])
        try:
            yield browser
        finally:
            browser.close()
