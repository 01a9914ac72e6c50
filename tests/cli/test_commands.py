"""The commands that need no framework, on the reference data."""

import subprocess
import sys

import pytest

import benchsuite as api
from tests.support.bundles import bundle, write
from tests.support.commands import as_json, benchsuite, refusal


@pytest.fixture
def known(reference):
    return ("--registry", reference.folder.path)


def test_the_n100_against_the_14650hx(known):
    row = as_json("compare", "n100", "14650hx", *known)["rows"][0]
    assert (row["workload"], row["verdict"], row["low"]) == ("resnet18-train", "indicative", None)
    assert row["speedup"] == pytest.approx((2191 + 2186 + 2187) / (473 + 469 + 470))
    text = benchsuite("compare", "n100", "14650hx", *known).stdout
    assert "4.65× faster" in text and "from reported figures" in text


def test_an_unknown_name_lists_the_nearest_ones(known):
    unknown = refusal("compare", "t4", "n1000", *known)
    assert "no device or machine is called 'n1000'" in unknown and "N100" in unknown


def test_an_ambiguous_name_says_which_card_was_taken(known):
    lines = benchsuite("compare", "n100", "titan", *known).stdout.splitlines()
    assert lines[0].startswith("TITAN RTX trains about")
    assert "- The TITAN RTX is taken; there are also the TITAN V, Xp and X." in lines


def test_the_api_returns_what_the_commands_print(known):
    registry = api.Registry(known[1])
    query = "SELECT origin, count(*) AS n FROM results GROUP BY ALL ORDER BY ALL"
    assert registry.sql(query) == as_json("sql", query, *known)
    assert registry.machines() == as_json("machines", *known)
    assert registry.compare("p100", "t4") == as_json("compare", "p100", "t4", *known)
    assert api.workloads() == as_json("workloads")
    assert api.fingerprint() == as_json("fingerprint")
    assert "resnet18-train" in api.workloads()._repr_html_()
    assert "Logical CPUs" in api.fingerprint()._repr_html_()
    with pytest.raises(api.InputError):
        registry.compare("p100", "nothing like it")


@pytest.mark.usefixtures("built_registry")
def test_a_broken_bundle_gets_one_message_and_changes_nothing(tmp_path):
    good = write(tmp_path / "good.json", bundle())
    benchsuite("ingest", "-", input=good.read_text(), process=True)
    before = as_json("machines")
    (tmp_path / "cut.json").write_text(good.read_text()[:200])
    message = refusal("ingest", tmp_path / "cut.json")
    assert message.count("\n") == 1 and "cut.json" in message and "cut off" in message
    assert "No such file" in refusal("ingest", tmp_path / "absent.json")
    assert "cannot make a registry" in refusal("machines", "--registry", good)
    assert as_json("machines") == before


@pytest.mark.usefixtures("built_registry")
def test_a_label_cannot_send_terminal_escapes(tmp_path):
    label = "\x1b[2J[red]赤[/red]\nnext"
    benchsuite("ingest", write(tmp_path / "a.json", bundle(label=label)))
    for command in (["machines"], ["sql", "FROM runs"], ["compare", label, "n100"]):
        text = benchsuite(*command).stdout
        assert "\x1b" not in text and r"\x1b[2J[red]赤[/red]\nnext" in text
    assert "\\u8d64" in benchsuite("machines", encoding="ascii").stdout


@pytest.mark.usefixtures("built_registry")
def test_a_redirected_file_format_is_utf_8_whatever_the_code_page(tmp_path):
    benchsuite("ingest", write(tmp_path / "a.json", bundle(label="Büro 赤")))
    for command in (
        ["sql", "SELECT label FROM runs", "--format", "csv"],
        ["export", "-"],
        ["compare", "Büro 赤", "n100", "--format", "markdown"],
    ):
        done = benchsuite(*command, encoding="cp1252")
        assert "Büro 赤" in done.stdout


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "benchsuite", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported and "compare" in done.stdout
    assert not imported & {"pydantic", "duckdb", "numpy", "streamlit", "rich", "docker", "psutil"}
