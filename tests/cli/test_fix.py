"""`fix`: what it keeps, with given times, and its patch, on real files."""

import itertools
import json
import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest

import benchsuite as api
from benchsuite.flows import fix_search
from benchsuite.flows.fix_patch import ScriptPatch
from benchsuite.flows.fix_search import NO_TIME, ChangeSearch, WatchedRun
from benchsuite_registry.analysis.changes.proposal import EditConflict, Proposal
from benchsuite_registry.analysis.compare.fix import FixAnswer, RunTimes, TriedChange
from benchsuite_registry.reports.fix_document import fix_document
from benchsuite_registry.reports.text import to_text
from benchsuite_runner.manager.pairs import PairTimer, SideFailedError
from benchsuite_runner.manager.rounds import Listener
from benchsuite_runner.protocol import Computed
from benchsuite_runner.schema.evidence import PairTimes
from benchsuite_runner.script_spec import ScriptSpec
from benchsuite_runner.trace import CallSite
from tests.support.commands import benchsuite
from tests.support.files import hashes, write

# The share of the time that is left with each change.
SHARES = {"half": 0.5, "tenth": 0.9, "none": 1.0, "slower": 1.2, "wrong": 0.3, "compile": 0.5}
SHARES["late"] = 0.5
SHORT = WatchedRun(seconds=20, start_up_seconds=0, steps=100, ended=True, trains=True)


class NamedChanges:
    """In place of a project's files: an edited script is the names of its changes."""

    def edited(self, proposals):
        names = [each.code for each in proposals]
        if len(set(names)) < len(names):
            raise EditConflict
        return {"train.py": " ".join(names).encode()}


class Search:
    def __init__(self, folder, monkeypatch):
        self.folder, self.timed, self.noise, self.run_steps = folder, [], iter(()), None
        self.now = time.monotonic()
        monkeypatch.setattr(PairTimer, "time_pair", lambda timer: self.time_pair(timer))
        monkeypatch.setattr(PairTimer, "rerun", lambda _, side, __: side.computed[0])
        monkeypatch.setattr(fix_search, "time", self)

    def monotonic(self):
        return self.now

    def time_pair(self, timer):
        names = [
            [
                name
                for file in side.spec.replaced.values()
                for name in Path(file).read_text().split()
            ]
            for side in timer.sides
        ]
        self.timed.append(names)
        seconds = [20.0, 20.0]
        for number, (side, own) in enumerate(zip(timer.sides, names, strict=True)):
            if "crash" in own:
                raise SideFailedError("B", "it failed: TypeError")
            if "interrupt" in own:
                raise KeyboardInterrupt
            for name in own:
                seconds[number] *= SHARES[name]
            is_wrong = "wrong" in own or ("late" in own and timer.script_seconds is None)
            side.computed.append(Computed(1, True, losses={1: 2.0 if is_wrong else 1.0}))
            side.described.run_steps = self.run_steps
        seconds[1] *= next(self.noise, 1)
        self.now += sum(seconds)
        if timer.script_seconds is None:
            return PairTimes(*seconds, whole_run=True)
        start_up = tuple(60.0 * ("compile" in own) for own in names)
        return PairTimes(seconds[0] / 100, seconds[1] / 100, False, 50, start_up)

    def __call__(self, *names, seconds=900, watched=SHORT, advice=()):
        def tried(name):
            site = CallSite("train.py", 1)
            return TriedChange(Proposal(name, name.title(), "Why.", site, 0.3, []), reason=NO_TIME)

        self.answer = answer = FixAnswer("train.py", RunTimes(False), list(map(tried, names)))
        answer.advice = list(map(tried, advice))
        spec, deadline = ScriptSpec("train.py"), self.now + seconds
        ChangeSearch(answer, spec, NamedChanges(), watched, self.folder, deadline, Listener()).run()
        return [each.outcome for each in answer.changes]

    @property
    def text(self):
        return " ".join(to_text(fix_document(self.answer, "", None, {})).split())


@pytest.fixture
def search(tmp_path, monkeypatch):
    return Search(tmp_path, monkeypatch)


