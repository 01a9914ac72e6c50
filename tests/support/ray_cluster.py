"""Runs `fleet` on a real Ray cluster. Start it only in network and process namespaces of its own.

usage: python -m tests.support.ray_cluster FOLDER SCENARIO; prints the outcome as JSON.
"""

import json
import os
import secrets
import signal
import subprocess
import sys
from pathlib import Path

import psutil

from tests.support.commands import BENCHSUITE, has_ended, wait_for
from tests.support.interpreters import interpreter

# Ray takes loopback for a mistake and looks for another address, so loopback gets a second one.
HOST = "10.255.0.1"
ADDRESS = f"{HOST}:6379"
RAY = [sys.executable, "-m", "ray.scripts.scripts"]
RUN = ["--workload=launch", "--workload=mlp-mnist-train", "--framework=torch", "--device=cpu"]


def start_node(folder, *options, during_case="", **environment):
    folder.mkdir()
    environment |= interpreter(folder, during_case) | {"BENCHSUITE_DATA_DIR": str(folder)}
    common = [f"--node-ip-address={HOST}", "--disable-usage-stats", "--num-cpus=1"]
    command = [*RAY, "start", *common, f"--object-store-memory={2**27}", *options]
    with (folder / "ray.log").open("w") as log:
        subprocess.run(command, env=os.environ | environment, check=True, stdout=log, stderr=log)


def start_head(folder, **environment):
    start_node(folder, "--head", "--port=6379", "--include-dashboard=false", **environment)


def fleet(*options):
    command = [*BENCHSUITE, "fleet", "--address", ADDRESS, *RUN, "--rounds=2", *options]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def outcome(process):
    out, err = process.communicate(timeout=240)
    return {"status": process.returncode, "out": out, "err": err}


def held_node(folder, **environment):
    """A second node whose run waits in its second case. Returns a way to get that worker."""
    mark = folder / "measuring"
    hold = f"""
        if not options["cold"]:
            Path({str(mark)!r}).write_text(str(os.getpid()))
            time.sleep(600)
    """
    start_node(folder, f"--address={ADDRESS}", during_case=hold, **environment)
    return lambda: psutil.Process(int(wait_for(lambda: mark.exists() and mark.read_text())))


def one_node(folder):
    start_head(folder / "head")
    return outcome(fleet())


def lost_node(folder):
    start_head(folder / "head", BENCHSUITE_HOST_ID="survivor")
    worker_of = held_node(folder / "second")
    running = fleet("--json")
    worker = worker_of()
    raylet = next(parent for parent in worker.parents() if parent.name() == "raylet")
    for process in (raylet, *raylet.children(recursive=True)):
        if not has_ended(process):
            process.kill()
    return outcome(running)


def stopped(folder):
    start_head(folder / "head")
    worker_of = held_node(folder / "second")
    running = fleet("--json")
    worker = worker_of()
    while "stored" not in (line := running.stderr.readline()):
        assert line
    running.send_signal(signal.SIGINT)
    result = outcome(running)
    wait_for(lambda: has_ended(worker))
    return result | {"refused": outcome(fleet("--json", "--framework=torch", "--device=xpu"))}


if __name__ == "__main__":
    assert os.getpid() == 1 and not psutil.net_if_stats()["lo"].isup
    signal.signal(signal.SIGINT, signal.default_int_handler)
    os.environ |= {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32)}
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    subprocess.run(["ip", "address", "add", f"{HOST}/32", "dev", "lo"], check=True)
    print(json.dumps(globals()[sys.argv[2]](Path(sys.argv[1]))))
