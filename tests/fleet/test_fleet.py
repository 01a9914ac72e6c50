"""`fleet` on real Ray clusters, cut off from every network. The timings here mean nothing."""

import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile

import pytest

from tests.support.commands import ROOT, as_json, benchsuite, refusal

pytestmark = pytest.mark.fleet

# The end of the first process ends all that Ray started.
ISOLATED = ["unshare", "--map-root-user", "--net", "--pid", "--kill-child", "--mount-proc"]


@pytest.fixture
def on_cluster(tmp_path):
    if not (shutil.which("unshare") and shutil.which("ip")):
        pytest.skip("needs unshare and ip, for a network namespace")
    if subprocess.run([*ISOLATED, "true"], capture_output=True, check=False).returncode:
        pytest.skip("this user may not make a network namespace")

    def play(scenario):
        # Ray's sockets need a short path.
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as short:
            done = subprocess.run(
                [*ISOLATED, sys.executable, "-m", "tests.support.ray_cluster", tmp_path, scenario],
                env=os.environ | {"RAY_TMPDIR": short, "RAY_USAGE_STATS_ENABLED": "0"},
                cwd=ROOT,
                capture_output=True,
                text=True,
                timeout=400,
                check=False,
            )
        assert done.returncode == 0, done.stderr
        result = json.loads(done.stdout)
        print(result["err"], result["out"])
        assert "Traceback" not in result["err"]
        return result

    return play


def stored():
    where = "origin = 'measured' AND label IS NULL AND status = 'ok'"
    return as_json("sql", f"SELECT host_id, workload, rounds FROM results WHERE {where} ORDER BY 2")


def statuses(result):
    return sorted(node["status"] for node in json.loads(result["out"])["nodes"])


def test_a_node_is_measured_and_stored_and_outliers_come_last(on_cluster, data_dir):
    result = on_cluster("one_node")
    assert result["status"] == 0
    launch, perceptron = stored()
    assert (launch["workload"], perceptron["workload"]) == ("launch", "mlp-mnist-train")
    assert launch["host_id"] in result["out"]
    assert result["out"].endswith(benchsuite("machines", "--outliers").stdout)
    (file,) = (data_dir / "runs").iterdir()
    assert f'"{socket.gethostname()}"' not in file.read_text()


@pytest.mark.long
def test_a_node_killed_in_mid_run_is_reported_and_the_other_is_stored(on_cluster):
    result = on_cluster("lost_node")
    assert (result["status"], statuses(result)) == (1, ["lost", "stored"])
    assert [row["host_id"] for row in stored()] == ["survivor"] * 2


@pytest.mark.long
def test_ctrl_c_ends_the_nodes_runs_and_keeps_what_had_arrived(on_cluster, tmp_path):
    result = on_cluster("stopped")
    assert (result["status"], statuses(result)) == (1, ["stopped", "stored"])
    assert len(stored()) == 2
    (file,) = (tmp_path / "second/runs").iterdir()
    assert len(json.loads(file.read_text())["cases"]) == 1
    assert statuses(result["refused"]) == ["failed"] * 2
    assert result["refused"]["err"].count("there is no usable xpu device") == 2


@pytest.mark.parametrize("address", ["local", "head", "head:port", "http://head:8265"])
def test_an_invalid_address_is_refused(address):
    assert "HOST:PORT" in refusal("fleet", "--address", address, process=True)


def test_a_head_that_does_not_answer_and_a_wrong_option_get_one_message():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        assert (
            "nothing answers"
            in benchsuite("fleet", "--address", address, status=1, process=True).stderr
        )
        assert "no workload" in refusal(
            "fleet", "--address", address, "--workload", "mlp", process=True
        )
