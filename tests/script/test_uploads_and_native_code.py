"""A protected script changes no data on a server, and loads no unknown native code."""

import http.server
import importlib.util
import shutil
import threading
from pathlib import Path

import pytest

import benchsuite as api
from tests.support.files import hashes, write


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (folder := tmp_path / "project").mkdir()
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def server(monkeypatch):
    """The requests that it got. Its address is in `SERVER`."""
    seen = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def answer(self):
            seen.append(f"{self.command} {self.path}")
            self.send_response(200)
            self.end_headers()

        do_GET = do_POST = do_PUT = do_DELETE = answer

        def log_message(self, *_):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as served:
        for name in ("SERVER", "HF_ENDPOINT"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{served.server_port}")
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        threading.Thread(target=served.serve_forever, daemon=True).start()
        yield seen
        served.shutdown()


def watched(source, seconds=300):
    result = api.explain(script=write(Path("train.py").resolve(), source), seconds=seconds)
    assert (result.error, result.to_json()["script"]["ending"]) == (None, "finished")


def test_trackers_are_offline_and_the_hub_gets_no_upload(server, monkeypatch):
    monkeypatch.delenv("WANDB_MODE", raising=False)
    monkeypatch.setenv("SWANLAB_MODE", "disabled")
    watched(
        """
        import os, huggingface_hub as hub
        assert (os.environ["WANDB_MODE"], os.environ["SWANLAB_MODE"]) == ("offline", "disabled")
        assert hub.upload_folder(repo_id="me/model", folder_path=".").commit_url
        assert hub.upload_folder(repo_id="me/model", folder_path=".", run_as_future=True).result()
        hub.HfApi().upload_file(path_or_fileobj=b"x", path_in_repo="model.pt", repo_id="me/model")
        hub.delete_repo("me/model")
        """
    )
    assert server == []


SENDS = {
    "urllib": "from urllib.request import *\nurlopen(Request(url, b'half', method='PUT'))",
    "requests": "import requests\nrequests.put(url, b'half')",
    "aiohttp": """
import aiohttp, asyncio
async def send():
    async with aiohttp.ClientSession() as session:
        await session.put(url, data=b'half')
asyncio.run(send())""",
    "a spawned child": """
import multiprocessing, requests
if __name__ == '__main__':
    child = multiprocessing.get_context('spawn').Process(target=requests.put, args=[url])
    child.start(), child.join()""",
}


@pytest.mark.parametrize("library", SENDS)
def test_a_script_is_stopped_before_it_replaces_a_file_on_a_server(server, library):
    if library == "aiohttp":
        pytest.importorskip(library)
    source = "import os, urllib.request\nurl = os.environ['SERVER'] + '/best.pt?signature=abc'\n"
    source += "urllib.request.urlopen(os.environ['SERVER'] + '/data')\n"
    with pytest.raises(api.InputError, match=r"stopped before it sent `PUT /best\.pt`"):
        watched(source + SENDS[library])
    assert set(server) == {"GET /data"}


def test_a_run_in_place_uploads_as_the_script_says(server):
    watched("import os\nurl = os.environ['SERVER'] + '/best.pt'\n" + SENDS["urllib"], seconds=None)
    assert server == ["PUT /best.pt"]


@pytest.mark.parametrize("how", ["import", "ctypes"])
def test_with_hooks_alone_unknown_native_code_is_not_loaded(project, monkeypatch, how):
    monkeypatch.setenv("BENCHSUITE_FILE_PROTECTION", "hooks")
    native = Path(importlib.util.find_spec("markupsafe._speedups").origin)
    write(project / "store/__init__.py", "")
    shutil.copy(native, project / "store")
    loads = {"import": "import store._speedups", "ctypes": f"ctypes.CDLL('store/{native.name}')"}
    write(project / "store/opening.py", f"import ctypes\n{loads[how]}")
    with pytest.raises(api.InputError, match="set BENCHSUITE_TRUSTED_LIBRARIES=store"):
        watched("import markupsafe, numpy, store.opening")
    monkeypatch.setenv("BENCHSUITE_TRUSTED_LIBRARIES", "lmdb, store")
    watched("import store.opening")


def test_with_hooks_alone_arrows_own_formats_are_redirected(project, monkeypatch):
    monkeypatch.setenv("BENCHSUITE_FILE_PROTECTION", "hooks")
    source = """
        import pyarrow as pa, pyarrow.csv, pyarrow.dataset, pyarrow.feather
        table = pa.table({"loss": [0.5]})
        pa.feather.write_feather(table, "a"), pa.csv.write_csv(table, "b")
        with pa.ipc.new_file("c", table.schema) as writer, pa.output_stream("d") as stream:
            writer.write(table), stream.write(b"half")
        pa.dataset.write_dataset(table, "e", format="parquet")
        assert pa.feather.read_table("a") == pa.csv.read_csv("b") == table
        assert pa.ipc.open_file("c").read_all() == table and open("d").read() == "half"
        """
    for name in "abcd":
        write(project / name, "good")
    write(project / "train.py", source)
    before = hashes(project)
    result = api.explain(script=project / "train.py", seconds=300)
    assert (result.error, hashes(project)) == (None, before)
