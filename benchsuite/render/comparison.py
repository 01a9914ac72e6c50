"""A comparison as a header and one table for each further side."""

from collections.abc import Iterator

from benchsuite.render.terminal import paragraph, table
from benchsuite_registry.analysis import formatting
from benchsuite_registry.analysis.compare.comparison import Comparison
from benchsuite_registry.analysis.compare.sides import Side


def comparison_lines(comparison: Comparison) -> Iterator[str]:
    sides = comparison.sides
    letters = [comparison.letter(side) for side in sides]
    for letter, side in zip(letters, sides, strict=True):
        yield f"{letter}: {side.machine.title}"
        yield f"   {side.how}; {formatting.provenance(side.machine)}"
    for letter, side in zip(letters[1:], sides[1:], strict=True):
        yield ""
        yield from _against(comparison, side, letter)
    notes = comparison.notes()
    if notes:
        yield ""
    for note in notes:
        yield from paragraph(note, "- ")


def _against(comparison: Comparison, side: Side, letter: str) -> Iterator[str]:
    rows = [
        (
            formatting.job_name(row.job),
            formatting.with_spread(row.a),
            formatting.with_spread(row.b),
            formatting.speedup(row.ratio),
            formatting.verdict(row.ratio, row.a, row.b),
        )
        for row in comparison.rows
        if row.side is side
    ]
    if rows:
        headers = ("Job", "A", letter, f"{letter}'s speed-up", f"{letter} is")
        yield from table(headers, rows, headers[1:3])
    else:
        yield f"A and {letter} share no job that can be compared."
    reasons: dict[str, list[str]] = {}
    for item in comparison.not_shared:
        if item.side is side:
            reasons.setdefault(item.reason, []).append(formatting.job_name(item.job))
    for reason, jobs in reasons.items():
        more = f" and {len(jobs) - 4} more" if len(jobs) > 4 else ""
        yield from paragraph(f"Not shared ({reason}): {', '.join(jobs[:4])}{more}")
