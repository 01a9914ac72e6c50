"""The upload route of a real server on loopback, and its clients."""

import contextlib
import gzip
import http.client
import http.server
import json
import shutil
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from benchsuite.flows.upload import endpoint, upload
from benchsuite_registry.services import editing
from benchsuite_registry.store.store import Store
from benchsuite_registry.web.access import Access
from benchsuite_registry.web.rate import RateLimit
from benchsuite_runner.errors import BenchsuiteError, InputError
from benchsuite_runner.schema.reading import MAX_BUNDLE_BYTES, read_bundle
from tests.support import serving
from tests.support.bundles import bundle, case, encoded, write
from tests.support.commands import as_json, benchsuite, refusal
from tests.support.interpreters import numpy_interpreter

TOKEN = {"BENCHSUITE_TOKEN": "made-up-for-tests"}
BEARER = {"Authorization": "Bearer made-up-for-tests"}


@pytest.fixture(scope="module")
def registry(tmp_path_factory):
    return tmp_path_factory.mktemp("shared")


@pytest.fixture(scope="module")
def url(registry):
    with serving.app(registry, env=TOKEN) as (address, process):
        listening = [
            c for c in psutil.Process(process.pid).net_connections() if c.status == "LISTEN"
        ]
        assert {connection.laddr.ip for connection in listening} == {"127.0.0.1"}
        yield address


def request(url, body=None, headers=BEARER, method="POST", path="/api/v1/bundles"):
    with contextlib.closing(http.client.HTTPConnection(url.removeprefix("http://"))) as connection:
        with contextlib.suppress(ConnectionError):
            connection.request(method, path, body, headers)
        response = connection.getresponse()
        assert "Access-Control-Allow-Origin" not in response.headers
        return response.status, json.loads(response.read() or "{}")


def stored(registry, document):
    return len(Store(registry).reader().fetch("FROM runs WHERE run_id = ?", [document["run_id"]]))


def test_a_bundle_is_stored_once_however_many_send_it(url, registry):
    document = bundle()
    bodies = [encoded(document), gzip.compress(encoded(document))] * 4
    with ThreadPoolExecutor(8) as pool:
        statuses = [status for status, _ in pool.map(lambda body: request(url, body), bodies)]
    assert sorted(statuses) == [200] * 7 + [201] and stored(registry, document) == 1


def test_an_upload_leaves_a_withdrawn_run_withdrawn_and_says_so(url, registry, tmp_path):
    document = bundle()
    assert "note" not in request(url, encoded(document))[1]
    editing.remove(Store(registry), [document["run_id"]])
    status, reply = request(url, encoded(document))
    assert (status, reply["action"]) == (200, "withdrawn")
    sent = benchsuite("upload", write(tmp_path / "a.json", document), "--to", url, env=TOKEN)
    assert "stays withdrawn" in " ".join(sent.stdout.split()) and not stored(registry, document)


def test_what_is_refused_gets_its_status_and_is_not_stored(url, registry):
    document = bundle()
    body = encoded(document)
    assert request(url, body, {})[0] == request(url, body, {"Authorization": "Bearer é"})[0] == 401
    status, answer = request(url, encoded({**document, "cases": [case(threads=0)]}))
    assert (status, answer["field"]) == (422, "cases.0.threads")
    assert request(url, b"", {**BEARER, "Content-Length": str(10**12)})[0] == 413
    assert request(url, gzip.compress(bytes(2 * MAX_BUNDLE_BYTES), 1))[0] == 413
    assert request(url, (bytes(2**20) for _ in range(34)))[0] == 413
    assert stored(registry, document) == 0


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "http://other.invalid"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Host": "rebound.invalid"},
    ],
)
def test_another_origin_can_neither_write_nor_read(url, headers):
    assert request(url, encoded(bundle()), {**BEARER, **headers})[0] == 403
    assert request(url, None, headers, "GET", "/")[0] == 403
    key = {"Sec-WebSocket-Key": "AAAAAAAAAAAAAAAAAAAAAA==", "Sec-WebSocket-Version": "13"}
    socket = {"Upgrade": "websocket", "Connection": "Upgrade", **key}
    assert request(url, None, {**socket, **headers}, "GET", "/_stcore/stream")[0] == 403
    assert request(url, None, socket, "GET", "/_stcore/stream")[0] == 101


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_plain_curl_works(url, tmp_path):
    file = write(tmp_path / "a.json", bundle())
    curl = ["curl", "-sS", "--noproxy", "*", "-H", f"Authorization: {BEARER['Authorization']}"]
    answer = subprocess.check_output([*curl, "--data-binary", f"@{file}", endpoint(url)])
    assert json.loads(answer)["action"] == "stored"


