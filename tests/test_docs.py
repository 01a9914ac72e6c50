import dataclasses
import re
import shlex

import pytest
import typer.main

import benchsuite as api
from benchsuite.cli import app
from benchsuite_runner.suite.workloads import WORKLOADS
from tests.support.commands import ROOT, benchsuite

READMES = [ROOT / folder / "README.md" for folder in (".", "data", "benchmarks")]
PAGES = [*READMES, *sorted((ROOT / "docs").glob("*.md"))]


def text(name):
    return (ROOT / name).read_text(encoding="utf-8")


def test_every_command_and_workload_is_documented():
    commands = typer.main.get_command(app).commands
    assert [
        name for name in commands if not re.search(f"`{name}[` ]", text("docs/commands.md"))
    ] == []
    assert [name for name in WORKLOADS if f"`{name}`" not in text("docs/suite.md")] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    assert page.name == "README.md" or f"docs/{page.name}" in text("README.md")
    for target, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        if target.startswith("https://"):
            continue
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


@pytest.mark.parametrize(
    "line", re.findall(r"^benchsuite ((?:compare|sql|rank).*)", text("README.md"), re.MULTILINE)
)
def test_the_readmes_commands_find_something(line):
    assert len(benchsuite(*shlex.split(line, comments=True)).stdout.splitlines()) > 3


# The other examples time something, or read a file that is not in the repository.
EXAMPLES = [
    pytest.param(line, shown, id=f"{page.name}: {line.split()[0]}")
    for page in PAGES
    for line, shown in re.findall(
        r"```console\n\$ benchsuite (.*?)\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL
    )
    if line.startswith(("compare", "rank", "doctor", "sql", "import", "predict --workload"))
]


@pytest.mark.parametrize(("line", "shown"), EXAMPLES)
def test_the_pasted_output_is_what_the_command_prints(line, shown, tmp_path):
    """A line `...` stands for omitted output. Spacing may differ."""
    post = tmp_path / "post.txt"
    post.write_text(re.search(r"```\n(.*?)```", text("docs/import.md"), re.DOTALL)[1])
    words = [str(post) if word == post.name else word for word in shlex.split(line)]
    printed = benchsuite(*words, encoding="utf-8", env={"PYTHONUTF8": "1", "COLUMNS": "80"}).stdout
    parts = [re.escape(" ".join(part.split())) for part in shown.split("...\n")]
    assert re.fullmatch(".*".join(parts), " ".join(printed.split())), printed


def test_the_python_example_runs(capsys):
    exec(re.search(r"```python\n(.*?)```", text("docs/python.md"), re.DOTALL)[1])
    printed = capsys.readouterr().out
    assert "4.648" in printed and "healthy []" in printed


@pytest.mark.parametrize(
    "name", ["AbResult", "DoctorResult", "ExplainResult", "PredictResult", "Finding", "Prediction"]
)
def test_a_results_public_attributes_are_the_documented_ones(name):
    row = re.search(rf"^\| `{name}` \|(.*)", text("docs/python.md"), re.MULTILINE)[1]
    fields = [field.name for field in dataclasses.fields(getattr(api, name))]
    assert re.findall(r"`(\w+)`", row) == [field for field in fields if not field.startswith("_")]
