"""`share`'s post, and every way back from it."""

import base64
import contextlib
import html
import http.server
import json
import lzma
import quopri
import re
import runpy
import sys
import textwrap
import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from benchsuite_registry.reports.post import post_of
from benchsuite_registry.store import posts
from benchsuite_registry.store.sources import items_in
from benchsuite_runner.schema.reading import read_bundle
from tests.support.bundles import bundle, case, encoded, write
from tests.support.commands import ROOT, as_json, benchsuite, refusal
from tools.accept_post import DEDICATION

RUN = bundle(
    case(settings={"OMP_NUM_THREADS": "3"}),
    case("mlp-mnist-train", 0.001),
    label="my @box",
    host_id="h1",
)
RECEIVED = read_bundle(encoded(RUN))
POST = post_of(RECEIVED, [])


def recovered(text):
    content = text if isinstance(text, bytes) else text.encode()
    return [item.content for item in items_in("page", content)]


def quoted(text, mark):
    return "".join(mark + line for line in text.splitlines(keepends=True))


def rendered(text):
    return MarkdownIt("commonmark").enable("table").render(text)


CHANGES = {
    "as it is": lambda post: post,
    "quoted twice": lambda post: quoted(quoted(post, "> "), ">"),
    "quoted with initials": lambda post: quoted(post, "JD> "),
    "rewrapped and quoted": lambda post: quoted(textwrap.fill(post, 37), "> "),
    "folded": lambda post: re.sub(r"(.{7})", r"\1\n", post),
    "on one line": lambda post: " ".join(post.split()),
    "CRLF": lambda post: post.replace("\n", "\r\n"),
    "text around": lambda post: f"Почему? {{1 < 2}} BEGIN\n{post}\n遅い END 2345",
    "UTF-16": lambda post: post.encode("utf-16"),
    "a web page": lambda post: rendered(post).replace("\n", "<BR>&#10;"),
    "in a page's JSON": lambda post: json.dumps({"body": rendered(post)}).replace("<", "\\u003c"),
    "escaped and quoted": lambda post: html.escape(quoted(post, "> ")),
    "a mail": lambda post: quopri.encodestring(post.encode()),
    "with a reply that quotes a part": lambda post: post + quoted(post[:-200], "> "),
    "twice": lambda post: post + "\nSame here:\n" + post,
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_a_post_survives(change):
    assert recovered(change(POST)) == [RECEIVED.content]


@given(st.data())
def test_a_cut_or_changed_post_is_refused_and_never_misread(data):
    first, last = POST.index("RUN\n") + 4, POST.index("\nEND") - 2
    place = data.draw(st.integers(first, last))
    other = "B" if POST[place] == "A" else "A"
    damaged = (POST[:place], POST[place:], POST[:place] + POST[last:][1:], POST[:60])
    for text in (*damaged, POST[:place] + other + POST[place + 1 :]):
        (error,) = recovered(text)
        assert "cut off or changed" in str(error)


def test_an_oversized_post_is_refused():
    bomb = base64.b32encode(lzma.compress(b" " * (posts.MAX_UNPACKED_BYTES + 1), preset=0)).decode()
    for packed in (bomb, bomb[:8] + "A" * posts.MAX_PACKED_CHARACTERS):
        (error,) = recovered(f"BEGIN BENCHSUITE RUN {packed} END BENCHSUITE RUN")
        assert "exceeds the limit" in str(error)
    (error,) = recovered("".join(f"BEGIN BENCHSUITE RUN {bomb[:n]} " for n in range(99)))
    assert "over 50 posts" in str(error)


def test_a_thread_gives_each_of_its_runs():
    other = read_bundle(encoded(bundle(label="BEGIN BENCHSUITE RUN")))
    assert recovered(POST + post_of(other, [])) == [RECEIVED.content, other.content]
    assert recovered(other.content) == [other.content]


@pytest.mark.usefixtures("built_registry")
def test_share_says_what_it_discloses_and_ingest_and_import_recover_the_run(tmp_path):
    assert "no run of yours" in refusal("share")
    benchsuite("ingest", write(tmp_path / "run.json", RUN))
    done = benchsuite("share")
    assert all(text in done.stderr for text in ("OMP_NUM_THREADS=3", "my @box", "h1", "Testium"))
    assert "<td>resnet18-train (torch, batch 8)</td>" in rendered(done.stdout)
    assert "This machine's CPU is number" in done.stdout and "<code>@box<" in rendered(done.stdout)
    (tmp_path / "page.txt").write_text(quoted(done.stdout, "> "), "utf-8")
    other = ("--registry", tmp_path / "other")
    (stored,) = as_json("import", tmp_path / "page.txt", "--label", "theirs", *other)["stored"]
    assert (stored["action"], stored["bundle_id"]) == ("stored", RECEIVED.bundle_id)
    assert as_json("ingest", tmp_path / "page.txt", *other)[0]["action"] == "already_there"
    assert "cut off" in refusal("import", "-", input=POST[:-300])


@pytest.mark.usefixtures("built_registry")
def test_ingest_takes_a_url():
    pages = {"/thread": rendered(POST).encode(), "/run": encoded(bundle()), "/login": b"<html>"}
    pages["/huge"] = b" " * 2**26

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(302 if self.path == "/moved" else 200 if self.path in pages else 404)
            self.send_header("Location", "/thread")
            self.end_headers()
            with contextlib.suppress(OSError):
                self.wfile.write(pages.get(self.path, b""))

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        paths = ("moved", "run", "login", "huge", "gone")
        urls = [f"http://127.0.0.1:{server.server_port}/{path}" for path in paths]
        receipts = as_json("ingest", *urls, status=2, env={"NO_PROXY": "127.0.0.1"})
        server.shutdown()
    outcomes = [receipt["error"] or receipt["action"] for receipt in receipts]
    wanted = ("stored", "stored", "holds no post", "larger than 32 MiB", "HTTP 404")
    assert all(part in outcome for part, outcome in zip(wanted, outcomes, strict=True)), outcomes


@pytest.mark.parametrize(
    ("changes", "tick", "answer"),
    [
        ({}, "x", "The run is valid"),
        ({}, " ", "the CC0 box is not ticked"),
        ({"cases": [case(seconds=1e-7, wobble=[1])]}, "x", "standard profile; it has results that"),
    ],
)
def test_the_workflow_proposes_only_a_sound_run_under_cc0(
    tmp_path, monkeypatch, changes, tick, answer
):
    assert DEDICATION in (ROOT / ".github/ISSUE_TEMPLATE/share-a-run.yml").read_text()
    post = post_of(read_bundle(encoded(RUN | changes)), [])
    body = f"### The post\r\n\r\n$(touch x) {post}\r\n### Licence\r\n\r\n- [{tick}] {DEDICATION}"
    event = write(tmp_path / "event.json", {"issue": {"body": body}})
    monkeypatch.setattr(sys, "argv", ["accept_post.py", str(event), str(tmp_path)])
    runpy.run_path(str(ROOT / "tools/accept_post.py"), run_name="__main__")
    assert answer in (tmp_path / "answer.md").read_text("utf-8")
    assert (tmp_path / "run.json").exists() == ("valid" in answer)


def test_the_workflow_puts_nothing_of_the_issue_but_its_number_into_a_command():
    text = (ROOT / ".github/workflows/posted-run.yml").read_text()
    assert set(re.findall(r"\$\{\{ (.*?) \}\}", text)) == {
        "github.event.issue.number",
        "github.token",
    }
