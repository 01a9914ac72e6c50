"""The diagnosis, on traces that were recorded from real scripts on an idle two-core machine.

`expected.json` has each one's verdict, and its findings as [code, line, fault]. The traces of the
scripts in ../shared hold none of their text, which some rules search for the line of a setting.
"""

import dataclasses
import gzip
import json
import random
import re

import pytest

import benchsuite as api
from benchsuite_registry.analysis.diagnosis.attribution import attribute
from benchsuite_registry.analysis.diagnosis.rules import candidates_of
from benchsuite_registry.reports.trace_file import read_recording
from tests.support.commands import ROOT, SHARED, needs_shared

TRACES = ROOT / "tests/fixtures/traces"
EXPECTED = json.loads((TRACES / "expected.json").read_text(encoding="utf-8"))
HEALTHY = [
    name for name in EXPECTED if re.search("(none|persistent|custom|accelerate|crash)$", name)
]


def replayed(name, with_text):
    recording, shared = read_recording(TRACES / f"{name}.trace"), EXPECTED[name].get("shared")
    if not with_text:
        return recording.explanation
    sources = {f"/project/{recording.name}": (SHARED / shared).read_text()}
    trace = dataclasses.replace(recording.trace, sources=sources)
    return dataclasses.replace(recording, trace=trace).explanation


def test_every_recording_is_replayed():
    assert {file.stem for file in TRACES.glob("*.trace")} == EXPECTED.keys()


@pytest.mark.parametrize(
    ("name", "with_text"),
    [
        *((name, False) for name in EXPECTED),
        *(
            pytest.param(name, True, marks=[pytest.mark.long, needs_shared])
            for name in EXPECTED
            if "shared" in EXPECTED[name]
        ),
    ],
)
def test_a_recording_gives_its_findings_in_any_order_of_the_rules(name, with_text):
    expected, explanation = EXPECTED[name], replayed(name, with_text)
    columns = slice(None, None, 2 if "shared" in expected and not with_text else 1)
    found = [[finding.code, finding.line, finding.fault] for finding in explanation.findings]
    assert [each[columns] for each in found] == [each[columns] for each in expected["findings"]]
    # The hardware is not the limit while a change may gain, and those need the script's text.
    opens = explanation.could_gain and expected["verdict"] == "hardware"
    assert explanation.verdict == ("inconclusive" if opens else expected["verdict"])
    assert not (name in HEALTHY and explanation.faults)
    candidates = list(candidates_of(explanation.evidence))
    random.Random(0).shuffle(candidates)
    again = attribute(explanation.evidence, candidates)
    assert [(f.code, f.line, f.seconds) for f, severity in again if severity != "info"] == [
        (f.code, f.line, f.seconds) for f in explanation.findings
    ]
    assert not [item for item in explanation.unseen if "reading the code failed" in item]


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: content[: len(content) // 2],
        lambda content: gzip.decompress(content),
        lambda content: gzip.compress(b'{"traceEvents": []}'),
        lambda content: gzip.compress(gzip.decompress(content).replace(b'format":1', b'format":2')),
        lambda content: gzip.compress(
            gzip.decompress(content).replace(b'stacks":[[', b'stacks":[[9999,')
        ),
    ],
)
def test_a_cut_or_foreign_trace_is_refused(tmp_path, damage):
    (tmp_path / "a.trace").write_bytes(damage((TRACES / "plain_loop-sleep.trace").read_bytes()))
    with pytest.raises(api.InputError, match=r"not a whole trace|no events of torch"):
        api.explain(trace=tmp_path / "a.trace")
