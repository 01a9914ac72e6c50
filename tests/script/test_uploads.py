"""A protected script changes no data on a server."""

import base64
import http.server
import json
import os
import subprocess
import threading
import venv
from pathlib import Path

import pytest

import benchsuite as api
from tests.support.files import write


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

        do_GET = do_POST = do_PUT = do_DELETE = do_CONNECT = answer

        def log_message(self, *_):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as served:
        for name in ("SERVER", "HF_ENDPOINT"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{served.server_port}")
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        threading.Thread(target=served.serve_forever, daemon=True).start()
        yield seen
        served.shutdown()


def watched(source, seconds=300, **options):
    script = write(Path("train.py").resolve(), source)
    result = api.explain(script=script, seconds=seconds, **options)
    assert (result.error, result.to_json()["script"]["ending"]) == (None, "finished")
    return result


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


@pytest.mark.parametrize(
    ("variables", "modes"),
    [
        ({}, ["offline", "offline", "disabled"]),
        ({"WANDB_MODE": "online"}, ["offline", "offline", "disabled"]),
        ({"WANDB_MODE": "disabled"}, ["disabled"] * 3),
        ({"BENCHSUITE_ONLINE_TRACKERS": "mlflow, wandb"}, [None, "online", "disabled"]),
    ],
)
def test_a_tracker_goes_online_only_if_it_is_named(project, monkeypatch, variables, modes):
    monkeypatch.delenv("WANDB_MODE", raising=False)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    write(project / "wandb.py", "def init(mode=None):\n    return mode")
    asked = "[wandb.init(), wandb.init(mode='online'), wandb.init(mode='disabled')]"
    watched(f"import wandb\nassert {asked} == {modes}")


TRACKERS = {
    "wandb": """
        import os, wandb
        wandb.login()
        os.environ["WANDB_MODE"] = "online"
        for options in ({}, {"mode": "online"}, {"settings": wandb.Settings(mode="online")}):
            with wandb.init(project="digits", **options) as run:
                run.log({"loss": 0.5})
        """,
    "mlflow": """
        import os, mlflow
        mlflow.set_tracking_uri(os.environ["SERVER"])
        mlflow.set_experiment("digits")
        with mlflow.start_run() as run:
            mlflow.log_metric("loss", 0.5)
            mlflow.pyfunc.log_model(
                name="model", python_model=lambda rows: rows, pip_requirements=[],
                registered_model_name="digits",
            )
        client = mlflow.MlflowClient(os.environ["SERVER"])
        assert client.get_run(run.info.run_id).data.metrics == {"loss": 0.5}
        assert len(client.get_registered_model("digits").latest_versions) == 1
        """,
    "comet_ml": """
        import comet_ml as comet
        for start in (
            comet.start,
            lambda: comet.start(online=True),
            comet.Experiment,
            lambda: comet.ExistingExperiment(experiment_key="a" * 32),
        ):
            run = start()
            run.log_metric("loss", 0.5), run.end()
        """,
    "clearml": """
        from clearml import Task
        from clearml.utilities.check_updates import CheckPackageUpdates
        CheckPackageUpdates._package_version_checked = True  # No setting turns that request off.
        task = Task.init("digits", "first")
        task.get_logger().report_scalar("loss", "train", 0.5, 1), task.close()
        """,
    "swanlab": """
        import swanlab
        for options in ({}, {"mode": "cloud"}):
            swanlab.init(project="digits", **options), swanlab.log({"loss": 0.5}), swanlab.finish()
        """,
    "neptune": """
        import neptune
        for mode in (None, "async"):
            with neptune.init_run(project="me/digits", mode=mode) as run:
                run["loss"].append(0.5)
        """,
}


@pytest.fixture(scope="module")
def python_with_trackers(tmp_path_factory):
    venv.create(folder := tmp_path_factory.mktemp("trackers"), with_pip=True)
    subprocess.run([folder / "bin/pip", "install", "-q", "pillow", *TRACKERS], check=True)
    return folder / "bin/python"


@pytest.mark.long
@pytest.mark.parametrize("tracker", TRACKERS)
def test_a_real_tracker_sends_no_run(python_with_trackers, server, monkeypatch, tracker):
    url = os.environ["SERVER"]
    token = json.dumps({"api_address": url, "api_url": url, "api_key": "a"})
    addresses = "WANDB_BASE_URL COMET_URL_OVERRIDE CLEARML_API_HOST SWANLAB_API_HOST"
    keys = "WANDB_API_KEY COMET_API_KEY SWANLAB_API_KEY CLEARML_API_ACCESS_KEY"
    for name, value in {
        # As a proxy, the server also gets what is meant for any other host.
        **dict.fromkeys([*addresses.split(), "http_proxy", "https_proxy"], url),
        **dict.fromkeys([*keys.split(), "CLEARML_API_SECRET_KEY"], "a" * 40),
        # Even offline, some report to their makers, or ask a cloud about its machine.
        **dict.fromkeys(["WANDB_ERROR_REPORTING", "COMET_ERROR_TRACKING_ENABLE"], "false"),
        **dict.fromkeys(["WANDB_X_DISABLE_STATS", "MLFLOW_DISABLE_TELEMETRY"], "true"),
        "COMET_AUTO_LOG_ENV_DETAILS": "false",
        "NEPTUNE_API_TOKEN": base64.b64encode(token.encode()).decode(),
    }.items():
        monkeypatch.setenv(name, value)
    result = watched(TRACKERS[tracker], python=python_with_trackers)
    assert server == []
    assert ("server of MLflow was not timed" in str(result)) == (tracker == "mlflow")
