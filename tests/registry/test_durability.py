"""Real processes, really killed, and a disk that is really full."""

import contextlib
import hashlib
import os
import random
import subprocess
import sys
import time
from collections import Counter

import duckdb
import pytest

from benchsuite_registry.store.store import Store
from benchsuite_registry.store.verify import verify
from benchsuite_runner.errors import BenchsuiteError
from tests.support.bundles import put
from tests.support.commands import ROOT
from tests.support.writer import numbered


def writer(store, numbers):
    command = [sys.executable, "-m", "tests.support.writer", store.folder.path, *map(str, numbers)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=ROOT)


def check_holds(path, acknowledged):
    """Every acknowledged bundle is there, and every file is a whole bundle that is indexed."""
    for file in (path / "bundles").glob("[!.]*"):
        assert hashlib.sha256(file.read_bytes()).hexdigest() == file.stem
    warnings = []
    store = Store(path, warnings.append, reference=None)
    rounds = dict(store.reader().fetch("SELECT run_id, rounds FROM results"))
    for document in map(numbered, acknowledged):
        assert rounds[document["run_id"]] >= len(document["cases"][0]["rounds"])
    assert len(rounds) == len(os.listdir(path / "bundles")) and not warnings
    with duckdb.connect(store.folder.snapshot, read_only=True) as snapshot:
        assert snapshot.execute("SELECT count(*) FROM results").fetchall() == [(len(rounds),)]


@pytest.mark.parametrize("kills", [6, pytest.param(100, marks=pytest.mark.long)])
def test_a_writer_killed_at_random_moments_loses_nothing(store, kills):
    rng, acknowledged, interrupted = random.Random(1), [], 0
    for kill in range(kills):
        with writer(store, range(len(acknowledged), len(acknowledged) + 1000)) as process:
            assert process.stdout.readline() == "ready\n"
            first = process.stdout.readline() if kill % 5 == 0 else ""
            time.sleep(rng.uniform(0, 0.5))
            process.kill()
            lines = (first + process.stdout.read()).split("\n")[:-1]
        acknowledged += [int(line.split()[0]) for line in lines]
        interrupted += not store.index.is_up_to_date()
        # Otherwise the next writer does the recovery, and may be killed in the middle of it.
        if kill % 2:
            check_holds(store.folder.path, acknowledged)
    print(f"{len(acknowledged)} acknowledged; {interrupted} of {kills} kills were in mid-write")
    assert acknowledged and interrupted >= kills // 5
    assert verify(store).problems == []


@pytest.mark.parametrize("count", [4, pytest.param(8, marks=pytest.mark.long)])
def test_writers_of_overlapping_bundles_store_each_once(store, count):
    plain = [number for number in range(18) if number % 3 == 0]
    writers = [writer(store, random.Random(seed).sample(plain, 5)) for seed in range(count)]
    counts = []
    while any(process.poll() is None for process in writers):
        counts += store.reader().fetch("SELECT count(*) FROM runs")
        time.sleep(0.1)
    lines = [line.split() for p in writers for line in p.communicate()[0].splitlines()[1:]]
    assert [process.returncode for process in writers] == [0] * count and len(lines) == 5 * count
    assert Counter(int(n) for n, action in lines if action == "stored") == Counter(plain)
    assert counts == sorted(counts)
    check_holds(store.folder.path, plain)


@contextlib.contextmanager
def small_disk(folder):
    folder.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=24m", "tmpfs", folder]
    if subprocess.run(mount, capture_output=True, check=False).returncode:
        pytest.skip("mounting a small disk needs root")
    try:
        yield folder
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def test_a_full_disk_loses_nothing_and_says_so(tmp_path):
    with small_disk(tmp_path / "disk") as disk:
        store = Store(disk / "registry", reference=None)
        put(store, numbered(0))
        acknowledged, refused, ballast = [0], 0, disk / "ballast"
        size = store.index.current().stat().st_size
        # From no room at all, through room for the bundle alone or the index alone, to enough.
        for step, room in enumerate(
            [0, 4096, size // 2, size + 8192, 2 * size, 3 * size, 6 * size], 1
        ):
            free = os.statvfs(disk)
            ballast.write_bytes(bytes(max(0, free.f_bavail * free.f_frsize - room)))
            try:
                put(store, numbered(3 * step))
                acknowledged.append(3 * step)
            except BenchsuiteError as error:
                assert "the disk is full" in str(error)
                refused += 1
            assert len(store.reader().fetch("FROM runs")) >= len(acknowledged)
            ballast.unlink()
            check_holds(store.folder.path, acknowledged)
        assert refused >= 3 and len(acknowledged) >= 2
