"""Rounds that took turns, and `compare --fail-if-slower`."""

import pytest

from benchsuite_registry.services.read_operations import comparison_of, latest_gains, select
from benchsuite_runner.stats.ratio import ratio
from tests.support.bundles import bundle, case, put, write
from tests.support.commands import as_json, benchsuite, refusal

DRIFT = (1.0, 1.3, 0.8, 1.2, 0.9)


def in_turns(made, groups=range(5)):
    for one, group in zip(made["rounds"], groups, strict=True):
        one["turn_group"] = group
    return made


def drifting_run(groups=range(5), level=1.0):
    """The second case is 10% faster in every round, while the machine drifts by 30%."""
    wobble = [factor * (1 + 0.002 * n) for n, factor in enumerate(DRIFT)]
    tuned = in_turns(case(seconds=0.9 * level, wobble=wobble, variant="tuned"), groups)
    return bundle(in_turns(case(seconds=level, wobble=DRIFT)), tuned, label="laptop")


def verdict(store, name="laptop"):
    (row,) = comparison_of(store.reader(), [name, f"{name}@variant=tuned"], files=True).rows
    return row.ratio.verdict


def test_drift_cancels_between_cases_that_took_turns(store, tmp_path):
    put(store, run := drifting_run())
    assert (
        verdict(store) == verdict(store, write(tmp_path / "run.json", run).as_posix()) == "faster"
    )
    (gain,) = latest_gains(store.reader(), select(store.reader(), "laptop"))
    assert gain.ratio.verdict == "faster"
    put(store, drifting_run(level=1.5))
    assert verdict(store) == "faster"


def test_rounds_that_did_not_take_turns_with_each_other_are_not_paired(store):
    put(store, drifting_run(groups=range(5, 10)))
    assert verdict(store) == "inconclusive"


def test_separate_runs_allow_for_drift_until_a_second_run_shows_that_there_is_none(store):
    def runs():
        wobble = (1.0, 1.05, 0.95, 1.03, 0.97)
        sides = {"old": 1.0, "new": 1.08}
        return [bundle(in_turns(case(seconds=s, wobble=wobble)), label=n) for n, s in sides.items()]

    def row():
        return comparison_of(store.reader(), ["old", "new"]).rows[0]

    put(store, *runs())
    assert ratio(row().a.estimate, row().b.estimate).verdict == "slower"
    assert row().ratio.verdict == "inconclusive"
    put(store, *runs())
    assert row().ratio.verdict == "slower"


@pytest.mark.parametrize(
    ("after", "status", "words"),
    [
        (
            case(seconds=1.3),
            3,
            "Failed: resnet18-train (torch, batch 8) on b.json is more than 10%",
        ),
        (case(seconds=1.07), 0, "Passed"),
        (case(seconds=1.05, wobble=DRIFT), 0, "Not settled"),
        (case(seconds=1.1, wobble=DRIFT), 3, "Failed: at the estimate"),
        (case("resnet18-infer"), 1, "share no job"),
        (case(seconds=2, wobble=[1]), 1, "two rounds or more"),
    ],
)
@pytest.mark.usefixtures("built_registry")
def test_the_gates_exit_status(tmp_path, after, status, words):
    files = write(tmp_path / "a.json", bundle()), write(tmp_path / "b.json", bundle(after))
    done = benchsuite("compare", *files, "--fail-if-slower", 10, status=status)
    assert words in done.stderr.replace(str(files[1]), "b.json")


@pytest.mark.usefixtures("built_registry")
def test_a_gate_that_is_not_a_percentage_is_refused():
    assert "0 to 10,000" in refusal("compare", "n100", "m1", "--fail-if-slower", "nan")


@pytest.mark.usefixtures("built_registry")
def test_an_edited_model_is_compared_with_its_earlier_self_only_on_the_same_machine(tmp_path):
    def run(name, seconds, **changes):
        made = case("custom/net.make", seconds, workload_digest=name * 16)
        return write(tmp_path / f"{name}.json", bundle(made, **changes))

    result = as_json("compare", run("a", 1), run("b", 2), "--fail-if-slower", 5, status=3)
    assert result["gate"] == {"percent": 5, "result": "slower"}
    assert "The file of custom/net.make differs" in result["warnings"][0]
    assert as_json("compare", run("a", 1), run("c", 2, cpu="Other"))["rows"] == []


@pytest.mark.parametrize(
    ("is_virtual", "seconds", "wanted"),
    [(False, 1.25, "slower"), (True, 1.25, "inconclusive"), (True, 2.0, "slower")],
)
def test_single_runs_on_a_virtual_cpu_allow_for_its_other_guests(
    store, is_virtual, seconds, wanted
):
    for label, level in (("old", 1.0), ("new", seconds)):
        steady = in_turns(case(seconds=level, wobble=(1.0, 1.01, 0.99, 1.0, 1.01)))
        run = bundle(steady, label=label)
        run["fingerprint"]["platform"]["virtual_machine"] = is_virtual
        put(store, run)
    (row,) = comparison_of(store.reader(), ["old", "new"]).rows
    assert row.ratio.verdict == wanted
