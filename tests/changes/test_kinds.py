"""Each change, on the small projects of tests/fixtures/changes.

A case begins `=== CODE: title`, or `=== no CODE: title` where the change must not be proposed.
Then `+` gives text that the edit must leave, and `?` the facts of the recording.
"""

import ast
import pkgutil
import re
from typing import NamedTuple

import pytest

from benchsuite_registry.analysis.changes import kinds
from benchsuite_runner.trace import CallSite, LoaderInfo, OperatorCall
from tests.support.commands import ROOT
from tests.support.edits import after, printed_by, proposals_for, sources_of

CASE = re.compile(r"(no )?([\w-]+): (.*)\n(?:\+ (.*)\n)?(?:\? (.*)\n)?((?s:.*))")


class Case(NamedTuple):
    refused: bool
    code: str
    title: str
    leaves: str
    notes: list
    sources: dict
    framework: str

    def proposals(self):
        pairs = (each.split("=", 1) for each in self.notes if "=" in each)
        facts = {name: ast.literal_eval(value) for name, value in pairs}
        facts["loaders"] = [
            LoaderInfo(CallSite("/project/train.py", line), workers, 1, 60, 20, 1000)
            for line, workers in facts.get("loaders", ())
        ]
        if name := facts.pop("operators", None):
            facts["operators"] = [OperatorCall(name, 0.01, 1e9, 1e7, 0, differentiable=True)]
        return proposals_for(self.sources, self.code, framework=self.framework, **facts)


def cases():
    for file in sorted((ROOT / "tests/fixtures/changes").glob("*.txt")):
        for text in re.split(r"^=== ", file.read_text(encoding="utf-8"), flags=re.M)[1:]:
            no, code, title, leaves, notes, source = CASE.fullmatch(text).groups("")
            framework = "tensorflow" if file.stem == "tensorflow" else "torch"
            leaves, sources = leaves.replace(r"\n", "\n"), sources_of(source.rstrip() + "\n")
            case = Case(bool(no), code, title, leaves, notes.split("; "), sources, framework)
            yield case, file.stem != "slow_lines"


def chosen(test, long=False):
    return [
        pytest.param(
            case, id=f"{case.code}: {case.title}", marks=[pytest.mark.long] * (long and heavy)
        )
        for case, heavy in cases()
        if test(case)
    ]


@pytest.mark.parametrize("case", chosen(lambda case: not case.refused))
def test_a_change_makes_its_edit(case):
    proposals = case.proposals()
    assert proposals
    sources = after(case.sources, proposals[-1 if "last" in case.notes else 0])
    assert case.leaves in "".join(sources.values())
    for text in sources.values():
        ast.parse(text)


@pytest.mark.parametrize("case", chosen(lambda case: case.refused))
def test_a_change_that_would_alter_the_result_is_not_proposed(case):
    assert [each.title for each in case.proposals()] == []


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "case", chosen(lambda case: not case.refused and "not run" not in case.notes, long=True)
)
def test_an_edited_project_prints_the_same(case, tmp_path):
    expected = printed_by(case.sources, tmp_path / "original")
    assert expected and case.proposals()
    for number, proposal in enumerate(case.proposals()):
        assert printed_by(after(case.sources, proposal), tmp_path / str(number)) == expected


TEMPTING = {
    "curriculum": ("features = np.sort", "cached-samples compute-once cached-function"),
    "edited_table": ("row = self.table.iloc", "dataframe-rows cached-samples"),
    "input_gradients": ("torch.autograd.grad", "no-gradients"),
    "late_update": ("whitening(reference)", "compute-once cached-function"),
    "moving_target": ("values = target(", "compute-once"),
    "python_schedule": ("loss = tf.reduce_mean", "tf-function"),
    "random_augmentation": ("picture = distorted", "cached-samples"),
    "rewritten_file": ("json.load(", "compute-once cached-function"),
    "sliding_window": ("newest = model(", "key-value-cache"),
}


@pytest.mark.parametrize("name", TEMPTING)
def test_the_benchmarks_traps_do_not_get_their_tempting_change(name):
    slow, codes = TEMPTING[name]
    lines = (ROOT / f"benchmarks/fix_scripts/traps/{name}.py").read_text("utf-8").splitlines()
    marks = {slow: "  # slow in:pandas in:gpt numpy:whitening", "    loss = ": "  # calls"}
    marked = (line + next((marks[w] for w in marks if w in line), "") for line in lines)
    sources = sources_of("\n".join(marked))
    framework = "tensorflow" if name == "python_schedule" else "torch"
    found = [p for p in proposals_for(sources, framework=framework) if p.code in codes.split()]
    # The beginning of a sample may be kept, but not the step that varies.
    for each in found:
        text = after(sources, each)["/project/train.py"].partition("def __getitem__")[2]
        assert re.search(r"self\.kept :|= distorted\(", text), each.title


def test_the_manual_lists_every_change():
    manual = (ROOT / "docs/fix.md").read_text(encoding="utf-8")
    for module in pkgutil.iter_modules(kinds.__path__):
        source = (ROOT / kinds.__path__[0] / f"{module.name}.py").read_text(encoding="utf-8")
        codes = re.findall(r'\.(?:proposal|for_slow_code)\(\s*f?"([a-z0-9-]+)', source)
        assert codes and all(f"`{code}" in manual for code in codes), module.name
