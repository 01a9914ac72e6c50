"""A shared app behind nginx, on loopback: the token, owners, uploads and the rate limit."""

import http.client
import json
import shutil

import pytest
from playwright.sync_api import expect

from benchsuite_registry.web.rate import UPLOADS_PER_MINUTE
from tests.support import serving
from tests.support.bundles import bundle, encoded, write
from tests.support.commands import ROOT, as_json
from tests.support.editing import button, click, log, paste, says, stored, upload
from tests.support.serving import enter, go_to, settle, shows, visit

NGINX = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
TOKEN = "made-up"
pytestmark = [pytest.mark.long, pytest.mark.skipif(not NGINX, reason="needs nginx")]


@pytest.fixture(scope="module")
def url(browser, app_store, tmp_path_factory):
    """nginx, with the `location` block that the manual gives."""
    folder, port = tmp_path_factory.mktemp("nginx"), serving.free_port()
    location = (ROOT / "docs/registry.md").read_text().split("```nginx")[1].split("```")[0]
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    env = {"BENCHSUITE_TOKEN": TOKEN, "BENCHSUITE_PROXY_HOSTS": "bench.invalid"}
    with serving.app(app_store.folder.path, env=env) as (app, _):
        (folder / "nginx.conf").write_text(
            "daemon off; master_process off; pid nginx.pid; events {} http { access_log off; "
            + "".join(f"{kind}_temp_path {kind}; " for kind in kinds)
            + f"server {{ listen 127.0.0.1:{port}; {location} }} }}".replace(
                "http://127.0.0.1:8501", app
            )
        )
        command = [NGINX, "-p", folder, "-c", "nginx.conf", "-e", "stderr"]
        with serving.served(command, port) as (address, _):
            yield address


def sign_in(page, address, **query):
    visit(page, address, **query)
    enter(page, "This registry's token", TOKEN)


def post(url, body, client="127.0.0.1", **headers):
    connection = http.client.HTTPConnection(url.removeprefix("http://"), source_address=(client, 0))
    try:
        headers["Authorization"] = f"Bearer {TOKEN}"
        connection.request("POST", "/api/v1/bundles", body, headers)
        return connection.getresponse().status
    finally:
        connection.close()


def test_it_wants_its_token_and_has_no_console(page, url):
    visit(page, f"{url}/sql")
    shows(page, "The console is off")
    go_to(page, "Add results")
    enter(page, "This registry's token", "wrong")
    shows(page, "The token is wrong")
    expect(page.locator("input[type=file]")).to_have_count(0)


def test_bundles_pass_the_proxy_under_its_own_name_only(page, url, app_store, tmp_path):
    file = write(tmp_path / "a.json", bundle(cpu="Proxium"))
    sent = as_json("upload", file, "--to", url, env={"BENCHSUITE_TOKEN": TOKEN})
    assert sent["action"] == "stored"
    # Larger than nginx takes by default.
    large = encoded(bundle(cpu="Proxium")) + b" " * 2**21
    assert post(url, large, Host="other.invalid") == 403
    assert post(url, large, Host="bench.invalid", Origin="https://other.invalid") == 403
    assert post(url, large, Host="bench.invalid", Origin="https://bench.invalid") == 201
    sign_in(page, f"{url}/add")
    upload(page, write(tmp_path / "b.json", bundle(cpu="Proxium")))
    says(page, "success", "(b.json): stored")
    assert len(stored(app_store, "Proxium")) == 3


def test_a_visitor_changes_only_what_they_stored(new_page, url, app_store, tmp_path):
    owner, other = new_page(), new_page()
    sign_in(owner, f"{url}/add")
    paste(owner, log("Intel D", 41, 42))
    click(owner, "Save 1 result")
    link = owner.get_by_test_id("stCode").inner_text().strip()
    assert link.startswith(f"{url}/edit?run=")
    go_to(owner, "Correct or withdraw")
    enter(owner, "Label", "first")
    click(owner, "Save changes")
    ((run_id, _),) = before = stored(app_store, "Intel D", "run_id, label")

    sign_in(other, f"{url}/add")
    paste(other, log("Intel D", 41, 42))
    says(other, "info", "Intel D [first]: already there")
    expect(other.get_by_role("link", name="Correct or withdraw")).to_have_count(0)
    (removals := tmp_path / "benchsuite-removed.json").write_text(json.dumps({run_id: ""}))
    upload(other, removals)
    says(other, "info", "ignored on a shared app")
    sign_in(other, f"{url}/edit", run=run_id, key="another")
    says(other, "warning", "someone else stored that run")
    expect(button(other, "Withdraw")).to_have_count(0)
    assert stored(app_store, "Intel D", "run_id, label") == before == [(run_id, "first")]

    sign_in(other, link)
    click(other, "Withdraw")
    assert stored(app_store, "Intel D") == []


def test_the_rate_limit_counts_each_client_behind_the_proxy(url):
    statuses = []
    while 429 not in statuses:
        statuses.append(post(url, b"{}", "127.0.0.2"))
        assert len(statuses) < 20 * UPLOADS_PER_MINUTE
    assert len(statuses) > UPLOADS_PER_MINUTE
    assert {post(url, b"{}", "127.0.0.3") for _ in range(20)} == {422}


def test_a_page_past_the_rate_limit_says_so_and_keeps_what_was_typed(page, app_store):
    # Three writes, and an allowance that never refills.
    program = (
        "from benchsuite_registry.web import rate; rate.WRITES = rate.RateLimit(3, lambda: 0); "
        "import runpy; runpy.run_module('benchsuite', run_name='__main__')"
    )
    limited = [serving.BENCHSUITE[0], "-c", program]
    with serving.app(app_store.folder.path, program=limited) as (address, _):
        visit(page, f"{address}/add")
        paste(page, log("Intel Rate", 41, 42))
        click(page, "Save 1 result")
        go_to(page, "Correct or withdraw")
        for label in ("second", "third", "fourth"):
            enter(page, "Label", label)
            click(page, "Save changes")
        says(page, "error", "too many writes; try again in 20 s")
        settle(page)
        expect(page.get_by_label("Label", exact=True)).to_have_value("fourth")
        assert stored(app_store, "Intel Rate") == [("third",)]
        assert post(address, encoded(bundle())) == 429
        page.close()
