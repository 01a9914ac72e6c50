"""The report of `doctor`."""

from collections.abc import Iterable, Iterator

from benchsuite.render.terminal import paragraph, table
from benchsuite_registry.analysis.doctor.diagnosis import Diagnosis
from benchsuite_registry.analysis.finding import Finding
from benchsuite_registry.analysis.formatting import times

_VERDICTS = {
    "healthy": "healthy. The checks found no fault.",
    "setup": "setup. The faults above make training slower than the hardware allows.",
    "inconclusive": "inconclusive. No fault was found, but there are no results to compare with.",
}


def finding_lines(findings: Iterable[Finding]) -> Iterator[str]:
    for finding in findings:
        saves = f", about {finding.saves:.0%} of the time" if finding.saves else ""
        yield ""
        yield f"{finding.code} ({'fault' if finding.fault else 'note'}{saves})"
        yield from paragraph(finding.evidence, "  ")
        yield from paragraph(finding.fix, "  Fix: ")


def diagnosis_lines(diagnosis: Diagnosis) -> Iterator[str]:
    rows = [
        (
            probe["workload"],
            probe["framework"],
            probe["device"] + (f":{probe['device_index']}" if probe["device_index"] else ""),
            probe["figure"],
            probe["share_of_expected"] and times(probe["share_of_expected"]),
            probe["slowdown_against_peers"] and times(1 / probe["slowdown_against_peers"]),
        )
        for probe in diagnosis.probes
    ]
    figures = ("Best round", "vs. estimated peak", "vs. same hardware")
    if rows:
        yield from table(("Probe", "Framework", "Device", *figures), rows, figures)
    yield from finding_lines([*diagnosis.findings, *diagnosis.notes])
    yield ""
    if diagnosis.unknown:
        yield from paragraph("; ".join(diagnosis.unknown) + ".", "Not checked: ")
    yield f"Verdict: {_VERDICTS[diagnosis.verdict]}"