def test_only_what_is_faster_and_computes_the_same_is_kept(search):
    outcomes = search("wrong", "half", "half", "none", "slower", "crash", "tenth")
    assert outcomes == [
        "changes_result",
        "kept",
        "not_tried",
        "no_gain",
        "no_gain",
        "failed",
        "kept",
    ]
    assert search.text.startswith("train.py is 2.22× as fast with 2 changes (")
    # A clear case takes one pair, a small gain more, and the whole patch two fresh ones.
    assert search.timed[1:3] == [[[], ["half"]], [["half"], ["half", "none"]]]
    assert search.timed[5:] == [[["half"], ["half", "tenth"]]] * 2 + [[[], ["half", "tenth"]]] * 2


def test_the_figure_comes_from_the_fresh_timing_alone(search):
    search.noise = iter([0.5])
    search("half")
    assert search.answer.changes[0].ratio.speedup == pytest.approx(4)
    assert search.answer.to_json("")["speedup"] == pytest.approx(2)


def test_a_lucky_change_is_dropped_by_the_fresh_timing(search):
    search.noise = iter([0.7])
    assert search("none") == ["no_gain"]
    assert search.text.startswith("Nothing was proven") and search.answer.ratio is None


@pytest.mark.parametrize(
    ("steps", "outcome"), [(500, "no_gain"), (5000, "kept"), (None, "no_gain")]
)
def test_a_one_off_cost_counts_against_the_length_of_the_run(search, steps, outcome):
    search.run_steps = steps
    assert search("compile", watched=WatchedRun(20, 0, 100, False, True)) == [outcome]
    if outcome == "kept":
        assert search.answer.ratio.speedup == pytest.approx(1000 / 560)
        assert "Estimated" in search.text and "a run of 5,000 steps" in search.text


@pytest.mark.parametrize(("name", "outcome"), [("half", "kept"), ("late", "changes_result")])
def test_a_longer_script_runs_to_its_end_if_there_is_time(search, name, outcome):
    search.run_steps = 200
    assert search(name, watched=WatchedRun(20, 0, 100, False, True)) == [outcome]
    assert ("Measured: a whole run" in search.text) == (outcome == "kept")


def test_it_ends_in_time_and_leaves_room_for_the_fresh_timing(search):
    began = search.now
    assert search("half", "none", "tenth", seconds=90) == ["kept", "no_gain", "not_tried"]
    assert search.now - began <= 90 and search.answer.final.pairs
    assert "A larger --seconds" in search.text


def test_ctrl_c_leaves_what_was_proven(search):
    with pytest.raises(KeyboardInterrupt):
        search("half", "interrupt")
    assert search.answer.ratio.speedup == pytest.approx(2) and "not timed afresh" in search.text


def test_advice_is_timed_and_never_kept(search):
    assert search("half", advice=["wrong"]) == ["kept"]
    found = search.answer.to_json("")
    assert found["speedup"] == pytest.approx(2)
    assert found["findings"][0]["saves"] == pytest.approx(0.7)


def test_noise_in_importing_the_same_libraries_is_left_out():
    times = RunTimes(False)
    times.add(PairTimes(12.0, 10.0, True, import_seconds=(5.0, 3.0)), (0, 0))
    assert times.pairs == [(11.0, 11.0)]


FILES = {
    "plain.py": (b"a = 1\n\nb = 2\n", b"a = 1\n\nb = 3\n"),
    "my code/windows.py": (b"\xef\xbb\xbfa = 1\r\nb = 2\r\n", b"\xef\xbb\xbfa = 5\r\nb = 2\r\n"),
    "latin.py": (b"# coding: latin-1\n# \xe9\x0c\nb = 2", b"# coding: latin-1\n# \xe9\x0c\nb = 3"),
}


def patch_of(folder, current=None):
    for name, (old, _) in FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(old)
    before, after = ({str(folder / n): each[i] for n, each in FILES.items()} for i in (0, 1))
    return ScriptPatch(before, after, (current or folder).resolve())


@pytest.mark.skipif(os.name != "posix", reason="git and patch convert line endings on Windows")
@pytest.mark.parametrize(
    ("command", "elsewhere"),
    list(itertools.product([["git", "apply"], ["patch", "-p1"]], [False, True])),
)
def test_the_diff_gives_exactly_the_files_that_were_timed(tmp_path, command, elsewhere):
    if not shutil.which(command[0]):
        pytest.skip(f"needs {command[0]}")
    patch = patch_of(tmp_path / "project", tmp_path / "other" if elsewhere else None)
    subprocess.run(command, input=patch.diff, cwd=patch.folder, check=True)
    assert {path: Path(path).read_bytes() for path in patch.after} == patch.after


