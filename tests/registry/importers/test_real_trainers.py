"""The logs of real training runs give the times that those runs took."""

import json
import os
import statistics
import subprocess
import sys

import pytest

from benchsuite_registry.importers.parse import paste_json, read_paste
from tests.support.commands import ROOT


def as_a_terminal_shows_it(log):
    return b"\n".join(line.rstrip(b"\r").rpartition(b"\r")[2] for line in log.split(b"\n"))


@pytest.mark.long
@pytest.mark.parametrize("trainer", ["trainer", "lightning", "lightning_rich", "keras"])
def test_a_real_log_gives_the_time_of_its_epochs(trainer, tmp_path):
    command = [
        sys.executable,
        ROOT / "tests/fixtures/scripts/logged_training.py",
        trainer,
        tmp_path / "times",
    ]
    env = os.environ | {"PYTHONUTF8": "1", "PYTHONUNBUFFERED": "1"}
    log = subprocess.check_output(command, stderr=subprocess.STDOUT, cwd=tmp_path, env=env)
    took = json.loads((tmp_path / "times").read_text())
    for text in (log, log.replace(b"\r", b"\n"), as_a_terminal_shows_it(log)):
        (record,) = paste_json(read_paste(text))["records"]
        (training,) = (timing for timing in record["timings"] if timing["phase"] == "train")
        assert training["steps_per_epoch"] == 20
        # Bars print whole seconds, and a terminal keeps only Lightning's last epoch.
        shown = took[-len(training["epoch_seconds"]) :]
        assert training["mean_epoch_seconds"] == pytest.approx(statistics.fmean(shown), abs=1)
