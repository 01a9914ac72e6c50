"""The two promises, against what each release stored and offered. Never change these fixtures."""

import itertools
import json
import zipfile

import pytest

import benchsuite
from tests.compatibility import surface
from tests.support.commands import ROOT, as_json

RELEASES = sorted((ROOT / "tests/fixtures").glob("release-*"))
assert RELEASES
# The changelog's upgrade step: a device's name no longer means the machine of a field report.
RENAMED = {"t4": "2x t4", "3050": "3050 laptop", "rtx 2060": "pasted"}


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def release(request, data_dir):
    """The release's fixtures, with its registry as the default one."""
    zipfile.ZipFile(request.param / "registry.zip").extractall(data_dir / "registry")
    return request.param


def recorded(release, name):
    return json.loads((release / name).read_text(encoding="utf-8"))


def holds(now, then):
    """Whether every recorded value is still there. Keys may have been added."""
    if isinstance(then, dict):
        return all(key in now and holds(now[key], value) for key, value in then.items())
    return now == (pytest.approx(then) if isinstance(then, float) else then)


def test_a_stored_registry_opens_whole_with_the_same_figures(release):
    registry, figures = benchsuite.Registry(), recorded(release, "figures.json")
    for view, rows in figures["views"].items():
        now = registry.sql(f"FROM {view}")
        assert rows and [row for row in rows if not any(holds(n, row) for n in now)] == []
    for comparison in figures["comparisons"]:
        now = registry.compare(*(RENAMED.get(name, name) for name in comparison["sides"]))["rows"]
        assert len(now) == len(comparison["rows"]) > 0
        for new, old in zip(now, comparison["rows"], strict=True):
            old |= {side: RENAMED.get(old[side], old[side]) for side in "ab"}
            assert holds(new, old), (new, old)
    assert as_json("verify")["problems"] == []
    assert registry.sql("FROM runs WHERE run_id = 'report-000'") == []
    assert as_json("remove", "--undo", "report-000") == {"restored": ["report-000"]}


def test_every_command_flag_python_name_and_sql_column_is_still_there(release):
    offered = recorded(release, "surface.json")
    assert set(offered["command_line"]) - surface.command_line() == set()
    assert set(offered["python"]) - surface.python_names() == set()
    assert set(offered["sql"]) - surface.sql_columns(lambda words: as_json(*words)) == set()


@pytest.mark.parametrize(
    "commands",
    [surface.QUICK_COMMANDS, pytest.param(surface.MEASURING_COMMANDS, marks=pytest.mark.long)],
    ids=["quick", "measuring"],
)
def test_every_json_key_is_still_there(release, commands, tmp_path):
    offered = recorded(release, "surface.json")["json"]
    for name, arguments in (each for each in commands.items() if each[0] in offered):
        words = (each.format(fixtures=release, scratch=tmp_path) for each in arguments)
        now = surface.key_paths(as_json(*words))
        missing = set(offered[name]) - now
        for path, varying in itertools.product(list(missing), surface.VARYING_KEYS):
            parent, found, _ = path.partition(varying)
            if found and not any(each.startswith(parent + found) for each in now):
                missing.discard(path)
        # A fingerprint's lists and libraries are those of the machine that runs the test.
        if name == "fingerprint":
            missing = {p for p in missing if "[]" not in p and ".frameworks." not in p}
        assert missing == set(), name
