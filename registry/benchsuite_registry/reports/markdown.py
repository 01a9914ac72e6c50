"""A comparison to paste into a forum post or an issue."""

import re

from benchsuite_registry.analysis.compare.comparison import Comparison
from benchsuite_registry.reports.tables import layout

# Nothing here can start markup, a mention, an emoji code or a link.
_HARMLESS = re.compile(r"(?:[^\W_]|[ ,;%()×±'\"+=−-]|(?<=\d)\.(?=\d)|[.:](?= |$))*")


def _cell(value: object) -> str:
    """A code span is the one place where every dialect leaves text alone."""
    text = " ".join(str(value).splitlines())
    if _HARMLESS.fullmatch(text):
        return text
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{fence} {text} {fence}".replace("|", "\\|")


def post(comparison: Comparison) -> str:
    lines = []
    for title, headers, rows, _ in layout(comparison, details=True):
        lines += [f"### {title}", "", f"| {' | '.join(headers)} |", "|" + " --- |" * len(headers)]
        lines += [f"| {' | '.join(map(_cell, row))} |" for row in rows]
        lines.append("")
    return "\n".join([*lines, "Made with benchsuite.", ""])