@pytest.mark.skipif(os.name != "posix", reason="needs modes and links")
def test_applying_keeps_modes_and_links_and_leaves_no_other_file(tmp_path):
    patch = patch_of(tmp_path)
    (tmp_path / "plain.py").rename(tmp_path / "real.py").chmod(0o750)
    (tmp_path / "plain.py").symlink_to("real.py")
    names = set(tmp_path.rglob("*"))
    patch.apply()
    assert {path: Path(path).read_bytes() for path in patch.after} == patch.after
    assert (tmp_path / "plain.py").is_symlink() and set(tmp_path.rglob("*")) == names
    assert (tmp_path / "real.py").stat().st_mode & 0o777 == 0o750


def test_nothing_is_edited_if_a_file_changed_meanwhile(tmp_path):
    patch = patch_of(tmp_path)
    (tmp_path / "latin.py").write_text("mine")
    before = hashes(tmp_path)
    with pytest.raises(api.BenchsuiteError, match=r"latin\.py has changed"):
        patch.apply()
    assert hashes(tmp_path) == before


def test_a_failure_half_way_leaves_every_file_as_it_was(tmp_path, monkeypatch):
    patch, calls = patch_of(tmp_path), itertools.count()

    def replace_file(source, target):
        if next(calls):
            raise OSError("no space left")
        os.replace(source, target)

    monkeypatch.setattr("benchsuite.flows.fix_patch.replace_file", replace_file)
    with pytest.raises(OSError, match="no space"):
        patch.apply()
    assert {str(f): f.read_bytes() for f in tmp_path.rglob("*") if f.is_file()} == patch.before


@pytest.mark.parametrize(
    ("script", "options", "message"),
    [
        ("absent.py", {}, "cannot read"),
        ("train.py", {"seconds": 0}, "between 1 and"),
        ("train.py", {"patch": "train.py"}, "is no patch"),
        ("train.py", {"patch": "absent/fix.patch"}, "cannot write"),
        ("train.py", {"arguments": "--epochs 3"}, "a list"),
        ("train.py", {"seconds": 900}, "train.py:1.*absent_module"),
    ],
)
def test_a_bad_request_is_refused(tmp_path, monkeypatch, script, options, message):
    write(tmp_path / "train.py", "import absent_module"), monkeypatch.chdir(tmp_path)
    with pytest.raises(api.InputError, match=message):
        api.fix(script, **options)


def test_a_script_with_nothing_to_change_gets_no_patch(tmp_path):
    write(tmp_path / "train.py", "import sys; assert sys.argv[1:] == ['--fast']")
    options = ("--json", "--apply", "--patch", "fix.patch")
    found = json.loads(benchsuite("fix", *options, "train.py", "--", "--fast", cwd=tmp_path).stdout)
    assert (found["patch"], found["speedup"], found["changes"]) == (None, None, [])
    assert not (tmp_path / "fix.patch").exists()


COLLECTING = """
import gc, torch
model = torch.nn.Linear(8, 1)
optimizer = torch.optim.SGD(model.parameters(), 0.01)
for step in range(100):
    loss = model(torch.randn(4, 8)).square().mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    gc.collect()
print(loss.item())
torch.save(model.state_dict(), "model.pt")
"""


@pytest.mark.long
def test_a_slow_script_is_fixed_and_nothing_else_is_written(tmp_path):
    file = write(tmp_path / "train.py", COLLECTING)
    result = api.fix(file, seconds=900)
    assert result.low > 1 and result.same_result == "identical"
    assert "gc.collect" in file.read_text() and "-    gc.collect()" in result.patch
    assert result.apply() == [str(file)] and "gc.collect" not in file.read_text()
    assert list(tmp_path.iterdir()) == [file]


def test_the_interval_reaches_to_what_the_trials_measured():
    trial = RunTimes(False, [(15.7, 10.0)], 0.04).ratio
    proposal = Proposal("pad", "Pad", "Why.", CallSite("train.py", 1), 0.3, [])
    fresh = RunTimes(False, [(19.3, 10.0)], 0.04)
    answer = FixAnswer("train.py", fresh, [TriedChange(proposal, "kept", ratio=trial)])
    assert fresh.ratio.low > 1.7
    assert (answer.ratio.speedup, answer.ratio.low) == pytest.approx((1.93, 1.57))
