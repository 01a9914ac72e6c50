"""The files that a script's report can be saved as."""

from collections.abc import Callable
from pathlib import Path

from benchsuite_registry.analysis.script.explanation import ScriptExplanation
from benchsuite_registry.reports.script_document import document_of
from benchsuite_registry.reports.script_flame_graph import speedscope
from benchsuite_registry.reports.script_html import script_page
from benchsuite_registry.reports.script_markdown import script_post
from benchsuite_runner.errors import InputError

Exporter = Callable[[ScriptExplanation], str]

_FORMATS: dict[str, Exporter] = {
    ".md": lambda explanation: script_post(document_of(explanation)),
    ".html": lambda explanation: script_page(document_of(explanation), explanation.budget),
    ".json": lambda explanation: speedscope(explanation.budget, explanation.name),
}


def script_format(path: Path) -> Exporter:
    if path.suffix.lower() not in _FORMATS:
        raise InputError(
            f"cannot save a report as {path.name}; end its name in .md, .html, or .json for "
            "speedscope"
        )
    return _FORMATS[path.suffix.lower()]
