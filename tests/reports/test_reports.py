"""The reports of `compare`, `rank`, `doctor` and `run`, as users get them."""

import datetime
import json
import pickle
import re

import pytest

import benchsuite as api
from benchsuite.render.run import run_document
from benchsuite_registry.reports.text import to_text
from benchsuite_registry.services.read_operations import latest_bundle, standings_of
from benchsuite_registry.services.scoring import ranking_with_run
from tests.support.bundles import bundle, case, write
from tests.support.commands import benchsuite

SIX = ("n100", "14650hx", "p100", "2x t4", "3050", "m1")
TWO_CORES, ONE_CORE = "shared VM, 2 cores", "shared VM, 1 core"


@pytest.fixture
def command(reference):
    def call(*words, status=0):
        done = benchsuite(*words, "--registry", reference.folder.path, status=status)
        return done.stderr if status else done.stdout

    return call


def unwrapped(text):
    return " ".join(text.split())


def test_six_machines_fit_one_screen_and_have_no_letters_or_ids(command):
    lines = command("compare", *SIX).splitlines()
    assert len(lines) <= 24 and max(map(len, lines)) <= 80
    assert "trains fastest" in lines[0] and sum(line.startswith("- ") for line in lines) <= 3
    whole = command("compare", *SIX, "--details")
    assert "How they differ" in whole and "A field report is" in whole
    assert not re.search(r"\b[B-F]\b|\bA[:,]|[0-9a-f]{12}|not run", whole)


def test_a_slower_machine_is_called_slower(command):
    assert "4.65× slower" in command("compare", "14650hx", "n100")


def test_many_shared_jobs_are_counted_and_the_details_have_them_all(command):
    short, whole = (command("compare", TWO_CORES, ONE_CORE, *more) for more in ([], ["--details"]))
    assert "6 of 30 jobs (22 slower, 8 inconclusive)" in unwrapped(short)
    assert short.count("× slower") == 6 and "1.90× slower (1.68 to 2.15)" in whole


def test_the_one_job_that_goes_the_other_way_is_shown(command):
    text = command("compare", *(f"{TWO_CORES}@framework={f}" for f in ("torch", "tensorflow")))
    assert f"{TWO_CORES}, tensorflow against {TWO_CORES}, torch" in unwrapped(text)
    assert "1 faster)" in unwrapped(text) and text.count("× faster") == 1


def test_a_change_of_ones_own_model_is_the_answer(command, tmp_path):
    files = [
        write(tmp_path / f"{label}.json", bundle(case("custom/net", seconds), label=label))
        for label, seconds in (("before", 0.1), ("after", 0.3))
    ]
    for each in (files, files[::-1]):
        answer = unwrapped(command("compare", *each).split("\n\n")[0])
        assert re.search(r"on custom/net .* before is 3\.0\d× as fast as after", answer)


def test_prices_say_which_is_cheaper_without_a_shared_job(command):
    priced = ("compare", "4090", "l4", "--price-per-hour", "4090=$9", "--price-per-hour", "L4=0,35")
    assert "L4 is cheaper" in unwrapped(command(*priced))
    found = json.loads(command(*priced, "--json"))
    speeds = {row["name"]: row["speed"] for row in found["overall"]}
    costs = [(row["name"], row["cost"]) for row in found["costs"]]
    assert costs == [("l4", 0.35 / speeds["l4"]), ("4090", 9 / speeds["4090"])]
    assert "A second price" in unwrapped(command(*priced[:5]))
    assert "none of the sides" in command(*priced[:4], "t4=1", status=2)
    assert "written like" in command(*priced[:4], "l4=cheap", status=2)


@pytest.mark.parametrize("suffix", [".md", ".html"])
@pytest.mark.parametrize(
    ("words", "facts"),
    [
        (["compare", TWO_CORES, "t4", "--price-per-hour", "t4=0.4"], ["torch 2.13", "T4: 0.40"]),
        (["rank", "--find", "4060 laptop"], ["RTX 4060 Laptop is number", "fp32"]),
        (["doctor", TWO_CORES], ["Verdict: healthy", "AMD EPYC", "2.13.0", "Measured on"]),
    ],
)
def test_a_saved_report_stands_alone(command, tmp_path, suffix, words, facts):
    file = tmp_path / f"report{suffix}"
    assert command(*words, "--save", file, "--json") == command(*words, "--json")
    text = file.read_text(encoding="utf-8")
    wanted = [*facts, f"benchsuite {words[0]} ", str(datetime.date.today())]
    assert [each for each in wanted if each not in text] == []


def test_a_bad_file_is_refused_before_the_work(command, tmp_path):
    assert ".md or .html" in command("doctor", "no such run", "--save", "a.txt", status=2)
    assert "cannot write" in command("rank", "--save", tmp_path / "no" / "a.md", status=2)


def test_a_run_ends_on_one_screen(reference):
    run, reader = latest_bundle(reference, TWO_CORES), reference.reader()
    for each in run.cases[:5]:
        each.status, each.reason = "failed", "it crashed"
    found = standings_of(reader, run), ranking_with_run(reader, run)
    document = run_document(run, *found, is_stored=True)
    short = to_text(document, 80)
    assert short.startswith("This machine's CPU is number") and len(short.splitlines()) <= 24
    assert short.count("it crashed") == 3 and "2 more problems" in short
    assert ">> AMD EPYC" in short and "benchsuite rank" in short and "Warm step" not in short
    whole = to_text(type(document)(**vars(document) | {"unfolded": True}), 80)
    assert whole.count("it crashed") == 5 and "Warm step" in whole and ">> this machine" in whole


def test_the_registrys_answers_are_json_and_draw_themselves(reference, tmp_path):
    registry = api.Registry(reference.folder.path)
    compared = registry.compare("n100", "t4")
    for found, words in (
        (compared, "Tesla T4 trains about"),
        (registry.rank(), 'class="fill"'),
        (registry.machines(), "Intel N100"),
        (registry.sql("SELECT '<b>' AS x"), "<td>&lt;b&gt;</td>"),
        (registry.sql("SELECT 1 WHERE false"), "0 rows"),
    ):
        assert json.loads(json.dumps(found)) == found == pickle.loads(pickle.dumps(found))
        assert words in found._repr_html_()
    compared.save(tmp_path / "a.md")
    assert "| Intel N100 |" in (tmp_path / "a.md").read_text(encoding="utf-8")
