"""A script's report in a terminal."""

from collections.abc import Iterator

from benchsuite.render.terminal import paragraph, table
from benchsuite_registry.reports.script_document import SHARE_HEADERS, ScriptDocument


def script_lines(document: ScriptDocument) -> Iterator[str]:
    yield document.title
    for sentence in document.summary:
        yield from paragraph(sentence)
    yield ""
    yield from table(document.budget.headers, document.budget.rows, SHARE_HEADERS)
    for entry in document.entries:
        yield ""
        yield entry.heading
        if entry.source:
            yield f"   > {entry.source}"
        for text in entry.paragraphs:
            yield from paragraph(text, "   ")
        yield from paragraph(entry.fix, "   Fix: ")
    for details in document.details:
        yield ""
        yield from table(details.headers, details.rows, SHARE_HEADERS)
    yield ""
    yield "Not seen:"
    for item in document.unseen:
        yield from paragraph(item, " - ")
    yield ""
    yield from paragraph(document.verdict)
