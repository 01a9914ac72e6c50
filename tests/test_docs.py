import re
import shlex

import pytest
import typer.main

from benchsuite.cli import app
from benchsuite_runner.suite.workloads import WORKLOADS
from tests.support.commands import ROOT, benchsuite

PAGES = [ROOT / "README.md", ROOT / "data/README.md", *sorted((ROOT / "docs").glob("*.md"))]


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
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


@pytest.mark.parametrize(
    "line", re.findall(r"^benchsuite ((?:compare|sql|machines).*)", text("README.md"), re.MULTILINE)
)
def test_the_readmes_commands_find_something(line):
    assert len(benchsuite(*shlex.split(line, comments=True)).stdout.splitlines()) > 3


def test_the_python_example_runs(capsys):
    exec(re.search(r"```python\n(.*?)```", text("docs/commands.md"), re.DOTALL)[1])
    assert "4.648" in capsys.readouterr().out
