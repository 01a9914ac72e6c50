"""Tokens, the home folder and the user's name are in nothing that is meant to be shown."""

import gzip
import json
import os

import pytest

import benchsuite as api
from benchsuite.flows.share import shared_run
from benchsuite_registry.store.sources import items_at, only_item
from benchsuite_runner.privacy import mask
from tests.support.bundles import bundle, case
from tests.support.commands import benchsuite
from tests.support.files import write
from tests.support.interpreters import numpy_interpreter

SHAPED, PLAIN, ARGUMENT = "hf_" + "aB3" * 11, "correct horse", "batteryStaple"


@pytest.fixture
def home(tmp_path, monkeypatch):
    (home := tmp_path / "mallory").mkdir()
    for name, value in (
        ("HOME", home),
        ("USERPROFILE", home),
        ("LOGNAME", "mallory"),
        ("HF_TOKEN", PLAIN),
    ):
        monkeypatch.setenv(name, str(value))
    monkeypatch.chdir(home)
    return home


def leaks(text):
    return [word for word in (SHAPED, PLAIN, ARGUMENT, "mallory") if word in text]


@pytest.mark.parametrize(
    "text",
    [
        f"login({SHAPED})",
        f"Command '['false', '--token', '{ARGUMENT}']' returned 1",
        f"401 for https://example.org/data?token={ARGUMENT}&page=2",
        f"git clone https://name:{ARGUMENT}@example.org/a.git",
        f'wandb.login(key="{ARGUMENT}")',
        f'os.environ["WANDB_API_KEY"] = "{ARGUMENT}"',
        f'{{"password": "{ARGUMENT}"}}',
        f"train.py --hf-token={ARGUMENT} --env AWS_SECRET_ACCESS_KEY={ARGUMENT}",
        f"Authorization: Bearer {ARGUMENT}9",
        f"the server refused {PLAIN}",
        "/scratch/mallory/runs and runs_mallory_3",
    ],
)
def test_a_secret_is_masked(home, text):
    assert leaks(text) and not leaks(mask(text))


@pytest.mark.parametrize(
    "text",
    [
        'tokenizer.pad_token = "<|endoftext|>"',
        "ids = tokenizer(text, max_new_tokens=1000000, token=settings.token2)",
        'sorted(rows, key="timestamp")',
        "train.py --tokens 4096 --max-tokens 100000 --token-file",
        "Basic operations on 128 tokens: 1,000,000 a second",
    ],
)
def test_ordinary_code_stays_as_it_is(home, text):
    assert mask(text) == text


@pytest.mark.parametrize(
    "failure",
    [
        'subprocess.run([sys.executable, "-X", os.environ["HF_TOKEN"], sys.argv[2]], check=True)',
        'open(os.path.expanduser("~/clients/acme/train.csv"))',
    ],
)
def test_no_report_and_no_log_holds_a_secret(home, data_dir, failure):
    source = "import os, subprocess, sys, time\nprint(os.environ, sys.argv)\n"
    source += f"time.sleep(2), {SHAPED!r}\n"
    reports = [home / f"report.{kind}" for kind in ("md", "html", "json", "trace")]
    saving = [f"--save={file.name}" for file in reports]
    write(home / "train.py", source + failure)
    done = benchsuite(
        "explain", "--script=train.py", *saving, "--", "--api-key", ARGUMENT, status=1
    )
    texts = [file.read_text(encoding="utf-8") for file in (*reports[:3], *data_dir.rglob("*.log"))]
    texts += [gzip.decompress(reports[3].read_bytes()).decode(), done.stdout, done.stderr]
    assert len(texts) == 7 and "time.sleep(2)" in texts[0]
    assert [leaks(text) for text in texts] == [[]] * 7
    again = api.explain(trace="report.trace")
    assert str(again).split() == done.stdout.split()


def test_ab_repeats_no_secret(home, two_pairs):
    sides = f"{write(home / 'a.py', '')} --hf-token {ARGUMENT}", "a.py"
    result = api.ab(*sides, env=["", f"MY_KEY={ARGUMENT}2"])
    assert not leaks(f"{result} {result.to_json()}")
    assert result.to_json()["a"] == f"~{os.sep}a.py --hf-token <secret>"


def test_a_workers_error_is_masked_in_its_bundle(home):
    fault = f'raise RuntimeError("https://example.org?token={ARGUMENT} refused {PLAIN}")'
    options = ("--workload", "launch", "--framework", "torch", "--out", "run.json", "--no-ingest")
    benchsuite("run", *options, env=numpy_interpreter(home, fault), status=1)
    stored = (home / "run.json").read_text(encoding="utf-8")
    assert "refused <secret>" in stored and not leaks(stored)


@pytest.mark.long
def test_a_models_error_is_masked_in_its_bundle(home):
    source = f"""
        import torch
        class Model(torch.nn.Linear):
            calls = 0
            def forward(self, rows):
                self.calls += 1
                assert self.calls < 51, "https://example.org?token={ARGUMENT} refused {PLAIN}"
                return super().forward(rows)
        def make():
            return Model(4, 4), torch.ones(2, 4)
    """
    write(home / "net.py", source)
    api.run(model="net.py:make", rounds=1, out="run.json", ingest=False)
    stored = (home / "run.json").read_text(encoding="utf-8")
    assert "refused <secret>" in stored and not leaks(stored)


def test_a_post_masks_what_an_older_release_stored(home, store):
    failed = case("mlp-mnist-train") | {
        "status": "error",
        "reason": f"401 for {SHAPED}",
        "rounds": [],
    }
    write(home / "old.json", json.dumps(bundle(case(), failed)))
    write(home / "post.md", shared_run(store, "old.json").post)
    packed = only_item(items_at([home / "post.md"])).decode()
    assert "401 for <secret>" in packed and not leaks(packed)