@pytest.mark.usefixtures("built_registry")
def test_the_upload_command_and_run_upload(url, registry, tmp_path):
    file = write(tmp_path / "a b.json", bundle())
    message = refusal("upload", file, "--to", url)
    assert "BENCHSUITE_TOKEN" in message and f"benchsuite upload '{file}' --to {url}" in message
    actions = [as_json("upload", file, "--to", f"{url}/", env=TOKEN)["action"] for _ in range(2)]
    assert actions == ["stored", "already_there"]
    assert "must look like" in refusal("run", "--upload", "somewhere")

    light = ("run", "--workload", "launch", "--framework", "torch", "--rounds", 1, "--upload", url)
    assert stored(registry, as_json(*light, env=TOKEN | numpy_interpreter(tmp_path))) == 1
    failed = benchsuite(
        *light, "--out", tmp_path / "b.json", env=numpy_interpreter(tmp_path), status=2
    )
    assert "to send it later" in failed.stderr and (tmp_path / "b.json").exists()


def test_too_many_uploads_are_told_to_wait(tmp_path):
    with serving.app(tmp_path / "open") as (url, _):
        assert request(url, encoded(bundle()), {})[0] == 201
        statuses = [request(url, b"{}", {})[0] for _ in range(200)]
    assert set(statuses[:115]) == {422} and 429 in statuses


def test_the_rate_limit_refills_and_is_per_client():
    now = [0.0]
    limit = RateLimit(2, lambda: now[0])
    assert [limit.wait_seconds(client) for client in "aaab"] == [0, 0, 30, 0]
    now[0] = 30
    assert [limit.wait_seconds("a") for _ in range(2)] == [0, 30]


@pytest.mark.parametrize("address", [None, "", "0.0.0.0", "::", "192.0.2.1", "lab-server"])
def test_any_address_but_loopback_is_public(address):
    assert "no token" in Access(address).write_denied("anything")
    assert Access(address, "secret").write_denied("secret") is None
    assert not Access(address, "secret").allows_sql and Access(address, None, True).allows_sql


def test_loopback_is_open_unless_it_has_a_token_or_a_proxy():
    assert Access("::1").write_denied(None) is None and Access("localhost").allows_sql
    assert Access("127.0.0.1", "secret").write_denied(None) == "this registry needs its token"
    proxied = Access("127.0.0.1", proxy_hosts=("bench.invalid",))
    assert "no token" in proxied.write_denied(None) and not proxied.allows_sql
    assert not proxied.origin_denied({"host": "bench.invalid", "origin": "https://bench.invalid"})


@contextlib.contextmanager
def scripted(*answers):
    """A server on loopback that gives these (status, headers, body) in turn; None hangs up."""
    left = list(answers)

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            if answer := left.pop(0):
                self.send_response(answer[0])
                for header in answer[1].items():
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(json.dumps(answer[2]).encode())

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
    assert not left


def test_the_client_retries_temporary_failures_and_obeys_retry_after(monkeypatch):
    received, waits, messages = read_bundle(encoded(bundle())), [], []
    monkeypatch.setattr("time.sleep", waits.append)
    receipt = {"action": "already_there", "bundle_id": received.bundle_id}
    busy = [(429, {"Retry-After": seconds}, {}) for seconds in ("30", "9999")]
    with scripted(None, (503, {}, {}), *busy, (200, {}, receipt)) as url:
        assert upload(received, url, messages.append) == receipt
    assert waits == [2, 30, 60] and "HTTP 503" in messages[1]
    with scripted(*[None] * 5) as url, pytest.raises(BenchsuiteError, match="failed: Remote end"):
        upload(received, url, print)
    full = (503, {}, {"error": "the disk is full"})
    with scripted(*[full] * 5) as url, pytest.raises(BenchsuiteError, match="the disk is full"):
        upload(received, url, print)


def test_the_client_uses_a_proxy_except_for_loopback(monkeypatch):
    received = read_bundle(encoded(bundle()))
    stored = (201, {}, {"bundle_id": received.bundle_id})
    with scripted(stored) as proxy, scripted(stored) as url:
        monkeypatch.setenv("http_proxy", proxy)
        monkeypatch.setenv("no_proxy", "other.invalid")
        upload(received, url, print)
        monkeypatch.setattr("benchsuite.flows.upload.is_loopback", lambda _: False)
        upload(received, url, print)


def test_the_client_reads_only_the_start_of_a_large_response():
    received = read_bundle(encoded(bundle()))
    large = (200, {}, {"bundle_id": received.bundle_id, "padding": "x" * 2**16})
    with scripted(large) as url, pytest.raises(InputError, match="not a benchsuite registry"):
        upload(received, url, print)


@pytest.mark.parametrize("answer", [(200, {}, "a welcome page"), (302, {"Location": "/login"}, {})])
def test_the_client_takes_only_a_receipt_for_success_and_follows_no_redirect(answer):
    with scripted(answer) as url, pytest.raises(InputError, match="not a benchsuite registry"):
        upload(read_bundle(encoded(bundle())), url, print)
